"""One terminal's connection to the daemon, kept up across the daemon's restarts."""

import asyncio
import contextlib
import secrets
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable

from adapters.link import Link
from wire.bus import Bus, Login
from wire.codec import Malformed, decode_any, well_formed
from wire.inbound import Ack, ButtonPressed, Hello, Inbound, Limits, MessageReceived
from wire.outbound import Button, Delivery, EditMessage, Outbound, SendMessage
from wire.problem import Problem
from wire.subjects import TERMINAL

OPERATOR = "local"
"""Whoever can read the terminal's login is the operator."""
_RETURN_SECONDS = 15

Display = Callable[[SendMessage | EditMessage], None]


class Session:
    def __init__(self, login: Callable[[], Login | None], display: Display, *, adopt: bool) -> None:
        """With `adopt`, this session also shows what was meant for terminals that have gone."""
        self._login = login
        self._display = display
        self._adopt = adopt
        self._client = secrets.token_hex(8)
        self._shown: set[str] = set()
        self._link: Link | None = None
        self.pauses: asyncio.Queue[SendMessage] = asyncio.Queue()
        """The messages at which this session's own turns ended, or stopped for a card."""

    async def run(self, dialogue: Callable[[], Awaitable[int]]) -> int:
        """Stay connected for as long as the dialogue lasts, and return its exit code."""
        connection = asyncio.create_task(self._stay_connected())
        talking = asyncio.ensure_future(dialogue())
        try:
            done, _ = await asyncio.wait([connection, talking], return_when=asyncio.FIRST_COMPLETED)
            return talking.result() if talking in done else connection.result()
        finally:
            talking.cancel()
            connection.cancel()
            await asyncio.gather(talking, connection, return_exceptions=True)

    async def say(self, text: str) -> None:
        message = MessageReceived(
            id=secrets.token_hex(12),
            chat="main",
            sender=OPERATOR,
            client=self._client,
            text=well_formed(text),
            sent_at=time.time(),
        )
        await self._submit(message)

    async def press(self, button: Button) -> str:
        press = ButtonPressed(
            id=secrets.token_hex(12), sender=OPERATOR, client=self._client, token=button.token
        )
        return (await self._submit(press)).notice

    async def _submit(self, event: Inbound) -> Ack:
        while True:
            with contextlib.suppress(TimeoutError):
                if self._link:  # It is replaced if the daemon restarts.
                    return await asyncio.wait_for(self._link.submit(event), 3)
            await asyncio.sleep(0.01)

    async def _stay_connected(self) -> int:
        deadline = time.monotonic() + _RETURN_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                if login := self._login():
                    async with self._connected(login) as bus:
                        while bus.connected and not bus.reconnected.is_set():
                            await asyncio.sleep(0.25)
                    deadline = time.monotonic() + _RETURN_SECONDS
            await asyncio.sleep(0.1)
        raise Problem("Sayso has stopped. Run `sayso` again: what it had taken on is kept.")

    @contextlib.asynccontextmanager
    async def _connected(self, login: Login) -> AsyncIterator[Bus]:
        bus = Bus(login)
        try:
            async with asyncio.timeout(3):
                await bus.connect()
                for client in (self._client, "") if self._adopt else (self._client,):
                    await bus.serve(bus.subjects.outbound(TERMINAL, client), self._receive)
                link = Link(bus)
                await link.greet(Hello(client=self._client, limits=Limits(typing_seconds=5)))
            self._link = link
            yield bus
        finally:
            self._link = None
            await bus.close()

    async def _receive(self, subject: str, data: bytes) -> Delivery | None:
        try:
            order = decode_any(data, Outbound)
        except Malformed as fault:
            return Delivery(outcome="never", reason=f"The terminal cannot read it: {fault}.")
        if not isinstance(order, SendMessage | EditMessage):
            if sys.stderr.isatty():
                print("…", end="\r", file=sys.stderr, flush=True)  # The next line covers it.
            return None
        if order.id not in self._shown:
            self._display(order)
            self._shown.add(order.id)
            ours = subject.endswith(self._client)
            if ours and isinstance(order, SendMessage) and order.pauses:
                self.pauses.put_nowait(order)
        return Delivery(message=order.id)
