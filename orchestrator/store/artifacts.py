"""Large outputs, generated files and attachments, each tied to the event that made it."""

import base64
from dataclasses import dataclass

from orchestrator.store.blobs import Blobs
from orchestrator.store.database import Database
from runner.files import PIECE
from wire.codec import well_formed
from wire.inbound import CHUNK

MAX_ARTIFACT = 20 << 20
EXPORT = "export"
"""The name of every export. Any erasure drops them all."""


@dataclass(frozen=True)
class Artifact:
    id: int
    name: str
    version: int
    size: int
    turn: int
    call: int
    source: str
    """Where any outside text in it came from."""
    content: str


class Artifacts:
    def __init__(self, db: Database, blobs: Blobs) -> None:
        self._db = db
        self._blobs = blobs

    def keep(self, name: str, data: bytes, turn: int | None, call: int, source: str = "") -> int:
        return self.add(name, self._blobs.put(data), len(data), turn or 0, call, source)

    def export(self, text: str, event: int | None = None) -> Artifact:
        artifact = self.get(self.keep(EXPORT, text.encode(), None, event or 0))
        assert artifact
        return artifact

    def drop_exports(self) -> None:
        self._db.change("DELETE FROM artifacts WHERE name = ?", EXPORT)

    def read(self, number: int | None) -> bytes | None:
        artifact = self.get(number or 0)
        return self._blobs.get(artifact.content) if artifact else None

    def chunk(self, artifact: Artifact, offset: int) -> str:
        """As much from there on as crosses the bus at once, in base64."""
        piece, start = divmod(offset, PIECE)
        data = self._blobs.get(" ".join(artifact.content.split()[piece : piece + 1]))
        return base64.b64encode(data[start : start + CHUNK]).decode()

    def add(self, name: str, content: str, size: int, turn: int, call: int, source: str) -> int:
        """Store the next version of whatever has that name."""
        number: int = self._db.value(
            """INSERT INTO artifacts SELECT NULL, ?1, coalesce(max(version), 0) + 1, ?, ?, ?, ?, ?
               FROM artifacts WHERE name = ?1 RETURNING id""",
            *(well_formed(name), size, turn, call, source, content),
        )
        return number

    def get(self, number: int) -> Artifact | None:
        row = self._db.row("SELECT * FROM artifacts WHERE id = ?", number)
        return Artifact(*row) if row else None

    def latest(self, count: int) -> list[Artifact]:
        rows = self._db.rows("SELECT * FROM artifacts ORDER BY id DESC LIMIT ?", count)
        return [Artifact(*row) for row in reversed(rows)]

    def versions(self, name: str, count: int) -> list[Artifact]:
        query = "SELECT * FROM artifacts WHERE name = ? ORDER BY version DESC LIMIT ?"
        return [Artifact(*row) for row in self._db.rows(query, well_formed(name), count)]

    def of_turn(self, turn: int) -> list[Artifact]:
        return [
            Artifact(*row) for row in self._db.rows("SELECT * FROM artifacts WHERE turn = ?", turn)
        ]

    def trim(self, quota: int) -> list[str]:
        """Drop the oldest that do not fit, and return the content of the rest."""
        self._db.change(
            """DELETE FROM artifacts WHERE id IN (SELECT id FROM (
                   SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM artifacts
               ) WHERE total > ?)""",
            quota,
        )
        return [content for (content,) in self._db.rows("SELECT content FROM artifacts")]
