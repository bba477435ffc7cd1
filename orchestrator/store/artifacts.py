"""Large outputs and generated files, each tied to the call that made it."""

from dataclasses import dataclass

from orchestrator.store.database import Database
from wire.codec import well_formed

MAX_ARTIFACT = 20 << 20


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
    def __init__(self, db: Database) -> None:
        self._db = db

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

    def trim(self, quota: int) -> list[str]:
        """Drop the oldest that do not fit, and return the content of the rest."""
        self._db.change(
            """DELETE FROM artifacts WHERE id IN (SELECT id FROM (
                   SELECT id, sum(size) OVER (ORDER BY id DESC) AS total FROM artifacts
               ) WHERE total > ?)""",
            quota,
        )
        return [content for (content,) in self._db.rows("SELECT content FROM artifacts")]
