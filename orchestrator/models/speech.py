"""Turns a voice note into text."""

from wire.settings import HttpUrl, Section


class TranscriptionSettings(Section, frozen=True):
    base_url: HttpUrl | None = None
    model: str = ""
    local: bool = False
