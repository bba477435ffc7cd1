"""Reads and writes files by paths that hold no links, so what was checked is what is opened."""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Iterator
from pathlib import Path

MAX_FILE = 10 << 20
# Passing through a folder needs no right to list it, where the system allows that.
_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


def resolve(workspace: Path, path: str) -> Path:
    """The place that `path` leads to, with every link followed."""
    return Path(os.path.realpath(workspace / os.path.expanduser(path)))


def read(path: Path) -> bytes:
    with _parent(path) as folder:
        file = os.open(path.name or ".", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        _require_regular(os.fstat(file))
        with open(file, "rb", closefd=False) as reader:
            data = reader.read(MAX_FILE + 1)
    finally:
        os.close(file)
    if len(data) > MAX_FILE:
        raise OSError(errno.EFBIG, f"It is larger than {MAX_FILE >> 20} MiB")
    return data


def listing(path: Path) -> list[str]:
    """A folder's names, with a slash after each folder."""
    with _parent(path) as parent, _opened(path.name or ".", parent) as folder:
        entries = os.scandir(folder)
        return sorted(e.name + "/" * e.is_dir(follow_symlinks=False) for e in entries)


def write(path: Path, data: bytes) -> None:
    """Create or replace a file, and any missing folders. It is whole or untouched."""
    with _parent(path, create=True) as parent, _opened(".", parent) as folder:
        try:
            old = os.stat(path.name, dir_fd=folder, follow_symlinks=False)
            _require_regular(old)
            mode = stat.S_IMODE(old.st_mode) & 0o777
        except FileNotFoundError:
            mode = None
        draft = f".sayso-{secrets.token_hex(6)}"
        file = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
        try:
            with open(file, "wb") as writer:
                if mode is not None:
                    os.fchmod(file, mode)
                writer.write(data)
                writer.flush()
                os.fsync(file)
            os.replace(draft, path.name, src_dir_fd=folder, dst_dir_fd=folder)
        except BaseException:
            os.unlink(draft, dir_fd=folder)
            raise
        os.fsync(folder)


def _require_regular(status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, "It is a folder")
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "It is not an ordinary file")


@contextlib.contextmanager
def _opened(name: str, parent: int) -> Iterator[int]:
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)


@contextlib.contextmanager
def _parent(path: Path, *, create: bool = False) -> Iterator[int]:
    """Walk down to the path's folder, failing at any link that has appeared on the way."""
    folder = os.open("/", _FOLDER)
    try:
        for name in path.parts[1:-1]:
            try:
                inner = os.open(name, _FOLDER, dir_fd=folder)
            except FileNotFoundError:
                if not create:
                    raise
                os.mkdir(name, dir_fd=folder)
                inner = os.open(name, _FOLDER, dir_fd=folder)
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)
