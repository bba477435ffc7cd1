"""One request to one model: paid for, and repeated through the faults that pass."""

import asyncio
import json
import random
from collections.abc import Callable
from dataclasses import dataclass, replace

from orchestrator.models.errors import Fault, ModelError
from orchestrator.models.messages import Advice, Call, Completion, Model, Prompt, Text, tokens
from orchestrator.models.panel import Seat
from orchestrator.models.prices import FREE
from orchestrator.models.quirks import tidy
from orchestrator.models.spending import AtCap, Bill
from orchestrator.store.store import Store
from orchestrator.turns.consent import Consent
from orchestrator.turns.live import Stage
from orchestrator.turns.table import Turn
from wire import crash
from wire.problem import Problem

ATTEMPTS = 4
LONGEST_WAIT = 60


@dataclass(frozen=True)
class Attempts:
    store: Store
    consent: Consent
    stage: Stage

    async def persist(
        self, turn: Turn, seat: Seat, prompt: Prompt, purpose: str, *, needed: bool = True
    ) -> tuple[Advice, Completion]:
        """At the spending cap, a request that is `needed` leaves the turn waiting for a card."""
        if isinstance(model := seat.model, Problem):
            raise ModelError(Fault.KEY, str(model))
        if seat.price != FREE:
            self.consent.heed_refusal(turn)
        failures, purpose = 0, f"job {turn.job}" if turn.job else purpose
        while True:
            completion = Completion()
            try:
                bill = Bill(model.name, seat.price, turn.role, purpose, Completion())
                bill.used.tokens_in = prompt.tokens
                async with self.consent.ledger.paying(bill, seat.settings.longest_answer):
                    completion = await _complete(model, prompt, bill)
                advice = tidy(completion, prompt, model.name)
                return _redacted(advice, self.store.secrets.redact), completion
            except AtCap as stop:
                if not needed:
                    raise ModelError(Fault.CAP, "It is at the spending cap.") from None
                self.consent.pass_cap(turn, stop)
            except ModelError as error:
                with self.store.db.transaction():
                    facts = {"model": model.name, "fault": error.fault, **cost(completion)}
                    self.store.log.append("model.failed", turn.scope, str(error), **facts)
                failures += 1
                hopeless = failures >= ATTEMPTS or error.retry_after > LONGEST_WAIT
                if hopeless or not error.fault.passes:
                    raise
                pause = 0.25 * 2**failures * random.uniform(0.8, 1.2)
                await asyncio.sleep(max(pause, error.retry_after))
            finally:
                if needed:
                    self.stage.show(turn.id)


async def _complete(model: Model, prompt: Prompt, bill: Bill) -> Completion:
    """Where the server gives no counts, the bill has estimates. A refusal costs nothing."""
    taken = asyncio.Event()
    try:
        with crash.around("model"):
            completion = await model.complete(replace(prompt, taken=taken.set))
    except ModelError:
        bill.used = bill.used if taken.is_set() else Completion()
        raise
    read = completion.tokens_in or bill.used.tokens_in
    written = completion.tokens_out or tokens([Advice.model_construct(parts=completion.parts)])
    bill.used = replace(completion, tokens_in=read, tokens_out=written)
    completion.dollars = bill.dollars
    return completion


def cost(completion: Completion) -> dict[str, object]:
    counts = {"tokens_in": completion.tokens_in, "tokens_out": completion.tokens_out}
    return counts | {"dollars": completion.dollars and round(completion.dollars, 6)}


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
