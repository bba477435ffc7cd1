"""Carries out the orchestrator's orders on a platform, one part at a time."""

import asyncio
import contextlib
import logging
from typing import Protocol

from adapters.splitting import Part, split
from wire import crash
from wire.codec import Malformed, decode_any
from wire.outbound import (
    MAX_FOOTER,
    Block,
    Button,
    Delivery,
    EditMessage,
    Outbound,
    SendMessage,
    Typing,
    plain,
)

log = logging.getLogger(__name__)
_REMEMBERED = 200


class Platform(Protocol):
    limit: int
    """UTF-16 units in one rendered message."""

    def render(self, part: Part) -> str: ...

    async def send(self, chat: str, part: Part, buttons: list[Button], key: str) -> str:
        """Return the new message's id. `key` is the same each time that this part is tried."""

    async def edit(self, chat: str, message: str, part: Part) -> None:
        """Replace a message's text, and remove its buttons."""

    async def typing(self, chat: str) -> None: ...

    def explain(self, error: Exception) -> Delivery | None:
        """What one of the platform library's errors means. None for any other error."""


class Orders:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._attempts: dict[str, asyncio.Task[Delivery]] = {}
        self._last_split: tuple[list[Block], list[Part]] | None = None

    async def receive(self, subject: str, data: bytes) -> Delivery | None:
        try:
            order = decode_any(data, Outbound)
        except Malformed as fault:
            return Delivery(outcome="never", reason=f"The adapter cannot read it: {fault}.")
        if isinstance(order, Typing):
            with contextlib.suppress(Exception):
                await self._platform.typing(order.chat)
            return None
        assert isinstance(order, SendMessage | EditMessage)
        # An order comes again if our answer was lost. It must not be carried out again.
        key = f"{order.id}.{order.part if isinstance(order, SendMessage) else 0}"
        if key not in self._attempts:
            self._attempts[key] = asyncio.create_task(self._attempt(order, key))
            if len(self._attempts) > _REMEMBERED:
                del self._attempts[next(iter(self._attempts))]
        delivery = await self._attempts[key]
        if delivery.outcome != "delivered":
            self._attempts.pop(key, None)
        return delivery

    async def _attempt(self, order: SendMessage | EditMessage, key: str) -> Delivery:
        try:
            parts = self._split(order.blocks)
            if isinstance(order, EditMessage):
                with crash.around("adapter.edit"):
                    part = [*parts[-1], plain(order.footer)]
                    await self._platform.edit(order.chat, order.message, part)
                return Delivery()
            more = order.part + 1 < len(parts)
            part = parts[order.part if more else -1]
            buttons = [] if more else order.buttons
            with crash.around(f"adapter.send.{'part' if more else order.purpose}"):
                message = await self._platform.send(order.chat, part, buttons, key)
            return Delivery(message=message, more=more)
        except Exception as error:
            if delivery := self._platform.explain(error):
                return delivery
            log.exception("A message could not be sent.")
            return Delivery(outcome="never", reason=f"The adapter failed ({type(error).__name__}).")

    def _split(self, blocks: list[Block]) -> list[Part]:
        if not self._last_split or self._last_split[0] != blocks:
            room = self._platform.limit - MAX_FOOTER - 20
            self._last_split = blocks, split(blocks, room, self._platform.render)
        return self._last_split[1]
