"""What every feature's settings model is built from."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel


class Section(BaseModel, frozen=True, extra="forbid", str_strip_whitespace=True, defer_build=True):
    """A table in sayso.toml. An unknown key is an error."""


def _url(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in schemes or not parts.hostname or parts.port == 0:
            raise ValueError(
                f"it must be a URL that begins with {schemes[0]}:// or {schemes[1]}://"
            )
        if parts.username or parts.password:
            raise ValueError("it must not hold a user name or a password")
        return url.rstrip("/")

    return AfterValidator(check)


HttpUrl = Annotated[str, _url("https", "http")]
SocketUrl = Annotated[str, _url("wss", "ws")]
