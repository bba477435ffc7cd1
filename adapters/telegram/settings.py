"""The `[telegram]` table."""

from pydantic import Field

from wire.settings import HttpUrl, Section


class TelegramSettings(Section, frozen=True):
    operator_id: int | None = Field(default=None, gt=0)
    """Your account's number. Default: by pairing."""
    api_url: HttpUrl = "https://api.telegram.org"
    """The Bot API's address."""
