"""The bus client: core NATS, as request and reply, reconnecting for ever."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from pydantic import Field

from wire.codec import E, Event, decode, encode
from wire.problem import Problem
from wire.subjects import CORE, Subjects

log = logging.getLogger(__name__)
Handler = Callable[[str, bytes], Awaitable[Event | None]]


class Login(Event, frozen=True):
    url: str
    user: str
    """An adapter's user name is its channel's name."""
    password: str = Field(repr=False)
    prefix: str


class Unreachable(Exception):
    """No answer came. The request may still have arrived, so repeat it under the same id."""


class NobodyThere(Unreachable):
    """Nothing listens on that subject, so the request did not arrive."""


class Bus:
    def __init__(self, login: Login) -> None:
        self.login = login
        self.subjects = Subjects(login.prefix)
        self.reconnected = asyncio.Event()
        """Set each time that a lost connection is back. Whoever waits on it clears it."""
        self._nats = Client()
        self._answering: set[asyncio.Task[None]] = set()

    @property
    def connected(self) -> bool:
        return self._nats.is_connected

    async def connect(self) -> None:
        """Wait until the server lets us in."""

        async def reconnected() -> None:
            self.reconnected.set()

        async def failed(error: Exception) -> None:
            log.debug("bus: %s", type(error).__name__)

        await self._nats.connect(
            self.login.url,
            user=self.login.user,
            password=self.login.password,
            inbox_prefix=self.subjects.inbox(self.login.user),
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.1,  # type: ignore[arg-type]
            reconnected_cb=reconnected,
            error_cb=failed,
        )

    async def responsive(self) -> bool:
        try:
            await self._nats.flush(timeout=1)
        except (errors.Error, OSError):
            return False
        return True

    async def close(self) -> None:
        """Leave, once the answers that are nearly ready have gone out."""
        if self._answering:
            await asyncio.wait(self._answering, timeout=0.2)
        for task in self._answering:
            task.cancel()
        with contextlib.suppress(errors.Error, OSError):
            await self._nats.close()

    async def request(self, subject: str, event: Event, answer: type[E], timeout: float) -> E:
        if not self.connected:
            raise Unreachable("the bus is down")
        task = asyncio.current_task()
        assert task
        cancellations = task.cancelling()
        try:
            message = await self._nats.request(subject, encode(event), timeout)
        except errors.MaxPayloadError:
            raise Problem("That is too large to send: the limit is 1 MiB.") from None
        except errors.NoRespondersError:
            raise NobodyThere("its adapter is not running") from None
        except (errors.Error, OSError):
            raise Unreachable("no answer came") from None
        finally:  # In Python 3.11, an answer that comes with a cancellation swallows it.
            if task.cancelling() > cancellations:
                raise asyncio.CancelledError
        return decode(message.data, answer)

    async def publish(self, subject: str, event: Event) -> None:
        """Send something that may be dropped."""
        if self.connected:
            with contextlib.suppress(errors.Error, OSError):
                await self._nats.publish(subject, encode(event))

    async def serve(self, subject: str, handler: Handler) -> None:
        """Start `handler` for each message, in order of arrival. None waits for another.

        Where several processes serve a subject, each message goes to one of them.
        """

        async def received(message: Msg) -> None:
            task = asyncio.create_task(self._answer(message, handler))
            self._answering.add(task)
            task.add_done_callback(self._answering.discard)

        await self._nats.subscribe(subject, queue="one", cb=received)

    async def _answer(self, message: Msg, handler: Handler) -> None:
        try:
            answer = await handler(message.subject, message.data)
        except Exception:
            log.exception("A message on %s could not be handled.", message.subject)
            return
        # A reply subject escapes the server's permissions: only the caller's own inbox will do.
        caller = self.subjects.channel_of(message.subject) if self.login.user == CORE else CORE
        if answer is not None and message.reply.startswith(self.subjects.inbox(caller) + "."):
            await self.publish(message.reply, answer)
