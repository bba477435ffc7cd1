"""Shows the typing indicator for as long as a turn is at work."""

import asyncio
from dataclasses import dataclass

from orchestrator.channels.roster import Roster
from orchestrator.turns.loop import AgentLoop
from orchestrator.turns.table import Turn
from wire.bus import Bus
from wire.outbound import Typing

_GRACE = 0.15  # An answer that is quicker than this needs no indicator.


@dataclass(frozen=True)
class TypingLoop(AgentLoop):
    inner: AgentLoop
    bus: Bus
    roster: Roster

    async def advance(self, turn: Turn) -> None:
        signalling = asyncio.create_task(self._signal(turn))
        try:
            await self.inner.advance(turn)
        finally:
            signalling.cancel()

    async def _signal(self, turn: Turn) -> None:
        route = turn.route
        subject = self.bus.subjects.outbound(route.channel, route.client)
        await asyncio.sleep(_GRACE)
        channel = self.roster.channels.get(route.channel)
        while channel and (lasts := channel.hello.limits.typing_seconds):
            await self.bus.publish(subject, Typing(chat=route.chat))
            await asyncio.sleep(max(lasts * 0.8, 1))
