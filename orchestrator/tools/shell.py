"""Running a command."""

from collections.abc import Sequence
from typing import ClassVar, Literal

from pydantic import Field

from orchestrator.gate.effects import Effect, Run
from orchestrator.tools.tool import Tool, ToolFailed, Workbench
from runner.bubblewrap import Bubblewrap
from runner.command import Backend, Limits, Unavailable, Walls
from runner.docker import Docker
from runner.sandbox import Sandbox
from wire.settings import Section


class SandboxSettings(Section, frozen=True):
    backend: Literal["auto", "docker", "bubblewrap"] = "auto"
    image: str = Field(default="python:3.13", min_length=1)
    pull: bool = True
    seconds: float = Field(default=300, gt=0)
    memory_mb: int = Field(default=2048, ge=32)
    processes: int = Field(default=256, ge=16)

    def build(self, owner: str) -> Sandbox:
        limits = Limits(self.seconds, self.memory_mb, self.processes)
        docker = Docker(limits, self.image, owner, pull=self.pull)
        both: list[Backend] = [docker, Bubblewrap(limits)]
        return Sandbox([backend for backend in both if self.backend in ("auto", backend.name)])


class RunCommand(Tool, frozen=True):
    """Run a shell command in a sandbox that sees only the workspace, and starts there.
    Files in the workspace last; other files and all processes end with the call."""

    name: ClassVar[str] = "shell.exec"

    # At four bytes a character, this is the longest argument that Linux passes to a program.
    command: str = Field(max_length=32_000, pattern=r"^\s*[^\s\x00][^\x00]*$")
    network: bool = Field(default=False, description="Not available: leave it false.")

    def effects(self, bench: Workbench) -> list[Effect]:
        return [Run(self.command, bench.workspace, self.network)]

    async def run(self, bench: Workbench, effects: Sequence[Effect]) -> str:
        try:
            finished = await bench.sandbox.run(self.command, Walls(bench.workspace, bench.own()))
        except Unavailable as reason:
            raise ToolFailed(f"The command did not run. {reason}") from None
        output = finished.output.rstrip()
        if finished.limit:
            raise ToolFailed(f"{output}\n[Ended at the sandbox's limit on {finished.limit}.]")
        if finished.exit_code:
            raise ToolFailed(f"{output}\n[Exit code {finished.exit_code}.]")
        return output or "[No output.]"
