"""Watched folders. The system only says when to look: what changed comes from a stored cursor."""

import asyncio
import contextlib
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator.gate.cards import difference, line
from orchestrator.gate.roles import Role
from orchestrator.missions.jobs import Jobs, StoredJob
from orchestrator.missions.runs import Happening
from orchestrator.missions.watchers import Reading
from orchestrator.tools.copies import State
from orchestrator.tools.journal import RECOVERED, Journal
from orchestrator.tools.tool import ToolFailed, Workbench
from runner import files, text, tree
from wire.codec import well_formed

_LARGEST, _MOST, _SHOWN, _QUIET_MS = 200_000, 50_000, 50, 1000
_SCRATCH = re.compile(r"(^|/)([.#~]|4913$)|(~|\.(sw[a-p]|te?mp|bak|part|crdownload)|___jb_\w+)$")
"""Hidden files, and those that editors and browsers make on the way."""


class _Seen(NamedTuple):
    signature: str
    digest: str
    text: str | None


_ABSENT = _Seen("", "", "")


@dataclass(frozen=True)
class Folders:
    bench: Workbench
    jobs: Jobs

    async def listen(self) -> None:
        changed, watching, task = self.jobs.listen(), dict[int, Path](), None
        try:
            while await changed.wait():
                changed.clear()
                found = self.jobs.where("state = 'active' AND trigger ->> 'path' NOTNULL")
                places = {j.id: files.resolve(self.bench.workspace, j.trigger.path) for j in found}
                places = {number: path for number, path in places.items() if path.is_dir()}
                if places != watching or (task and task.done()):
                    if task:
                        task.cancel()
                    watching, task = places, asyncio.create_task(self._watch(places))
                await asyncio.sleep(0.2)
        finally:
            if task:
                task.cancel()

    async def _watch(self, places: dict[int, Path]) -> None:
        """A burst of saves ends after a second of quiet. If this fails, regular scans go on."""
        if not places:
            return
        from watchfiles import awatch

        batches = awatch(
            *places.values(), watch_filter=None, step=_QUIET_MS, debounce=60_000,
            rust_timeout=2 * _QUIET_MS, yield_on_timeout=True, ignore_permission_denied=True,
        )  # fmt: skip
        first = True
        with contextlib.suppress(OSError, RuntimeError):
            async for batch in batches:
                for number, top in places.items():
                    names = (
                        name.removeprefix(f"{top}/")
                        for _, name in batch
                        if name.startswith(f"{top}/")
                    )
                    if first or any(not _SCRATCH.search(name) for name in names):
                        await self.bench.store.db.insist(
                            partial(self.jobs.update, number, due=time.time()), "due"
                        )
                first = False

    async def scan(self, job: StoredJob, role: Role) -> Reading | None:
        """None while a command is at work, whose changes cannot yet be told from the operator's."""
        bench, db = self.bench, self.bench.store.db
        top = files.resolve(bench.workspace, job.trigger.path)
        named = Path(os.path.normpath(bench.workspace / os.path.expanduser(job.trigger.path)))
        if named.is_relative_to(bench.workspace) and not top.is_relative_to(bench.workspace):
            raise ToolFailed(f"{named} is a link out of the workspace. Name the folder itself.")
        if not top.is_dir():
            raise ToolFailed(f"There is no folder {top}.")
        query = "SELECT path, signature FROM watched WHERE job = ?"
        known = {os.fsdecode(name): signature for name, signature in db.rows(query, job.id)}
        hidden = (*bench.own(), *(path for path in role.ask_paths if not top.is_relative_to(path)))
        async with bench.use(Journal).lock:
            now, count = await asyncio.to_thread(self._look, top, hidden, known)
            if db.value("SELECT 1 FROM watches"):
                with db.transaction("due"):
                    self.jobs.update(job.id, due=time.time() + 2)
                return None
            looked = str(time.time())
            pairs = [] if job.reading is None else self._pairs(job, top, now)
        news = await asyncio.to_thread(_told, pairs)

        def keep() -> None:
            for name, seen in now.items():
                db.change(
                    "DELETE FROM watched WHERE job = ? AND path = ?", job.id, os.fsencode(name)
                )
                if seen is not _ABSENT:
                    row = job.id, os.fsencode(name), *seen
                    db.change("INSERT INTO watched VALUES (?, ?, ?, ?, ?)", *row)

        happening = Happening("file.changed", "Files have changed.", news, private=True)
        state = looked if now or job.reading is None else job.reading
        return Reading(state, f"Files in {line(top)}: {count:,}", happening if news else None, keep)

    def _look(
        self, top: Path, hidden: Sequence[Path], known: dict[str, str]
    ) -> tuple[dict[str, _Seen], int]:
        """The files whose signatures have changed, and how many there are in all."""
        survey = tree.survey(top, hidden, (), lambda path: False)
        if survey.guarded:  # Its files would all look deleted.
            raise ToolFailed(f"{survey.guarded[0]} cannot be read.")
        entries = (
            (path.removeprefix(f"{top}/"), signed) for path, signed in survey.entries.items()
        )
        there = {n: s for n, s in entries if stat.S_ISREG(s[0]) and not _SCRATCH.search(n)}
        if len(there) > _MOST:
            raise ToolFailed(f"It has over {_MOST:,} files. Name a smaller folder.")
        changed = dict.fromkeys(known.keys() - there.keys(), _ABSENT)
        for name, signed in there.items():
            if known.get(name) != str(signed):
                with contextlib.suppress(OSError):
                    small = signed[1] <= _LARGEST
                    seen = (
                        self._seen(files.read(top / name))
                        if small
                        else _Seen("", str(signed[1:3]), None)
                    )
                    changed[name] = seen._replace(signature=str(signed))
        return changed, len(there)

    def _seen(self, data: bytes) -> _Seen:
        try:
            words = well_formed(text.decode(data)[0]) if len(data) <= _LARGEST else None
        except text.NotText:
            words = None
        return _Seen("", self.bench.store.log.digest(data), words)

    def _pairs(
        self, job: StoredJob, top: Path, now: dict[str, _Seen]
    ) -> list[tuple[str, _Seen, _Seen]]:
        """Each file before and after, less what Sayso itself did to it in between."""
        db, pairs = self.bench.store.db, []
        query = """SELECT path, before, after,
                   (SELECT min(at) FROM events WHERE turn = changes.turn)
                   FROM changes WHERE at >= ?1 AND turn NOT IN lapsed AND NOT EXISTS (
                       SELECT 1 FROM turns JOIN events ON events.turn = turns.id
                       WHERE root = changes.turn AND kind = ?2 AND events.at >= ?1
                   ) ORDER BY at"""
        own, since = defaultdict(list), float(job.reading or 0)
        for path, *states in db.rows(query, since, RECOVERED):
            own[os.fsdecode(path)].append(states)
        for name, seen in sorted(now.items()):
            query = "SELECT signature, digest, text FROM watched WHERE job = ? AND path = ?"
            row = db.row(query, job.id, os.fsencode(name))
            versions = [_Seen(*row) if row else _ABSENT]
            for before, after, began in own[str(top / name)]:
                # A turn's changes are kept as one, whose start may lie before the last scan.
                versions += [
                    self._copy(before) if began > since else versions[-1],
                    self._copy(after),
                ]
            versions.append(seen if seen.text is not None or not versions[1:] else versions[-1])
            pairs += [
                (name, a, b)
                for a, b in zip(versions[::2], versions[1::2], strict=True)
                if a.digest != b.digest
            ]
        return pairs

    def _copy(self, state: str) -> _Seen:
        copy = State.read(state)
        return (
            self._seen(self.bench.store.blobs.get(copy.content))
            if state and copy.copied
            else _ABSENT
        )


def _told(pairs: list[tuple[str, _Seen, _Seen]]) -> str:
    parts = []
    for name, before, after in pairs[:_SHOWN]:
        how = "deleted" if not after.digest else "changed" if before.digest else "new"
        parts.append(f"{line(name)} ({how})")
        if before.text is not None and after.text is not None and after.digest:
            parts.append(difference(before.text.rstrip("\n"), after.text.rstrip("\n"))[:4000])
    return "\n".join(parts + [f"And {len(pairs) - _SHOWN:,} more."] * (len(pairs) > _SHOWN))
