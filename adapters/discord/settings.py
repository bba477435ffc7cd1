"""The `[discord]` table."""

from pydantic import Field

from wire.settings import HttpUrl, Section, SocketUrl


class DiscordSettings(Section, frozen=True):
    operator_id: int | None = Field(default=None, gt=0)
    """Your account's number. Default: by pairing."""
    api_url: HttpUrl = "https://discord.com/api/v10"
    """The REST API's address."""
    gateway_url: SocketUrl = "wss://gateway.discord.gg"
    """The gateway's address."""
