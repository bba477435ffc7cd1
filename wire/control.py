"""Control requests. Each has one handler, whether it comes from a chat or the command line."""

from typing import Any, Literal

from pydantic import Field

from wire.codec import Event
from wire.outbound import Block, plain


class GetStatus(Event, frozen=True):
    kind: Literal["status.get"] = "status.get"


class GetTrace(Event, frozen=True):
    kind: Literal["trace.get"] = "trace.get"
    turn: int | None = Field(default=None, ge=0, lt=2**63)
    """By default, the latest."""


class GetPairingCodes(Event, frozen=True):
    kind: Literal["pairing.get"] = "pairing.get"


class VerifyLog(Event, frozen=True):
    kind: Literal["audit.verify"] = "audit.verify"


class ListIncidents(Event, frozen=True):
    kind: Literal["incident.list"] = "incident.list"


class SetSecret(Event, frozen=True):
    kind: Literal["secret.set"] = "secret.set"
    name: str
    value: str = Field(repr=False)


class ListSecrets(Event, frozen=True):
    kind: Literal["secret.list"] = "secret.list"


class DeleteSecret(Event, frozen=True):
    kind: Literal["secret.delete"] = "secret.delete"
    name: str


Request = (
    GetStatus
    | GetTrace
    | GetPairingCodes
    | VerifyLog
    | ListIncidents
    | SetSecret
    | ListSecrets
    | DeleteSecret
)


class Report(Event, frozen=True):
    """The answer to a control request: `blocks` for people, `data` for programs."""

    ok: bool = True
    blocks: list[Block]
    data: dict[str, Any] = Field(default_factory=dict)

    @classmethod
    def saying(cls, text: str, *, ok: bool = True) -> "Report":
        return cls(ok=ok, blocks=[plain(text)])

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks)
