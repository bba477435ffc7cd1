"""What an import would do: the dry run prints it, and a yes carries it out."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.store import keys
from sayso import passphrase
from sayso.home import Home
from sayso.importing.found import Found


@dataclass
class Plan:
    home: Home
    peer: str
    found: Found
    secrets: set[str] = field(repr=False)
    """Values to keep off the screen, and out of the profile and the memories."""
    lines: list[str] = field(default_factory=list)
    steps: list[Callable[[], object]] = field(default_factory=list)

    def stored(self, table: str, column: str) -> set[str]:
        """Names that are taken. A control request would write to the home, even in a dry run."""
        if not (self.home.path / keys.STORE).exists():
            return set()
        with (
            self.home.keyed(changing=False),
            contextlib.closing(keys.unlock(self.home.path, passphrase.current)) as db,
        ):
            if not db.value("SELECT 1 FROM sqlite_schema WHERE name = ?", table):
                return set()
            return {name for (name,) in db.rows(f"SELECT {column} FROM {table}")}


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"
