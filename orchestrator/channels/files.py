"""Files cross the bus in chunks, and rest only in the store."""

import base64
import time
from dataclasses import dataclass

from orchestrator.store.log import Scope
from orchestrator.store.store import Store
from orchestrator.turns.attachments import RECEIVED
from runner.files import PIECE
from wire.codec import Malformed, encode
from wire.inbound import CHUNK, Ack, Attachment, FileChunk, FileWanted
from wire.weight import shed_after

_STAGED = 1000
"""The most chunks that one channel may have waiting for their messages."""


@dataclass(frozen=True)
class Files:
    store: Store

    def stage(self, channel: str, chunk: FileChunk) -> Ack:
        try:
            data = base64.b64decode(chunk.data, validate=True)
        except ValueError:
            raise Malformed("its data is not base64") from None
        with (db := self.store.db).transaction("upload"):
            if db.value("SELECT count(*) FROM uploads WHERE channel = ?", channel) >= _STAGED:
                return Ack(outcome="refused", notice="Too many files are waiting.")
            row = channel, chunk.upload, chunk.offset, data, time.time()
            db.change("INSERT OR REPLACE INTO uploads VALUES (?, ?, ?, ?, ?)", *row)
        return Ack()

    def claim(self, channel: str, attachment: Attachment, scope: Scope) -> None:
        """Its message has come, and is the scope's cause."""
        db, upload, number = self.store.db, (channel, attachment.upload), None
        where = "FROM uploads WHERE channel = ? AND upload = ?"
        chunks = db.rows(f"SELECT offset, length(data) {where} ORDER BY offset", *upload)
        size = sum(length for _, length in chunks)
        name = self.store.secrets.redact(attachment.name)[:500]
        if (
            chunks
            and not attachment.problem
            and [offset for offset, _ in chunks] == list(range(0, size, CHUNK))
            and all(length == CHUNK for _, length in chunks[:-1])
        ):
            query = f"SELECT data {where} AND offset / {PIECE} = ? ORDER BY offset"
            pieces = (
                b"".join(data for (data,) in db.rows(query, *upload, piece))
                for piece in range(chunks[-1][0] // PIECE + 1)
            )
            number = self.store.artifacts.add(
                f"attached {name}",
                " ".join(map(self.store.blobs.put, pieces)),
                *(size, scope.turn or 0, scope.cause or 0, ""),
            )
        shed_after(size)
        problem = attachment.problem or "It is empty, or did not arrive whole." * (number is None)
        content = encode(Attachment(kind=attachment.kind, name=name, problem=problem)).decode()
        self.store.log.append(RECEIVED, scope, content, artifact=number, size=size)

    def drop(self, channel: str, attachment: Attachment) -> None:
        change = "DELETE FROM uploads WHERE channel = ? AND upload = ?"
        self.store.db.change(change, channel, attachment.upload)

    def serve(self, channel: str, wanted: FileWanted) -> Ack:
        sending = wanted.file.isdecimal() and self.store.outbox.sends(channel, wanted.file)
        if artifact := sending and self.store.artifacts.get(int(wanted.file)):
            return Ack(data=self.store.artifacts.chunk(artifact, wanted.offset))
        return Ack(outcome="refused", notice="That file is no longer stored.")
