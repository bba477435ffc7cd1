"""Keeps an output that is too long for the model, which can then read on in it."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from orchestrator.gate.effects import Effect
from orchestrator.store.artifacts import MAX_ARTIFACT
from orchestrator.store.store import Store
from orchestrator.tools.tool import PAGE, Job, Tool, ToolFailed, page

_HEAD, _TAIL = 6000, 2000
_OUTPUT = "output of "


def keep_output(
    store: Store, tool: str, text: str, turn: int | None, event: int, source: str
) -> int:
    return store.artifacts.keep(_OUTPUT + tool, text.encode()[:MAX_ARTIFACT], turn, event, source)


def excerpt(job: Job, tool: str, text: str) -> str:
    """What the model is given of a result. Call this in a transaction."""
    if len(text) <= PAGE + 200:
        return text
    number = keep_output(job.bench.store, tool, text, job.scope.turn, job.call, job.source)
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
        # A branch holds turns of its stem.
        ours = """SELECT 1 FROM events JOIN entries ON event = id
                  WHERE turn = ? AND entries.conversation = ?"""
        output = artifact and artifact.name.startswith(_OUTPUT)
        if not (
            artifact and output and store.db.value(ours, artifact.turn, job.scope.conversation)
        ):
            raise ToolFailed(f"This conversation has no artifact {self.id}.")
        job.source = artifact.source
        return page(store.blobs.get(artifact.content).decode(errors="replace"), self.offset)
