"""Reads sayso.toml, and says exactly what is wrong with it."""

import codecs
import contextlib
import difflib
import re
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from adapters.discord.settings import DiscordSettings
from adapters.telegram.settings import TelegramSettings
from adapters.web.settings import ConsoleSettings
from orchestrator.gate.places import PROTECTED
from orchestrator.gate.roles import RoleSettings
from orchestrator.memory.recall import MemorySettings
from orchestrator.missions.triggers import Trigger, WebhookSettings
from orchestrator.models.embedding import EmbeddingSettings
from orchestrator.models.settings import MainModelSettings, ModelSettings
from orchestrator.models.speech import TranscriptionSettings
from orchestrator.models.spending import SpendingSettings
from orchestrator.tools.actions import ActionSettings
from orchestrator.tools.journal import KeepSettings
from orchestrator.tools.servers import ServerSettings
from orchestrator.tools.shell import SandboxSettings
from orchestrator.tools.web import WebSettings
from orchestrator.turns.bounds import TurnLimits
from sayso.adapters import AdapterSettings
from wire.problem import Problem
from wire.settings import BusSettings, Misset, Name, Place, Section
from wire.subjects import CORE, LOCAL

TOKENS = {"telegram": "TELEGRAM_BOT_TOKEN", "discord": "DISCORD_BOT_TOKEN"}


class Settings(Section, frozen=True):
    workspace: Place = "workspace"
    timezone: str | None = None
    protected_paths: tuple[Annotated[str, Field(pattern=r"^[^/~]*[^/.~]")], ...] = PROTECTED
    model: MainModelSettings = MainModelSettings()
    models: dict[Name, ModelSettings] = {}
    spending: SpendingSettings = SpendingSettings()
    memory: MemorySettings = MemorySettings()
    embedding: EmbeddingSettings = EmbeddingSettings()
    telegram: TelegramSettings = TelegramSettings()
    discord: DiscordSettings = DiscordSettings()
    console: ConsoleSettings = ConsoleSettings()
    sandbox: SandboxSettings = SandboxSettings()
    roles: dict[Name, RoleSettings] = {}
    web: WebSettings = WebSettings()
    actions: dict[Name, ActionSettings] = {}
    mcp: dict[Name, ServerSettings] = {}
    transcription: TranscriptionSettings = TranscriptionSettings()
    adapters: dict[Name, AdapterSettings] = {}
    triggers: dict[Name, Trigger] = {}
    webhooks: WebhookSettings = WebhookSettings()
    keep: KeepSettings = KeepSettings()
    limits: TurnLimits = TurnLimits()
    bus: BusSettings = BusSettings()

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("it must be a time zone's name, such as Europe/Madrid") from None
        return name

    @field_validator("bus")
    @classmethod
    def _known_adapters(cls, bus: BusSettings, info: ValidationInfo) -> BusSettings:
        for name in bus.remote:
            if name not in (*TOKENS, *info.data.get("adapters", bus.remote)):
                raise ValueError(f"remote names {name}, and there is no [adapters.{name}]")
        return bus

    @property
    def logins(self) -> list[str]:
        """Everyone who may need a login on the bus."""
        return [CORE, *LOCAL, *TOKENS, *self.adapters]

    @property
    def zone(self) -> ZoneInfo | None:
        return ZoneInfo(self.timezone) if self.timezone else None


def read_text(path: Path) -> str | None:
    """A file that a person has saved, from any editor. None if there is none."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-16" if wide else "utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Problem(f"{path}, line {line}: this is not UTF-8. Save the file as UTF-8.") from None


def load(path: Path) -> Settings:
    try:
        return Settings.model_validate(tomllib.loads(read_text(path) or ""))
    except tomllib.TOMLDecodeError as error:
        hint = 'Text goes in straight quotes, as in name = "value".'
        raise Problem(f"{path} is not valid TOML: {error}. {hint}") from None
    except ValidationError as error:
        faults = (f"{_place(path, e['loc'])}: {_explain(e)}" for e in error.errors())
        raise Problem("\n".join(faults)) from None


def check(table: dict[str, Any]) -> Settings:
    """For settings that are not in a file yet."""
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        raise Problem("\n".join(map(_explain, error.errors()))) from None


@contextlib.contextmanager
def located(path: Path) -> Iterator[None]:
    try:
        yield
    except Misset as fault:
        raise Problem(f"{_place(path, fault.key)}: {fault}") from None


def _place(path: Path, key: Sequence[str | int]) -> str:
    """The line at which the file first has the key, found by reading ever more of it."""
    lines, start = (read_text(path) or "").split("\n")[:2000], 1
    steps = [step for step in key if isinstance(step, str) and step != "[key]"]
    for end in range(1, len(lines) + 1):
        with contextlib.suppress(tomllib.TOMLDecodeError):
            table: Any = tomllib.loads("\n".join(lines[:end]))
            for step in steps:
                table = table.get(step) if isinstance(table, dict) else None
            if table is not None:
                return f"{path}, line {start}"
            start = end + 1
    return _place(path, steps[:-1]) if len(steps) > 1 else str(path)


def _explain(error: ErrorDetails) -> str:
    """Never quotes the value, which may be a secret in the wrong place."""
    *tables, key = (step for step in error["loc"] if isinstance(step, str))
    name = ".".join([*tables, key])
    if key == "[key]":
        return f"{'.'.join(tables)}: a name has only small letters, digits, - and _."
    if error["type"] != "extra_forbidden":
        fault = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        fault = re.sub(r"a valid dictionary.*", f"a table, under [{name}]", fault)
        return f"{name} is wrong: {fault.replace('a valid tuple', 'a list in [brackets]')}."
    if re.search(r"(token|key|secret|password)$", key, re.IGNORECASE):
        return (
            f"{name}: secrets do not go in this file. Use `sayso secret set`, or the environment."
        )
    section: Any = Settings
    for table in tables:
        named = get_origin(section) is dict
        section = get_args(section)[1] if named else section.model_fields[table].annotation
    if tables and key in Settings.model_fields:
        return f"{name} is not a setting. Move {key} above the first [table]."
    if close := difflib.get_close_matches(key, section.model_fields, n=1):
        return f"{name} is not a setting. Did you mean {close[0]}?"
    return f"{name} is not a setting. These are: {', '.join(section.model_fields)}."
