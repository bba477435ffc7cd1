"""The `[console]` table."""

from pydantic import Field

from wire.settings import Section

METRICS_TOKEN = "METRICS_TOKEN"


class ConsoleSettings(Section, frozen=True):
    port: int = Field(default=0, ge=0, le=65535)
    idle_minutes: float = Field(default=60, gt=0)
