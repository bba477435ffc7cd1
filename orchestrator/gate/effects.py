"""What a call would do. Policy and cards see nothing else of a tool."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Read:
    path: Path


@dataclass(frozen=True)
class Write:
    path: Path
    content: str


@dataclass(frozen=True)
class Run:
    command: str
    folder: Path
    network: bool


Effect = Read | Write | Run


@dataclass(frozen=True)
class Proposal:
    """A call's effects, and what they would overwrite."""

    tool: str
    effects: Sequence[Effect]
    overwritten: dict[Path, bytes]

    @property
    def binding(self) -> str:
        """What an approval is for. If this changes, the operator is asked again."""
        before = [(path, hashlib.sha256(data).digest()) for path, data in self.overwritten.items()]
        return hashlib.sha256(ascii((self.tool, list(self.effects), before)).encode()).hexdigest()
