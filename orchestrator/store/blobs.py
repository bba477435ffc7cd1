"""Content of any size, in pieces that are each stored once."""

from collections.abc import Iterable

from orchestrator.store.database import Database
from orchestrator.store.log import Log
from runner.files import PIECE


class Blobs:
    """Content is named by the hashes of its pieces, with spaces between."""

    def __init__(self, db: Database, log: Log) -> None:
        self._db = db
        self._log = log

    def name(self, piece: bytes) -> str:
        return self._log.digest(piece)[:32]

    def keep(self, name: str, piece: bytes) -> None:
        self._db.change("INSERT OR IGNORE INTO blobs VALUES (?, ?)", name, piece)

    def put(self, data: bytes) -> str:
        names = []
        for start in range(0, len(data), PIECE):
            names.append(self.name(piece := data[start : start + PIECE]))
            self.keep(names[-1], piece)
        return " ".join(names)

    def get(self, content: str) -> bytes:
        query = "SELECT data FROM blobs WHERE digest = ?"
        return b"".join(self._db.value(query, name) for name in content.split())

    def keep_only(self, contents: Iterable[str]) -> None:
        wanted = {name for content in contents for name in content.split()}
        for (name,) in self._db.rows("SELECT digest FROM blobs"):
            if name not in wanted:
                self._db.change("DELETE FROM blobs WHERE digest = ?", name)
