"""Gets one piece of advice from the model, through the faults that can be got past."""

import asyncio
import random
from dataclasses import dataclass

from orchestrator.models.errors import Fault, ModelError
from orchestrator.models.messages import Advice, Completion, Model, Prompt
from orchestrator.models.quirks import tidy
from orchestrator.store.store import Store
from orchestrator.tools.tool import ToolRegistry
from orchestrator.turns.history import MemoryStore
from orchestrator.turns.table import Turn
from wire.outbound import plain
from wire.problem import Problem

ATTEMPTS = 4
LONGEST_WAIT = 60
_DROPPED = "This conversation has outgrown the model, so it no longer sees the older part."


@dataclass(frozen=True)
class Adviser:
    store: Store
    history: MemoryStore
    tools: ToolRegistry
    charter: str
    model: Model | Problem
    """The model, or why there is none."""

    async def ask(self, turn: Turn) -> tuple[Advice, Completion]:
        if isinstance(model := self.model, Problem):
            raise ModelError(Fault.KEY, str(model))
        faults: list[Fault] = []
        while True:
            entries = self.history.recall(turn.conversation, model.name)
            prompt, completion = Prompt(self.charter, self.tools.specs, entries), Completion()
            try:
                completion = await model.complete(prompt)
                return tidy(completion, prompt, model.name), completion
            except ModelError as error:
                faults.append(error.fault)
                with self.store.db.transaction():
                    facts = {"model": model.name, "fault": error.fault, **cost(completion)}
                    self.store.log.append("model.failed", turn.scope, str(error), **facts)
                    if self._repair(turn, faults):
                        continue
                failures = sum(fault.passes for fault in faults)
                if (
                    not error.fault.passes
                    or failures >= ATTEMPTS
                    or error.retry_after > LONGEST_WAIT
                ):
                    raise
                pause = 0.25 * 2**failures * random.uniform(0.8, 1.2)
                await asyncio.sleep(max(pause, error.retry_after))

    def _repair(self, turn: Turn, faults: list[Fault]) -> bool:
        """Change the history that caused the last fault, if it did, for good."""
        first = faults.count(faults[-1]) == 1
        if faults[-1] is Fault.SIGNATURE and first:
            self.history.drop_reasoning(turn.scope)
            return True
        if faults[-1] is Fault.OVERFLOW and self.history.drop_oldest(turn.scope):
            if first:
                self.store.outbox.post(turn.route, turn.scope, "notice", [plain(_DROPPED)])
            return True
        return False


def cost(completion: Completion) -> dict[str, int | None]:
    """The token counts that the server gave, where they are counts at all."""
    counts = {"tokens_in": completion.tokens_in, "tokens_out": completion.tokens_out}
    return {k: n if isinstance(n, int) and 0 <= n < 2**40 else None for k, n in counts.items()}
