"""What an import would do: the dry run prints it, and a yes carries it out."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sayso import consulting
from sayso.home import Home
from sayso.importing.found import Found
from wire.codec import Event
from wire.control import Report
from wire.problem import Problem


@dataclass
class Plan:
    home: Home
    peer: str
    found: Found
    secrets: set[str] = field(repr=False)
    """Values to keep off the screen, and out of the profile and the memories."""
    lines: list[str] = field(default_factory=list)
    steps: list[Callable[[], object]] = field(default_factory=list)

    def ask(self, request: Event) -> Report:
        if not (report := consulting.ask(self.home, request, create=True, patience=120)).ok:
            raise Problem(report.text)
        return report


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or f'{one}s'}"
