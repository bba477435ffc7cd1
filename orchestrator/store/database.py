"""One connection to the encrypted database, and its transactions."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import apsw

from wire.problem import Problem

Row = tuple[Any, ...]
RETRY_SECONDS = 1


class WrongKey(Exception):
    """The key does not open the file."""


class StoreFailed(Problem):
    """The database cannot be read or written. The transaction changed nothing."""


class Database:
    """Calls block, on purpose: a commit takes well under a millisecond, and code that does not
    await between a read and a write needs no lock."""

    def __init__(self, path: Path, key: bytes) -> None:
        self.path = path
        self.key = key
        self._after_commit: list[Callable[[], object]] = []
        with self._explained():
            self.sqlite = apsw.Connection(str(path))
            if not self.sqlite.pragma("cipher"):
                raise Problem("This SQLite cannot encrypt. Remove apsw; install apsw-sqlite3mc.")
            self.sqlite.set_busy_timeout(5000)
            self.sqlite.execute(f"PRAGMA key=\"x'{key.hex()}'\"").fetchall()
            try:
                self.sqlite.execute("SELECT count(*) FROM sqlite_master").fetchall()
            except apsw.NotADBError:
                self.sqlite.close()
                raise WrongKey from None
        self.rows("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")

    def close(self) -> None:
        self.sqlite.close()

    def rows(self, sql: str, *values: Any) -> list[Row]:
        with self._explained():
            return list(self.sqlite.execute(sql, values))

    def row(self, sql: str, *values: Any) -> Row | None:
        return next(iter(self.rows(sql, *values)), None)

    def value(self, sql: str, *values: Any) -> Any:
        return row[0] if (row := self.row(sql, *values)) else None

    def change(self, sql: str, *values: Any) -> int:
        """Run a statement that writes, and count the rows that it changed."""
        assert self.sqlite.in_transaction, "writes belong in a transaction"
        self.rows(sql, *values)
        return self.sqlite.changes()

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. One inside another is part of it. Never await in here."""
        if self.sqlite.in_transaction:
            yield
            return
        callbacks: list[Callable[[], object]] = []
        self._after_commit = callbacks
        try:
            self.rows("BEGIN IMMEDIATE")
            yield
            self.rows("COMMIT")
        finally:
            if self.sqlite.in_transaction:  # On a full disk SQLite has already rolled back.
                self.sqlite.execute("ROLLBACK")
        for callback in callbacks:
            callback()

    async def insist(self, write: Callable[[], object]) -> None:
        """Record something that has already happened, waiting for as long as the store fails."""
        while True:
            try:
                with self.transaction():
                    write()
                return
            except StoreFailed:
                await asyncio.sleep(RETRY_SECONDS)

    def after_commit(self, callback: Callable[[], object]) -> None:
        """Call this once the open transaction is durable, and never if it fails."""
        if callback not in self._after_commit:
            self._after_commit.append(callback)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (apsw.FullError, apsw.IOError):
            raise StoreFailed(
                f"The disk that holds {self.path} is full or failing. Free some space on it."
            ) from None
        except (apsw.CorruptError, apsw.NotADBError):
            raise StoreFailed(
                f"The store {self.path} is damaged. Move it away and restore a backup."
            ) from None
        except (apsw.ReadOnlyError, apsw.CantOpenError):
            raise StoreFailed(f"{self.path} cannot be written. Check who owns it.") from None
        except apsw.BusyError:
            raise StoreFailed(f"Another program has locked {self.path}. Close it.") from None
