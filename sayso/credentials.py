"""Sayso's own tokens and keys, as a command sees them beside a daemon or without one."""

import contextlib
import os
from collections.abc import Mapping

from orchestrator.models import speech
from orchestrator.models.settings import PROVIDERS, choose
from orchestrator.store import keys
from orchestrator.store.log import Log
from orchestrator.store.secrets import Secrets
from orchestrator.store.store import Store
from orchestrator.tools.web import BRAVE_KEY
from sayso import passphrase
from sayso.home import Home
from sayso.settings import TOKENS, Settings
from wire.problem import Problem

_NAMES = (*TOKENS.values(), *(p.key for p in PROVIDERS.values() if p.key), BRAVE_KEY, speech.KEY)


def clean(value: str) -> str:
    """Spaces and quotes around a value are a slip."""
    return value.strip(" \t\r\n\"'\xa0\ufeff\u200b")


def stored(home: Home) -> dict[str, str]:
    if not (home.path / keys.STORE).exists():
        return {}
    with (
        home.keyed(changing=False),
        contextlib.closing(keys.unlock(home.path, passphrase.current)) as db,
    ):
        found = Secrets(db, Log(db)).all() if db.value("PRAGMA user_version") else {}
    return {name: clean(found[name]) for name in _NAMES if name in found}


def in_force(stored: Mapping[str, str]) -> dict[str, str]:
    """The environment wins over the store."""
    values = {name: clean(os.getenv(name, "")) or stored.get(name) for name in _NAMES}
    return {name: value for name, value in values.items() if value}


def own_secrets(store: Store) -> dict[str, str]:
    """Those in force, which from now on the store masks, and keeps from tools."""
    found = in_force({name: clean(value) for name, value in store.secrets.all().items()})
    store.secrets.own |= dict.fromkeys(_NAMES, "") | found
    return found


def needed(settings: Settings, secrets: Mapping[str, str]) -> list[str]:
    """Those of `secrets` that these settings use."""
    names = set(TOKENS.values())
    with contextlib.suppress(Problem):
        names.add(choose(settings.model, secrets).key_name)
    if settings.web.provider(secrets) == "brave":
        names.add(BRAVE_KEY)
    if settings.transcription.base_url:
        names.add(speech.Transcriber(settings.transcription, secrets).key_name)
    return [name for name in secrets if name in names]
