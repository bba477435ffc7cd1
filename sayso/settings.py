"""Reads sayso.toml, and says exactly what is wrong with it."""

import codecs
import difflib
import re
import tomllib
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import Field, ValidationError, field_validator
from pydantic_core import ErrorDetails

from adapters.discord.settings import DiscordSettings
from adapters.telegram.settings import TelegramSettings
from orchestrator.gate.policy import RoleSettings
from orchestrator.models.settings import ModelSettings
from orchestrator.tools.shell import SandboxSettings
from orchestrator.turns.bounds import TurnLimits
from wire.problem import Problem
from wire.settings import Place, Section


class Roles(Section, frozen=True):
    default: RoleSettings = RoleSettings()


class BusSettings(Section, frozen=True):
    prefix: str = Field(default="sayso", pattern=r"^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$")


class Settings(Section, frozen=True):
    workspace: Place = "workspace"
    timezone: str | None = None
    model: ModelSettings = ModelSettings()
    telegram: TelegramSettings = TelegramSettings()
    discord: DiscordSettings = DiscordSettings()
    sandbox: SandboxSettings = SandboxSettings()
    roles: Roles = Roles()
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
        raise Problem("\n".join(f"{path}: {_explain(e)}" for e in error.errors())) from None


def _explain(error: ErrorDetails) -> str:
    """Never quotes the value, which may be a secret in the wrong place."""
    *tables, key = (step for step in error["loc"] if isinstance(step, str))
    name = ".".join([*tables, key])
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
        section = section.model_fields[table].annotation
    if tables and key in Settings.model_fields:
        return f"{name} is not a setting. Move {key} above the first [table]."
    if close := difflib.get_close_matches(key, section.model_fields, n=1):
        return f"{name} is not a setting. Did you mean {close[0]}?"
    return f"{name} is not a setting. These are: {', '.join(section.model_fields)}."
