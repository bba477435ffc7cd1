"""The `[discord]` table."""

from pydantic import Field

from wire.settings import HttpUrl, Section, SocketUrl


class DiscordSettings(Section, frozen=True):
    operator_id: int | None = Field(default=None, gt=0)
    api_url: HttpUrl = "https://discord.com/api/v10"
    gateway_url: SocketUrl = "wss://gateway.discord.gg"
