"""Content of any size, in pieces that are each stored once."""

from orchestrator.store.database import Database
from orchestrator.store.log import Log
from runner.files import PIECE
from wire.weight import shed_after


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
        shed_after(len(data))
        return " ".join(names)

    def get(self, content: str) -> bytes:
        query = "SELECT data FROM blobs WHERE digest = ?"
        data = b"".join(self._db.value(query, name) for name in content.split())
        shed_after(len(data))
        return data

    def drop_unused(self) -> bool:
        """Drop a piece's worth of those that nothing refers to. Say whether there were any."""
        query = """SELECT digest, size FROM blob_uses
                   WHERE artifacts = 0 AND tree = 0 AND changes = 0 LIMIT 200"""
        room, unused = PIECE, self._db.rows(query)
        for name, size in unused:
            self._db.change("DELETE FROM blob_uses WHERE digest = ?", name)
            if (room := room - size) <= 0:
                break
        return bool(unused)
