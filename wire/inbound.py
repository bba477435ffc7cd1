"""What an adapter tells the orchestrator. Each event is a request, answered with an `Ack`."""

from typing import Annotated, Literal

from pydantic import Field

from wire.codec import PROTOCOL, Event

MAX_MESSAGE = 100_000
"""The most characters that one incoming message may hold."""

Id = Annotated[str, Field(min_length=1, max_length=200)]
"""A platform's own name for something. It is opaque outside that platform's adapter."""

Client = Annotated[str, Field(pattern=r"^[a-z0-9]{0,40}$")]
"""Where several processes serve one channel, the one that is speaking. Otherwise empty."""


class Limits(Event, frozen=True):
    """What a platform can do, so that the orchestrator never asks which one it is."""

    typing_seconds: float = Field(default=0, ge=0)
    """How long one typing signal stays on screen. Zero: there is no such signal."""


class Hello(Event, frozen=True):
    """An adapter is ready to deliver. Sent first, and again after each reconnection."""

    kind: Literal["hello"] = "hello"
    protocol: int = PROTOCOL
    limits: Limits = Limits()
    client: Client = ""
    account: str = Field(default="", max_length=200)
    """The bot's name, as the operator would look it up."""
    pairing_link: str = Field(default="", max_length=200)
    """A link that sends a pairing code to the bot, once the code is appended."""


class MessageReceived(Event, frozen=True):
    """The operator wrote. A repeat of the same `id` changes nothing."""

    kind: Literal["message.received"] = "message.received"
    id: Id
    chat: Id
    sender: Id
    client: Client = ""
    text: str
    sent_at: float = Field(ge=0, le=1e11)
    typed: bool = True
    """False for text that the sender passed on, such as a forward. That is never a command."""
    attachment: bool = False
    """The message held something other than text, which did not cross the bus."""
    cursors: dict[Id, Id] = Field(default_factory=dict, max_length=8)
    """The adapter's places in the platform's history, stored with the message."""


class ButtonPressed(Event, frozen=True):
    """Someone pressed one of our buttons.

    The operator's first press before the deadline counts; any other changes nothing.
    The token only names a stored row: what runs is what was stored when we asked.
    """

    kind: Literal["button.pressed"] = "button.pressed"
    id: Id
    sender: Id
    client: Client = ""
    token: Id
    message: str = Field(default="", max_length=200)
    """The platform's id for the message that holds the button, where it has one."""


class PairingAttempted(Event, frozen=True):
    """Someone sent what looks like a pairing code, on a channel that has no operator."""

    kind: Literal["pairing.attempted"] = "pairing.attempted"
    id: Id
    chat: Id
    sender: Id
    code: Id


class HealthReported(Event, frozen=True):
    """The adapter has just reached its platform, or has failed to. Not resent."""

    kind: Literal["health.reported"] = "health.reported"
    problem: str = Field(default="", max_length=500)
    """The cause and the fix, with no message content. Empty when all is well."""


Inbound = Hello | MessageReceived | ButtonPressed | PairingAttempted | HealthReported


class Ack(Event, frozen=True):
    """The orchestrator's answer. Only `later` asks for the event to be sent again."""

    outcome: Literal["stored", "refused", "skipped", "later"] = "stored"
    notice: str = ""
    """A short line for whoever pressed the button, or the reason for a refusal."""
    operator: str | None = None
    """Whose messages the adapter passes on."""
    paired_at: float = 0
    """When they became the operator. Nothing older is fetched from a platform's history."""
    cursors: dict[str, str] = Field(default_factory=dict)
    """The adapter's stored cursors, in answer to `Hello`."""
