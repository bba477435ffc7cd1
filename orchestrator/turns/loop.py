"""The loop: settle the calls, ask the model, repeat. Each step starts from what is stored."""

import json
import re
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from functools import partial
from typing import Protocol

from orchestrator.gate.cards import MARK
from orchestrator.gate.links import Links
from orchestrator.gate.roles import Roles
from orchestrator.models.errors import Fault, ModelError
from orchestrator.models.messages import Advice, Call, Completion, Said
from orchestrator.store.log import Record
from orchestrator.store.store import Store
from orchestrator.tools.undo import Undo
from orchestrator.turns.adviser import Adviser, cost
from orchestrator.turns.bounds import TurnLimits, exhausted
from orchestrator.turns.calls import CallTable
from orchestrator.turns.ending import Ending
from orchestrator.turns.gated import ToolRunner
from orchestrator.turns.history import MemoryStore, Origin, note
from orchestrator.turns.table import Turn, TurnTable
from wire.outbound import Block, code, plain

UNDOING = "undo.requested"
"""The cause of a turn that undoes another."""
_MODES = {
    "plan": "; /plan mode: no tool will run, so answer with a plan",
    "safe": "; /safe mode: whatever changes something asks",
}


class AgentLoop(Protocol):
    """Moves one turn forward."""

    async def advance(self, turn: Turn) -> None:
        """Return once the turn has ended or is waiting. It may be cancelled at any await."""


@dataclass(frozen=True)
class Loop(AgentLoop):
    store: Store
    turns: TurnTable
    calls: CallTable
    history: MemoryStore
    adviser: Adviser
    runner: ToolRunner
    ending: Ending
    limits: TurnLimits
    timezone: tzinfo | None
    roles: Roles
    undo: Undo

    async def advance(self, turn: Turn) -> None:
        cause = self.store.log.record(turn.cause)
        if cause.kind == UNDOING:
            return await self._undo(turn, cause.facts["target"])
        if (role := self.roles.all.get(turn.role)) is None:
            return self.ending.fail(turn, f"The role {turn.role} has left the settings. See /role.")
        command = self._take_up(turn, cause)
        turn = replace(turn, state="running")
        while await self.runner.settle(turn):
            if command:
                await self.undo.ready()
                return self._show_output(turn)
            if reason := exhausted(turn.id, self.store.log.of_family(turn.root), self.limits):
                await self.undo.ready()
                return self.ending.fail(turn, reason)
            try:
                advice, completion = await self.adviser.ask(turn, role)
            except ModelError as error:
                await self.undo.ready()
                return self._give_up(turn, error)
            await self.undo.ready()
            await self.store.db.insist(partial(self._follow, turn, advice, completion))
            if not advice.calls:
                break
        return None

    def _give_up(self, turn: Turn, error: ModelError) -> None:
        with self.store.db.transaction():
            if error.fault is Fault.OVERFLOW:  # Even with all that came before it dropped.
                self.history.leave_out(turn.scope)
            self.ending.fail(turn, str(error))

    def _take_up(self, turn: Turn, cause: Record) -> bool:
        """Put the turn's message in history, if it is new. Say whether it is a `!command`."""
        text = self.store.log.content(turn.cause)
        command = cause.facts.get("typed") and re.match(r"!\s*[^\s!?]", text)
        with self.store.db.transaction("turn.resumed"):
            self.turns.set_state(turn.id, "running")
            self.calls.move_on(turn.conversation, turn.id)
            if turn.state == "queued":
                self._hear(turn, cause, text)
                if command:
                    self._request_command(turn, text[1:].strip())
        return bool(command)

    def _hear(self, turn: Turn, cause: Record, text: str) -> None:
        facts, zone = cause.facts, self.timezone
        sent = datetime.fromtimestamp(facts.get("sent_at", cause.at), zone).astimezone(zone)
        about, source = f"sent {sent:%a %Y-%m-%d %H:%M %Z}", ""
        origin: Origin = "operator"
        if turn.parent:
            above = self.store.log.record(turn.parent).scope.conversation or 0
            origin, source = "model", self.history.untrusted(above)
            about += "; a task from another agent, to which your answer goes"
        elif not facts["typed"]:
            origin, source = "passed on", "a forwarded message"
            about += "; passed on, not written by the operator"
        else:
            Links(self.store.db).typed(turn.conversation, text)
        about += "; it had an attachment, which you cannot see" * facts.get("attachment", False)
        about += _MODES.get(self.turns.manner(turn.conversation)[1], "")
        said = Said(text=f"{text}\n\n{note(about)}")
        self.history.remember("turn.started", turn.scope, said, origin, source)

    async def _undo(self, turn: Turn, target: int) -> None:
        report = await self.undo.turn(target)
        with self.store.db.transaction():
            self.calls.move_on(turn.conversation, turn.id)
            self.history.remember("turn.started", turn.scope, Said(text="/undo"), "operator")
            self.ending.sign_off(turn, f"The operator undid an earlier turn's changes. {report}")
            self.ending.answer(turn, [plain(report)])

    def _request_command(self, turn: Turn, command: str) -> None:
        arguments = json.dumps({"command": command}, ensure_ascii=False)
        call = Call(id=f"typed_{turn.id}", name="shell_exec", arguments=arguments)
        self.history.remember("command.typed", turn.scope, Advice(parts=[call]), "operator")
        self.calls.add(turn.scope, call)

    def _show_output(self, turn: Turn) -> None:
        last = [r for r in self.store.log.of_turn(turn.id) if r.kind == "call.finished"][-1]
        output, outcome = self.calls.result(last.id), last.facts["outcome"]
        block = code(output.replace(MARK, "")) if outcome in ("ran", "failed") else plain(output)
        with self.store.db.transaction():
            self.ending.sign_off(turn, "The operator ran that command, and saw its result.")
            self.ending.answer(turn, [block], "answer" if outcome == "ran" else "failure")

    def _follow(self, turn: Turn, advice: Advice, completion: Completion) -> None:
        facts = {"model": advice.author, **cost(completion)}
        event = self.history.remember("model.answered", turn.scope, advice, "model", **facts)
        self.turns.absolve(turn.id)
        words = [Block(style="markdown", text=advice.text.replace(MARK, "").strip() or "…")]
        for call in advice.calls:
            self.calls.add(replace(turn.scope, cause=event), call)
        if not advice.calls:
            cut = [plain("The answer stops here, at the model's output limit.")]
            self.ending.answer(turn, words + cut * (completion.stop == "length"))
        elif advice.text and turn.parent is None:
            self.store.outbox.post(turn.route, turn.scope, "notice", words)
