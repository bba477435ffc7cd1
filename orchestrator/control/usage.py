"""`/usage` and `/model`."""

from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.channels.intake import Caller
from orchestrator.control.chat import ChatControl
from orchestrator.control.desk import Desk
from orchestrator.gate.roles import Roles
from orchestrator.models.messages import Json
from orchestrator.models.panel import Panel, Seat
from orchestrator.models.prices import FREE, money
from orchestrator.models.settings import MAIN
from orchestrator.models.spending import Ledger
from orchestrator.store.store import Store
from orchestrator.turns.choosing import PRIVATE
from orchestrator.turns.table import TurnTable
from wire.control import GetUsage, Report
from wire.outbound import plain
from wire.problem import Problem

_SUMS = "sum(calls), sum(tokens_in + tokens_out), sum(cached), total(dollars), sum(unpriced)"


@dataclass(frozen=True)
class Usage:
    store: Store
    ledger: Ledger

    def register(self, desk: Desk) -> None:
        desk.register(GetUsage, lambda request: self.report())

    def report(self) -> Report:
        caps, lines = self.ledger.caps(), []
        for cap in caps:
            if cap.unit == "dollars" or cap.spent:
                unknown = " at an unknown price" * (cap.unit == "tokens")
                spent = f"{cap.amount(cap.spent)}{unknown}, of {cap.amount(cap.most)}"
                lines.append(f"{cap.span.capitalize()}: {spent}")
        for column in ("model", "purpose", "role"):
            lines += self._by(column, caps[-1].period)
        data: Json = {"caps": [cap._asdict() for cap in caps], "today": self.ledger.today}
        data |= {column: self._lately(column) for column in ("day", "model", "purpose")}
        return Report(blocks=[plain("\n".join(lines))], data=data)

    def _lately(self, column: str) -> list[Json]:
        """The sums of the last 30 days, the dearest first."""
        query = f"""SELECT {column}, {_SUMS}, total(seconds) FROM spending
                    WHERE day > date(?, '-30 days') AND calls
                    GROUP BY 1 ORDER BY 5 DESC, 3 DESC LIMIT 30"""
        names = "name", "calls", "tokens", "cached", "dollars", "unpriced", "seconds"
        rows = self.store.db.rows(query, self.ledger.today)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _by(self, column: str, month: str) -> Iterator[str]:
        query = f"""SELECT {column}, {_SUMS} FROM spending WHERE day >= ? AND calls
                    GROUP BY 1 ORDER BY 5 DESC, 3 DESC LIMIT 15"""
        rows = self.store.db.rows(query, month)
        if len(rows) > (column != "model"):
            yield f"This month, by {column}:"
            for name, calls, tokens, cached, dollars, unpriced in rows:
                cost = [money(dollars)] * bool(dollars or not unpriced)
                cost += ["price unknown"] * bool(unpriced)
                used = f"calls: {calls:,}, tokens: {tokens:,}" + f", cached: {cached:,}" * bool(
                    cached
                )
                yield f"  {name}: {' + '.join(cost)} ({used})"


@dataclass(frozen=True)
class ModelChoice:
    store: Store
    panel: Panel
    roles: Roles
    chat: ChatControl

    def command(self, argument: str, caller: Caller) -> Report | None:
        turns, seats, here = TurnTable(self.store.db), self.panel.seats, caller.scope.conversation
        role = self.roles.all.get(caller.scope.role or "")
        label, text = [*argument.split(None, 1), "", ""][:2]
        now = turns.model_of(here) or (role and role.model) or MAIN
        if not label:
            lines = [
                self._describe(seat) + ", in use here" * (n == now) for n, seat in seats.items()
            ]
            return Report.saying("\n".join([*lines, "/model NAME switches."]))
        if (seat := seats.get(label.lower())) is None:
            return Report.saying(
                f"There is no model {label}. These are: {', '.join(seats)}.", ok=False
            )
        if isinstance(seat.model, Problem):
            return Report.saying(str(seat.model), ok=False)
        private = self.store.db.value("SELECT private FROM conversations WHERE id = ?", here)
        if private and self.panel.leaves(seat, seats.get(now)):
            return Report.saying(f"{PRIVATE} /new starts afresh.", ok=False)
        turns.set_model(here, seat.label)
        self.store.log.append("model.chosen", caller.scope, model=seat.label)
        if text:
            return self.chat.say(caller, text)
        leaves = self.panel.leaves(seat)
        span = "your next message only, once you approve what is sent" if leaves else "now on"
        return Report.saying(f"Here I use {seat.name}, {'for' if leaves else 'from'} {span}.")

    def _describe(self, seat: Seat) -> str:
        if isinstance(seat.model, Problem):
            return f"{seat.label}: not usable ({seat.model})"
        price = "free" if seat.price == FREE else "price unknown"
        if seat.price and seat.price != FREE:
            price = (
                f"{money(seat.price.read)} in and {money(seat.price.written)} out a million tokens"
            )
        parts = [seat.name, "local" if seat.settings.is_local else "cloud", price]
        parts += ["a fallback"] * (seat.label in self.panel.fallback)
        parts += ["for summaries and titles"] * (seat.label == self.panel.cheap)
        return f"{seat.label}: {', '.join(parts)}"
