"""Keeps an output that is too long for the model, which can then read on in it."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from orchestrator.gate.effects import Effect
from orchestrator.store.artifacts import MAX_ARTIFACT
from orchestrator.tools.tool import PAGE, Job, Tool, ToolFailed, page

_HEAD, _TAIL = 6000, 2000
_OUTPUT = "output of "


def excerpt(job: Job, tool: str, text: str) -> str:
    """What the model is given of a result. Call this in a transaction."""
    if len(text) <= PAGE + 200:
        return text
    store, data = job.bench.store, text.encode()[:MAX_ARTIFACT]
    content, turn = store.blobs.put(data), job.scope.turn or 0
    number = store.artifacts.add(_OUTPUT + tool, content, len(data), turn, job.call, job.source)
    gap = (
        f"[Cut here. All {len(text):,} characters are in artifact {number}: "
        f"artifact_read(id={number}, offset={_HEAD}) reads on.]"
    )
    return "\n".join([text[:_HEAD], gap, text[-_TAIL:]])


class ReadArtifact(Tool, frozen=True):
    """Read on in a result that was cut."""

    name: ClassVar = "artifact.read"
    kind: ClassVar = None
    repeatable: ClassVar = True
    implied: ClassVar = True

    id: int = Field(ge=0, lt=2**63)
    offset: int = Field(default=0, ge=0)

    async def effects(self, job: Job) -> list[Effect]:
        return []

    async def run(self, job: Job, effects: Sequence[Effect]) -> str:
        store = job.bench.store
        artifact = store.artifacts.get(self.id)
        made = (
            artifact and artifact.name.startswith(_OUTPUT) and store.log.record(artifact.call).scope
        )
        if not (artifact and made and made.conversation == job.scope.conversation):
            raise ToolFailed(f"This conversation has no artifact {self.id}.")
        job.source = artifact.source
        return page(store.blobs.get(artifact.content).decode(errors="replace"), self.offset)
