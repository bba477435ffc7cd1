"""Adapters that others have written."""

from typing import Any

from pydantic import Field

from wire.settings import Section


class AdapterSettings(Section, frozen=True):
    command: tuple[str, ...] = Field(min_length=1)
    secret: str | None = None
    """The stored secret that is its token."""
    operator_id: str | int | None = None
    settings: dict[str, Any] = {}
    approves: bool = False
    administers: bool = False
