"""Approvals are rows. No coroutine waits for one, so a restart loses none."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

from orchestrator.store.log import Scope
from orchestrator.store.outbox import Action, Route
from orchestrator.store.store import Store
from wire.codec import Event, decode, encode
from wire.outbound import Block

Decision = Literal["approved", "denied", "expired", "cancelled"]
APPROVE, DENY = "approve", "deny"
_FOOTERS = {
    "approved": "Approved on {}.",
    "denied": "Denied on {}. It did not run.",
    "expired": "Expired unanswered. It did not run.",
    "cancelled": "Cancelled. It did not run.",
}


class _Card(Event, frozen=True):
    blocks: list[Block]


@dataclass(frozen=True)
class Approval:
    id: int
    call: int
    binding: str
    deadline: float
    state: Literal["pending"] | Decision
    decided_on: str | None


class Approvals:
    def __init__(self, store: Store, lifetime: float, now: Callable[[], float] = time.time) -> None:
        self._store = store
        self._db = store.db
        self._lifetime = lifetime
        self._now = now
        self.on_decided: Callable[[Scope], None] = lambda scope: None
        """Called inside the transaction that decides, to resume whatever was waiting."""

    def ask(self, call: int, binding: str, card: list[Block], scope: Scope, route: Route) -> int:
        deadline = self._now() + self._lifetime
        content = encode(_Card(blocks=card)).decode()
        with self._db.transaction():
            number = self._store.log.append("approval.asked", scope, content, deadline=deadline)
            row = number, call, binding, deadline
            self._db.change("INSERT INTO approvals VALUES (?, ?, ?, ?, 'pending', NULL)", *row)
            self.show(number, route)
        return number

    def show(self, number: int, route: Route, *, more: bool = False) -> None:
        """Send a copy of the card, with buttons of its own."""
        actions = [Action("Approve", APPROVE, number), Action("Deny", DENY, number)]
        scope, card = self.scope(number), self._card(number)
        self._store.outbox.post(route, scope, "card", card, actions, more=more)

    def decide(self, number: int, decision: Decision, channel: str | None = None) -> bool:
        """The first decision stands, and past the deadline it is expiry. Say if this one did."""
        with self._db.transaction():
            approval = self.get(number)
            if approval.state != "pending":
                self._show_outcome(approval)
                return False
            outcome = "expired" if self._now() >= approval.deadline else decision
            change = "UPDATE approvals SET state = ?, decided_on = ? WHERE id = ?"
            self._db.change(change, outcome, channel, number)
            scope = self.scope(number)
            self._store.log.append("approval.decided", scope, outcome=outcome, channel=channel)
            self._show_outcome(self.get(number))
            self.on_decided(scope)
        return outcome == decision

    def expire(self) -> None:
        for approval in self._where("state = 'pending' AND deadline <= ?", self._now()):
            self.decide(approval.id, "expired")

    def get(self, number: int) -> Approval:
        return self._where("id = ?", number)[0]

    def latest(self, call: int) -> Approval | None:
        return next(reversed(self._where("call = ?", call)), None)

    def pending(self) -> list[Approval]:
        return self._where("state = 'pending'")

    def scope(self, number: int) -> Scope:
        return replace(self._store.log.record(number).scope, cause=number)

    def _show_outcome(self, approval: Approval) -> None:
        footer = _FOOTERS[approval.state].format((approval.decided_on or "").capitalize())
        self._store.outbox.settle(APPROVE, approval.id, self._card(approval.id), footer)

    def _card(self, number: int) -> list[Block]:
        return decode(self._store.log.content(number).encode(), _Card).blocks

    def _where(self, condition: str, *values: object) -> list[Approval]:
        rows = self._db.rows(f"SELECT * FROM approvals WHERE {condition}", *values)
        return [Approval(*row) for row in sorted(rows)]
