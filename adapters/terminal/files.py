"""Saves a file that Sayso sends."""

import itertools
import os
import re
from pathlib import Path

_STEM_BYTES, _SUFFIX_CHARACTERS = 160, 16  # A name holds 255 bytes.


def save(folder: Path, name: str, content: bytes) -> Path:
    """Write a new file in `folder`, whatever the name says. It is never a hidden one."""
    base = "".join(c if c.isprintable() else "_" for c in re.split(r"[/\\]", name)[-1])
    wanted = Path(base.lstrip(".- ") or "file")
    stem = wanted.stem.encode()[:_STEM_BYTES].decode(errors="ignore")
    for copy in itertools.count(1):
        path = folder / f"{stem}{f'-{copy}' * (copy > 1)}{wanted.suffix[:_SUFFIX_CHARACTERS]}"
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except FileExistsError:
            continue
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
        except OSError:
            path.unlink()
            raise
        break
    return path
