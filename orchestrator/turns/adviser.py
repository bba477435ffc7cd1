"""Gets one piece of advice from the model, through the faults that can be got past."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.gate.roles import Role
from orchestrator.models.errors import Fault, ModelError
from orchestrator.models.messages import Advice, Call, Completion, Model, Prompt, Text
from orchestrator.models.quirks import tidy
from orchestrator.store.store import Store
from orchestrator.tools.registry import ToolRegistry
from orchestrator.turns.history import MemoryStore, Recalled
from orchestrator.turns.table import Turn
from wire import crash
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

    async def ask(self, turn: Turn, role: Role) -> tuple[Advice, Completion]:
        """History is narrowed for good only once the model has answered to the narrower one."""
        if isinstance(model := self.model, Problem):
            raise ModelError(Fault.KEY, str(model))
        whole = recalled = self.history.recall(turn.conversation, model.name)
        failures = 0
        while True:
            prompt = Prompt(self._charter(role), self.tools.specs(role), recalled.entries)
            completion = Completion()
            try:
                with crash.around("model"):
                    completion = await model.complete(prompt)
                advice = tidy(completion, prompt, model.name)
                break
            except ModelError as error:
                with self.store.db.transaction():
                    facts = {"model": model.name, "fault": error.fault, **cost(completion)}
                    self.store.log.append("model.failed", turn.scope, str(error), **facts)
                if narrower := _narrowed(recalled, error.fault):
                    recalled = narrower
                    continue
                failures += 1
                if (
                    not error.fault.passes
                    or failures >= ATTEMPTS
                    or error.retry_after > LONGEST_WAIT
                ):
                    raise
                await asyncio.sleep(
                    max(0.25 * 2**failures * random.uniform(0.8, 1.2), error.retry_after)
                )
        if recalled is not whole:
            with self.store.db.transaction():
                self.history.narrow(turn.scope, recalled)
                if len(recalled.entries) < len(whole.entries):
                    self.store.outbox.post(turn.route, turn.scope, "notice", [plain(_DROPPED)])
        return _redacted(advice, self.store.secrets.redact), completion

    def _charter(self, role: Role) -> str:
        confined = f"You work as the role {role.name}. Your files are in {role.roots[-1]}."
        return "\n\n".join([self.charter, *[confined] * (len(role.lineage) > 1), *role.prompts])


def _redacted(advice: Advice, redact: Callable[[str], str]) -> Advice:
    def within(value: object) -> object:
        if isinstance(value, dict):
            return {redact(key): within(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(within, value))
        return redact(value) if isinstance(value, str) else value

    parts = []
    for part in advice.parts:
        if isinstance(part, Text):
            part = part.model_copy(update={"text": redact(part.text)})
        elif isinstance(part, Call) and (clean := within(part.parsed())) != part.parsed():
            part = part.model_copy(update={"arguments": json.dumps(clean, ensure_ascii=False)})
        elif isinstance(part, Call) and part.parsed() is None:
            part = part.model_copy(update={"arguments": redact(part.arguments)})
        parts.append(part)
    return Advice(parts=parts, author=advice.author)


def _narrowed(recalled: Recalled, fault: Fault) -> Recalled | None:
    """The history to try next, if history may have caused the fault."""
    if fault is Fault.OVERFLOW:
        return recalled.without_oldest()
    return recalled.without_reasoning() if fault in (Fault.SIGNATURE, Fault.REJECTED) else None


def cost(completion: Completion) -> dict[str, int | None]:
    """The token counts that the server gave, where they are counts at all."""
    counts = {"tokens_in": completion.tokens_in, "tokens_out": completion.tokens_out}
    return {k: n if isinstance(n, int) and 0 <= n < 2**40 else None for k, n in counts.items()}
