"""Empties the outbox: in order within a chat, and with no chat waiting for another."""

import asyncio
import contextlib
from collections.abc import Collection

from orchestrator.store.database import RETRY_SECONDS, StoreFailed
from orchestrator.store.outbox import Route
from orchestrator.store.store import Store
from wire.bus import Bus, NobodyThere, Unreachable
from wire.codec import Malformed
from wire.outbound import Delivery, EditMessage, SendMessage

PATIENCE = 90
"""Seconds that an adapter has for one part, before it is asked again."""
LONGEST_PAUSE = 30


class Courier:
    def __init__(self, store: Store, bus: Bus, channels: Collection[str]) -> None:
        self._store = store
        self._bus = bus
        self._channels = channels
        self._lanes: dict[Route, asyncio.Task[None]] = {}
        self._waits: dict[Route, asyncio.Timeout] = {}
        self._sending: set[Route] = set()

    def start(self) -> None:
        self._store.outbox.on_queued = self._open
        for route in self._store.outbox.routes():
            self._open(route)

    async def close(self) -> None:
        self._channels = ()
        lanes = list(self._lanes.values())
        for lane in lanes:
            lane.cancel()
        await asyncio.gather(*lanes, return_exceptions=True)

    def rejoined(self, channel: str, client: str) -> None:
        """An adapter has said hello. Try now, and expect no answer from its earlier self."""
        for route, wait in self._waits.items():
            others = route in self._sending and route.client != client
            if route.channel == channel and not others and not wait.expired():
                wait.reschedule(0)

    async def deliver(self, route: Route, order: SendMessage | EditMessage) -> Delivery:
        """Try once. If the process that asked has gone, any other on its channel will do."""
        reason = ""
        for client in dict.fromkeys((route.client, "")):
            subject = self._bus.subjects.outbound(route.channel, client)
            try:
                return await self._bus.request(subject, order, Delivery, PATIENCE)
            except NobodyThere as error:
                reason = str(error)
            except (Unreachable, Malformed) as error:
                return Delivery(outcome="later", reason=str(error))
        return Delivery(outcome="later", reason=reason)

    def _open(self, route: Route) -> None:
        if route not in self._lanes and route.channel in self._channels:
            self._lanes[route] = asyncio.create_task(self._drain(route))

    async def _drain(self, route: Route) -> None:
        try:
            while True:
                try:
                    if (waiting := self._store.outbox.next(route)) is None:
                        return
                    await self._see_through(route, *waiting)
                except StoreFailed:
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            del self._lanes[route]

    async def _see_through(
        self, route: Route, number: int, order: SendMessage | EditMessage
    ) -> None:
        delivery = Delivery(outcome="later")
        if isinstance(order, EditMessage) and not order.message:
            delivery = Delivery()  # There is nothing to edit.
        pause = 0.25
        while delivery.outcome == "later":
            with contextlib.suppress(TimeoutError):
                try:
                    async with asyncio.timeout(None) as self._waits[route]:
                        self._sending.add(route)
                        delivery = await self.deliver(route, order)
                        self._sending.remove(route)
                        if delivery.outcome == "later":
                            pause = min(2 * pause, LONGEST_PAUSE)
                            await asyncio.sleep(delivery.retry_after or pause)
                finally:
                    self._sending.discard(route)
                    del self._waits[route]
        await self._store.db.insist(lambda: self._store.outbox.confirm(number, delivery))
