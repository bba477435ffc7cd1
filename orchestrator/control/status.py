"""How Sayso is doing, from evidence."""

import os
import time
from dataclasses import dataclass, field
from typing import Any

from orchestrator.channels.pairing import Pairing
from orchestrator.channels.roster import Channel, Roster
from orchestrator.control.desk import Desk
from orchestrator.gate.approvals import Approvals
from orchestrator.store.store import Store
from orchestrator.tools.tool import Workbench
from orchestrator.turns.table import TurnTable
from wire.control import GetPairingCodes, GetStatus, Report
from wire.outbound import plain
from wire.subjects import TERMINAL


@dataclass(frozen=True)
class Status:
    store: Store
    roster: Roster
    pairing: Pairing
    approvals: Approvals
    bench: Workbench
    model: str
    started_at: float = field(default_factory=time.time)

    def register(self, desk: Desk) -> None:
        desk.register(GetStatus, lambda request: self.report())
        desk.register(GetPairingCodes, lambda request: self._codes())

    def report(self) -> Report:
        states = [turn.state for turn in TurnTable(self.store.db).open()]
        data: dict[str, Any] = {
            "running": True,
            "pid": os.getpid(),
            "started_at": self.started_at,
            "model": self.model,
            "sandbox": self.bench.sandbox.state,
            "workspace": str(self.bench.workspace),
            "channels": {channel.name: self._channel(channel) for channel in self._platforms()},
            "turns_running": states.count("running"),
            "turns_queued": states.count("queued") + states.count("ready"),
            "cards_pending": len(self.approvals.pending()),
        }
        lines = [
            f"Sayso is running. It started {ago(self.started_at)}.",
            *(f"{name.capitalize()}: {data[name]}" for name in ("model", "sandbox", "workspace")),
            *(f"{name.capitalize()}: {_words(facts)}" for name, facts in data["channels"].items()),
            "Turns: {turns_running} running, {turns_queued} queued. "
            "Cards waiting: {cards_pending}.".format(**data),
        ]
        return Report(blocks=[plain("\n".join(lines))], data=data)

    def _platforms(self) -> list[Channel]:
        return [channel for name, channel in self.roster.channels.items() if name != TERMINAL]

    def _channel(self, channel: Channel) -> dict[str, Any]:
        working = "connected" if channel.reached_at else "starting"
        return {
            "state": "failing" if channel.problem else working,
            "problem": channel.problem or None,
            "last_contact": channel.reached_at,
            "paired": self.roster.operator(channel.name) is not None,
        }

    def _codes(self) -> Report:
        if not self._platforms():
            return Report.saying("No chat app is on. Set TELEGRAM_BOT_TOKEN or DISCORD_BOT_TOKEN.")
        unpaired = [c for c in self._platforms() if self.roster.operator(c.name) is None]
        offers = "\n".join(map(self.pairing.offer, unpaired))
        return Report.saying(offers or "Every chat app has its operator.")


def ago(moment: float) -> str:
    seconds = max(0, time.time() - moment)
    for unit, size in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def _words(channel: dict[str, Any]) -> str:
    contact = f"last contact {ago(at)}" if (at := channel["last_contact"]) else "no contact yet"
    unpaired = "" if channel["paired"] else " Not paired: run `sayso pair`."
    return f"{channel['state']}, {contact}. {channel['problem'] or ''}".strip() + unpaired
