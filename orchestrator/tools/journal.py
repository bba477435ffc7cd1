"""Records what each turn changes on disk, with copies of how it was."""

import asyncio
import contextlib
import os
import stat
import time
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import replace
from pathlib import Path

from pydantic import Field

from orchestrator.store.artifacts import MAX_ARTIFACT
from orchestrator.store.database import StoreFailed
from orchestrator.tools import copies, quota
from orchestrator.tools.copies import NOTHING, State
from orchestrator.tools.tool import Job, Workbench
from runner import tree
from wire.settings import Section

_UNSURE: tree.Signature = (0, 0, 0, 0, 0)
_COARSEST_NS = 2_000_000_000  # A file that is newer could change again, and keep its times.
_ARTIFACTS_A_CALL = 20
RECOVERED = "changes.recovered"
"""What that turn is said to have changed includes whatever changed while Sayso was off."""
_RECORD = """
    INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT DO UPDATE SET
    before = iif(after = excluded.before, before, excluded.before),  -- Else someone came between.
    after = excluded.after, untrusted = max(untrusted, excluded.untrusted), at = excluded.at"""
_SEEN = "INSERT INTO tree VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET signature = ?2, state = ?3"
_SHARED = "UPDATE changes SET shared = 1 WHERE path = ? AND turn IN (SELECT turn FROM watches)"


class KeepSettings(Section, frozen=True):
    """The `[keep]` table."""

    workspace_mb: float = Field(default=500, gt=0)
    """The largest workspace that undo copies."""
    undo_days: float = Field(default=7, gt=0)
    """How long a turn can be undone."""
    undo_mb: float = Field(default=1000, gt=0)
    """For undo's copies of what the workspace no longer holds. The oldest turn's go first."""
    history_days: float | None = Field(default=None, gt=0)
    """Older turns are [erased](chat.md#erasing). Default: for ever."""
    artifacts_mb: float = Field(default=1000, gt=0)
    """For all artifacts together."""


class Journal:
    def __init__(self, bench: Workbench, settings: KeepSettings) -> None:
        self._bench, self._settings = bench, settings
        self._store, self._db = bench.store, bench.store.db
        self._limit = settings.workspace_mb * 2**20
        self._index: dict[str, tuple[tree.Signature, str]] | None = None
        self._finishing: set[asyncio.Task[None]] = set()
        self.lock = asyncio.Lock()
        """Held while copies are taken that nothing refers to yet."""
        self.survey = tree.Survey()
        self._fresh_until = 0.0

    async def prepare(self) -> str | None:
        """Bring the copies up to date, or say why a command could not be undone."""
        await self._compare()
        if self.survey.size <= self._limit:
            return None
        return f"The workspace is over {self._settings.workspace_mb:g} MB, too large to undo it."

    async def protected_targets(self) -> tuple[Path, ...]:
        """Where protected paths that are links lead. A slow walk is not repeated at once."""
        async with self.lock:
            survey = self.survey if time.monotonic() < self._fresh_until else await self._walk()
        return tuple(map(Path, survey.links.values()))

    async def recover(self) -> None:
        """Record the changes of commands that a crash cut short."""
        for (call,) in self._db.rows("SELECT call FROM watches"):
            with self._db.transaction():
                scope = replace(self._store.log.record(call).scope, cause=call)
                self._store.log.append(RECOVERED, scope)
            await self._finish(call)

    @contextlib.asynccontextmanager
    async def watching(self, job: Job) -> AsyncIterator[None]:
        """Put what changes meanwhile down to this call. `prepare` has just been called."""
        if self.survey.size <= self._limit:
            with self._db.transaction("watch"):
                row = job.call, job.root, bool(job.untrusted or job.source)
                self._db.change("INSERT OR REPLACE INTO watches VALUES (?, ?, ?)", *row)
        else:
            job.lasting = True
        before = self._protected()
        try:
            yield
        finally:  # This walk goes on while the model reads the result, and even after /stop.
            self._finishing.add(finishing := asyncio.create_task(self._finish(job.call, before)))
            finishing.add_done_callback(self._finishing.discard)

    @contextlib.asynccontextmanager
    async def changing(self, job: Job, path: Path, data: bytes | None) -> AsyncIterator[None]:
        """For a file tool. What is meant is recorded first, so that a crash loses no copy."""
        async with self.lock:
            made = [folder for folder in path.parents if data is not None and not folder.exists()]
            before = (await self.states([path]))[path]
            with self._db.transaction("change"):
                content = self._store.blobs.put(data or b"")
                meant = NOTHING if data is None else str(State(stat.S_IFREG, content))
                self._record(job.root, str(path), before, meant, bool(job.untrusted))
            try:
                yield
            finally:
                now = await self.states([path, *made])
                await self._db.insist(lambda: self._settle(job, path, meant, now, data))

    async def states(self, paths: list[Path]) -> dict[Path, str]:
        """Take copies of these as they are now. The caller holds the lock."""
        found = await asyncio.to_thread(lambda: {str(p): copies.signature_of(p) for p in paths})
        there = {name: signed for name, signed in found.items() if signed}
        small = {name: signed for name, signed in there.items() if signed[1] <= self._limit}
        states = {name: copies.uncopied(signed) for name, signed in there.items()}
        states |= await copies.take(self._store, small)
        return {path: states.get(str(path), NOTHING) for path in paths}

    async def quiet(self) -> None:
        """Wait until the changes of every command that has ended are recorded."""
        await asyncio.gather(*map(asyncio.shield, self._finishing), return_exceptions=True)

    def suspects(self) -> dict[str, str]:
        """The workspace's files that untrusted turns have changed, newest first."""
        query = "SELECT path, after FROM changes WHERE untrusted AND after != '' ORDER BY at DESC"
        found: dict[str, str] = {}
        for name, after in self._db.rows(query):
            path = Path(os.fsdecode(name))
            if (
                path.is_relative_to(self._bench.workspace)
                and State.read(after).kind != stat.S_IFDIR
            ):
                found.setdefault(str(path.relative_to(self._bench.workspace)), after)
        return found

    async def sweep(self, *, thorough: bool = False) -> None:
        """Let go of old changes and artifacts, and of the copies that only they needed.

        After an erasure it is `thorough`: no copy of a file that has gone stays, even in the WAL.
        """
        if thorough and self._db.value("SELECT 1 FROM tree") and await self.prepare():
            with self._db.transaction("sweep"):  # It is too large to bring up to date.
                self._remember(dict.fromkeys(self._load(), (_UNSURE, NOTHING)))
        store, keep = self._store, self._settings
        oldest = time.time() - keep.undo_days * 86_400
        stale = "DELETE FROM uploads WHERE rowid = (SELECT rowid FROM uploads WHERE at < ?)"
        await self._repeat(lambda: bool(self._db.change(stale, time.time() - 86_400)))
        await self._repeat(lambda: quota.expire(self._db, oldest))
        await self._repeat(lambda: quota.trim(self._db, keep.undo_mb * 2**20))
        await self._repeat(lambda: store.memories.sweep(oldest))
        await self._repeat(lambda: store.artifacts.trim(keep.artifacts_mb * 2**20))
        await self._repeat(store.blobs.drop_unused)
        if thorough:
            with contextlib.suppress(StoreFailed):  # A backup is reading.
                self._db.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    async def _repeat(self, step: Callable[[], bool]) -> None:
        """Until it finds nothing to do. Turns get as much of the time as it takes itself."""
        while True:
            async with self.lock:
                began = time.monotonic()
                with self._db.transaction("sweep"):
                    if not step():
                        return
            await asyncio.sleep(time.monotonic() - began)

    def _settle(
        self, job: Job, path: Path, meant: str, now: Mapping[Path, str], data: bytes | None
    ) -> None:
        for place, state in now.items():
            before = meant if place == path else NOTHING
            self._record(job.root, str(place), before, state, bool(job.untrusted))
            if self._index is not None and place.is_relative_to(self._bench.workspace):
                self._remember({str(place): (_UNSURE, state)})
        if (
            data is not None
            and (written := State.read(now[path])).content == State.read(meant).content
        ):
            self._publish(str(path), written, len(data), job.root, job.call, bool(job.untrusted))

    async def _finish(self, call: int, before: set[tuple[Path, str]] | None = None) -> None:
        await self._compare()
        planted = () if before is None else self._protected() - before

        def close() -> None:
            self._db.change("DELETE FROM watches WHERE call = ?", call)
            for name in sorted({path.name for path, _ in planted}):
                scope = replace(self._store.log.record(call).scope, cause=call)
                self._store.log.append("path.planted", scope, name=name)

        await self._db.insist(close)

    def _protected(self) -> set[tuple[Path, str]]:
        covered = filter(self._bench.protection.covers, self.survey.guarded)
        return {(path, self.survey.links.get(path, "")) for path in covered}

    async def _walk(self) -> tree.Survey:
        bench, began = self._bench, time.monotonic()
        self.survey = await asyncio.to_thread(bench.protection.survey, bench.workspace, bench.own())
        took = time.monotonic() - began
        self._fresh_until = began + 10 * took if took > 0.1 else 0
        return self.survey

    async def _compare(self) -> None:
        """Walk the workspace, and copy what has changed since the last walk."""
        async with self.lock:
            settled, survey = time.time_ns() - _COARSEST_NS, await self._walk()
            watches, fits = self._db.rows("SELECT * FROM watches"), survey.size <= self._limit
            if not (fits or watches):
                return
            index = self._load()
            stale = {n: s for n, s in survey.entries.items() if n not in index or index[n][0] != s}
            states = {name: copies.uncopied(signed) for name, signed in stale.items()}
            states |= await copies.take(self._store, stale) if fits else {}
            states |= dict.fromkeys(index.keys() - survey.entries.keys(), NOTHING)
            if not states:
                return
            with self._db.transaction("changes"):
                for call, turn, untrusted in watches:
                    self._attribute(states, call, turn, untrusted)
                if len({turn for _, turn, _ in watches}) > 1:
                    for name, state in states.items():
                        if name not in index or index[name][1] != state:
                            self._db.change(_SHARED, os.fsencode(name))
                sure = {n: s for n, s in stale.items() if fits and s[3] < settled}
                self._remember({n: (sure.get(n, _UNSURE), state) for n, state in states.items()})

    def _attribute(self, states: Mapping[str, str], call: int, turn: int, untrusted: bool) -> None:
        index, published = self._load(), 0
        for name, after in states.items():
            before = index[name][1] if name in index else NOTHING
            signed = self.survey.entries.get(name)
            if before == after or (signed and before == copies.uncopied(signed)):
                continue
            self._record(turn, name, before, after, untrusted)
            if signed and published < _ARTIFACTS_A_CALL:
                published += self._publish(
                    name, State.read(after), signed[1], turn, call, untrusted
                )

    def _record(self, turn: int, name: str, before: str, after: str, untrusted: bool) -> None:
        self._db.change(_RECORD, turn, os.fsencode(name), before, after, untrusted, time.time())

    def _publish(
        self, name: str, state: State, size: int, turn: int, call: int, untrusted: bool
    ) -> bool:
        if wanted := state.kind == stat.S_IFREG and state.copied and size <= MAX_ARTIFACT:
            source = "an untrusted turn" * untrusted
            self._store.artifacts.add(name, state.content, size, turn, call, source)
        return wanted

    def _load(self) -> dict[str, tuple[tree.Signature, str]]:
        if self._index is None:
            self._index = {}
            for name, signed, state in self._db.rows("SELECT * FROM tree"):
                mode, size, modified, changed, inode = map(int, signed.split())
                self._index[os.fsdecode(name)] = (mode, size, modified, changed, inode), state
        return self._index

    def _remember(self, entries: Mapping[str, tuple[tree.Signature, str]]) -> None:
        index = self._load()
        for name, (signed, state) in entries.items():
            if state == NOTHING:
                self._db.change("DELETE FROM tree WHERE path = ?", os.fsencode(name))
            elif index.get(name) != (signed, state):
                row = os.fsencode(name), " ".join(map(str, signed)), state
                self._db.change(_SEEN, *row)

        def apply() -> None:
            index.update(entries)
            for name in [name for name, (_, state) in entries.items() if state == NOTHING]:
                del index[name]

        self._db.after_commit(apply)
