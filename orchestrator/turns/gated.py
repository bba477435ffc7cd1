"""The one path from a stored call to its effect."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from orchestrator.gate.approvals import Approval, Approvals
from orchestrator.gate.cards import MAX_CARD, write_card
from orchestrator.gate.effects import Effect, Proposal, Run, Write
from orchestrator.gate.policy import Circumstances, Policy, Verdict, judge
from orchestrator.store.store import Store
from orchestrator.tools.tool import Tool, ToolFailed, ToolRegistry, Workbench
from orchestrator.turns.calls import CallTable, Outcome, StoredCall
from orchestrator.turns.table import Turn, TurnTable
from runner import files
from wire import crash
from wire.outbound import Block

UNKNOWN = "It was interrupted while it ran, so its outcome is unknown. Check before repeating it."
_NOT_APPROVED: dict[str, tuple[Outcome, str]] = {
    "denied": ("denied", "The operator denied this call. It did not run."),
    "expired": ("expired", "The request for approval went unanswered and expired. It did not run."),
    "cancelled": ("cancelled", "The request for approval was cancelled. It did not run."),
}


class ToolRunner(Protocol):
    """Takes calls through the gate."""

    async def settle(self, turn: Turn) -> bool:
        """Give each of the turn's open calls its result, in order. False if one has to wait."""


class GatedRunner(ToolRunner):
    def __init__(
        self,
        store: Store,
        calls: CallTable,
        approvals: Approvals,
        tools: ToolRegistry,
        policy: Policy,
        bench: Workbench,
    ) -> None:
        self._store = store
        self._turns = TurnTable(store.db)
        self._calls = calls
        self._approvals = approvals
        self._tools = tools
        self._policy = policy
        self._bench = bench

    async def settle(self, turn: Turn) -> bool:
        for stored in self._calls.open_of(turn.id):
            if not await self._settle(turn, stored):
                return False
        return True

    async def _settle(self, turn: Turn, stored: StoredCall) -> bool:
        try:
            tool = self._tools.parse(stored.call)
        except ToolFailed as fault:
            return await self._finish(stored, "invalid", str(fault), tool="a call")
        approval = self._approvals.latest(stored.id)
        if stored.started and not tool.repeatable:
            return await self._finish(stored, "unknown", UNKNOWN, tool=tool.name)
        if approval and approval.state in _NOT_APPROVED:
            return await self._finish(stored, *_NOT_APPROVED[approval.state], tool=tool.name)

        effects = tool.effects(self._bench)
        verdict = await self._judge(tool, effects, stored)
        if verdict.ruling == "ask":
            try:
                proposal = Proposal(tool.name, effects, await asyncio.to_thread(_before, effects))
            except OSError as error:
                return await self._finish(stored, "failed", _explain(error), tool=tool.name)
            if not (
                approval and (approval.state, approval.binding) == ("approved", proposal.binding)
            ):
                changed = " It has changed since you approved it." * bool(approval)
                card = await asyncio.to_thread(write_card, proposal, verdict.reason + changed)
                if sum(len(block.text) for block in card) <= MAX_CARD:
                    self._wait(turn, stored, verdict, proposal, card)
                    return False
                verdict = Verdict("refuse", "It is too long to show for approval. Do it in parts.")
        if verdict.ruling == "refuse":
            with self._store.db.transaction():
                self._record(stored, tool.name, verdict)
                self._calls.finish(stored, "refused", f"Refused. {verdict.reason}", tool=tool.name)
            return True
        return await self._run(stored, tool, effects, verdict, approval)

    async def _judge(self, tool: Tool, effects: Sequence[Effect], stored: StoredCall) -> Verdict:
        runs = any(isinstance(effect, Run) for effect in effects)
        no_sandbox = await self._bench.sandbox.problem() if runs else None
        now = Circumstances(self._bench.own(), no_sandbox, self._calls.may_have_run(stored))
        return judge(tool.name, effects, self._policy, now)

    def _wait(
        self, turn: Turn, stored: StoredCall, verdict: Verdict, what: Proposal, card: list[Block]
    ) -> None:
        with self._store.db.transaction():
            self._record(stored, what.tool, verdict)
            self._approvals.ask(stored.id, what.binding, card, stored.scope, turn.route)
            self._turns.set_state(turn.id, "waiting")

    async def _run(
        self,
        stored: StoredCall,
        tool: Tool,
        effects: Sequence[Effect],
        verdict: Verdict,
        approval: Approval | None,
    ) -> bool:
        facts = {"tool": tool.name, "approved_on": approval and approval.decided_on}
        with self._store.db.transaction():
            self._record(stored, tool.name, verdict)
            self._calls.start(stored, **facts)
        outcome: Outcome = "failed"
        try:
            with crash.around("effect"):
                text, outcome = await tool.run(self._bench, effects), "ran"
        except ToolFailed as fault:
            text = str(fault)
        except OSError as error:
            text = _explain(error)
        return await self._finish(stored, outcome, text, **facts)

    def _record(self, stored: StoredCall, tool: str, verdict: Verdict) -> None:
        self._store.log.append(
            "call.judged", stored.scope, verdict.reason or None, tool=tool, ruling=verdict.ruling
        )

    async def _finish(
        self, stored: StoredCall, outcome: Outcome, text: str, **facts: object
    ) -> bool:
        await self._store.db.insist(lambda: self._calls.finish(stored, outcome, text, **facts))
        return True


def _before(effects: Sequence[Effect]) -> dict[Path, bytes]:
    found = {}
    for effect in effects:
        if isinstance(effect, Write):
            with contextlib.suppress(FileNotFoundError):
                found[effect.path] = files.read(effect.path)
    return found


def _explain(error: OSError) -> str:
    return f"It failed: {error.strerror or type(error).__name__}."
