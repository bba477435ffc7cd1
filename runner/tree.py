"""Walks a folder once, for what undo has to keep and what a sandbox has to guard."""

import os
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

DEPENDENCIES = frozenset(
    ".git .gradle .mypy_cache .next .pytest_cache .ruff_cache .tox .venv __pycache__ "  # noqa: SIM905
    "node_modules site-packages".split()
)
"""Folders that are not entered."""

Signature = tuple[int, int, int, int, int]
"""Mode, size, the two times and the inode. While these stay the same, so does the content."""


@dataclass
class Survey:
    entries: dict[str, Signature] = field(default_factory=dict)
    guarded: list[Path] = field(default_factory=list)
    """What `guards` picked out, and the folders that could not be looked into."""
    links: dict[Path, str] = field(default_factory=dict)
    """Where those of them that are links lead."""
    size: int = 0


def signature(status: os.stat_result) -> Signature:
    if stat.S_ISDIR(status.st_mode):
        return status.st_mode, 0, 0, 0, 0
    return status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


def survey(
    top: Path, hidden: Collection[Path], names: Collection[str], guards: Callable[[Path], bool]
) -> Survey:
    """`guards` is asked of each entry that may have one of the `names`, which are in lower case."""
    found, waiting, skipped = Survey(), [str(top)], set(map(str, hidden))
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    name, path = entry.name, entry.path
                    if path in skipped:
                        continue
                    if (name.lower() in names or not name.isascii()) and guards(Path(path)):
                        found.guarded.append(Path(path))
                        if entry.is_symlink():
                            found.links[Path(path)] = os.path.realpath(path)
                    if entry.is_dir(follow_symlinks=False):
                        if name in DEPENDENCIES:
                            continue
                        waiting.append(path)
                    try:  # noqa: SIM105 - this line runs for every file.
                        found.entries[path] = signature(entry.stat(follow_symlinks=False))
                    except FileNotFoundError:
                        pass
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError:
            found.guarded.append(Path(folder))
    found.size = sum(signed[1] + 1024 for signed in found.entries.values())
    return found
