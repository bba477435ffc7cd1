"""Reading and writing files."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, ClassVar

from pydantic import Field

from orchestrator.gate.effects import Effect, Read, Write
from orchestrator.tools.tool import Tool, ToolFailed, Workbench
from runner import files

PAGE = 30_000
FilePath = Annotated[
    str,
    Field(
        min_length=1,
        max_length=4096,
        pattern=r"^[^\x00]*$",
        description="Relative to the workspace, or absolute.",
    ),
]


class ReadFile(Tool, frozen=True):
    """Read a text file, or list a folder."""

    name: ClassVar[str] = "fs.read"
    repeatable: ClassVar[bool] = True

    path: FilePath
    offset: int = Field(
        default=0, ge=0, description="Characters to skip, to read on in a long file."
    )

    def effects(self, bench: Workbench) -> list[Effect]:
        return [Read(files.resolve(bench.workspace, self.path))]

    async def run(self, bench: Workbench, effects: Sequence[Effect]) -> str:
        (effect,) = effects
        assert isinstance(effect, Read)
        try:
            data = await asyncio.to_thread(files.read, effect.path)
        except IsADirectoryError:
            text = "\n".join(await asyncio.to_thread(files.listing, effect.path))
        else:
            if b"\0" in data:
                raise ToolFailed(f"{self.path} is not UTF-8 text.")
            text = data.decode("utf-8-sig", errors="replace")
        end = self.offset + PAGE
        more = f"\n[Cut at {end} of {len(text)} characters. Read on with offset={end}.]"
        return text[self.offset : end] + more * (len(text) > end) or "[Empty.]"


class WriteFile(Tool, frozen=True):
    """Create a text file, or replace all of one. Missing folders are made."""

    name: ClassVar[str] = "fs.write"

    path: FilePath
    content: str

    def effects(self, bench: Workbench) -> list[Effect]:
        return [Write(files.resolve(bench.workspace, self.path), self.content)]

    async def run(self, bench: Workbench, effects: Sequence[Effect]) -> str:
        (effect,) = effects
        assert isinstance(effect, Write)
        data = effect.content.encode()
        await asyncio.to_thread(files.write, effect.path, data)
        return f"Wrote {len(data)} bytes to {self.path}."
