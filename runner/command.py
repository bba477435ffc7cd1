"""What every sandbox is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

ENVIRONMENT = {
    "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": "/tmp",
    "LANG": "C.UTF-8",
}

# Runs "$1" in bash where there is one. Standard input is a lifeline that only we hold: at its
# end, which comes however we die, every process in the sandbox is killed.
LAUNCHER = """
exec 3<&0 </dev/null 2>&1
(read -r _ <&3; kill -9 -1) >/dev/null 2>&1 &
shell=sh; command -v bash >/dev/null && shell=bash
"$shell" -c "$1" 3<&-
"""


class Unavailable(Exception):
    """The sandbox cannot be used, so nothing ran. The text says why."""


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_mb: int
    processes: int
    output_bytes: int = 30_000
    """How much output is kept."""
    flood_bytes: int = 50 << 20
    """How much output ends the command."""


@dataclass(frozen=True)
class Walls:
    """A command sees the workspace, less the `hidden` files and folders."""

    workspace: Path
    hidden: tuple[Path, ...] = ()

    def masked(self) -> list[Path]:
        """The outermost hidden paths that lie in the workspace."""
        inside = {p for p in self.hidden if self.workspace in p.parents and p.exists()}
        return sorted(path for path in inside if inside.isdisjoint(path.parents))

    def mounted(self) -> list[Path]:
        """The workspace, and each folder between it and a masked one, outermost first.

        A mount point cannot be renamed, so no command can move a folder from under its mask.
        """
        between = {p for mask in self.masked() for p in mask.parents if self.workspace in p.parents}
        return [self.workspace, *sorted(between)]


@dataclass(frozen=True)
class Finished:
    output: str
    exit_code: int | None
    limit: str = ""
    """The limit that ended the command, if one did."""


class Backend(Protocol):
    name: str
    remedy: str
    """How to get it."""

    async def prepare(self) -> None:
        """Make sure that commands can run, or raise `Unavailable`."""

    async def run(self, command: str, walls: Walls) -> Finished:
        """Run a shell command. Nothing of it outlives the call, even a cancelled one."""


class Output:
    """Keeps the start and the end of a stream."""

    def __init__(self, limits: Limits) -> None:
        self._half = limits.output_bytes // 2
        self._flood = limits.flood_bytes
        self._head = self._tail = b""
        self._total = 0

    @property
    def flooded(self) -> bool:
        return self._total > self._flood

    def add(self, data: bytes) -> None:
        self._total += len(data)
        room = self._half - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-self._half :]

    def text(self) -> str:
        cut = self._total - len(self._head) - len(self._tail)
        gap = f"\n[{cut} bytes cut]\n".encode() if cut else b""
        return (self._head + gap + self._tail).decode(errors="replace").replace("\0", "\ufffd")
