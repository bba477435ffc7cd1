"""Takes copies of files into the store. A copy is named by a state: a mode, and content."""

import asyncio
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from orchestrator.store.store import Store
from runner import files
from runner.tree import Signature, signature

NOTHING = ""
_BATCH_BYTES = 4 << 20


class State(NamedTuple):
    mode: int
    content: str
    """The names of its pieces, or `@` and a signature where no copy could be taken."""

    @classmethod
    def read(cls, state: str) -> "State":
        mode, _, content = state.partition(":")
        return cls(int(mode or "0", 8), content)

    def __str__(self) -> str:
        return f"{self.mode:o}:{self.content}"

    @property
    def kind(self) -> int:
        return stat.S_IFMT(self.mode)

    @property
    def copied(self) -> bool:
        return not self.content.startswith("@")


def uncopied(signed: Signature) -> str:
    return str(State(signed[0], "" if stat.S_ISDIR(signed[0]) else f"@{signed[1:]}"))


def signature_of(path: Path) -> Signature | None:
    try:
        return signature(files.status(path))
    except OSError:
        return None


async def take(store: Store, entries: Mapping[str, Signature]) -> dict[str, str]:
    """Copy each path, and return its state. Reading is in a thread, a little at a time."""
    states: dict[str, str] = {}

    def pieces() -> Iterator[tuple[str, bytes]]:
        for name, signed in entries.items():
            names = []
            try:
                for piece in _content(Path(name), signed[0]):
                    names.append(store.blobs.name(piece))
                    yield names[-1], piece
                states[name] = str(State(signed[0], " ".join(names)))
            except OSError:
                states[name] = uncopied(signed)

    def batch() -> list[tuple[str, bytes]]:
        taken, size = [], 0
        while size < _BATCH_BYTES and (item := next(source, None)):
            taken.append(item)
            size += len(item[1]) + 4096
        return taken

    source = pieces()
    while len(states) < len(entries):
        if taken := await asyncio.to_thread(batch):
            with store.db.transaction("copies"):
                for item in taken:
                    store.blobs.keep(*item)
    return states


def _content(path: Path, mode: int) -> Iterator[bytes]:
    if stat.S_ISLNK(mode):
        yield files.link_target(path)
    elif not stat.S_ISDIR(mode):
        yield from files.pieces(path)
