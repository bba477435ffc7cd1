"""Puts back what a turn changed. It is safe to repeat, and overwrites no later edit."""

import asyncio
import errno
import os
import stat
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from orchestrator.gate.cards import line
from orchestrator.store.database import Database
from orchestrator.store.store import Store
from orchestrator.tools import copies, quota
from orchestrator.tools.copies import NOTHING, State
from orchestrator.tools.journal import Journal
from orchestrator.tools.tool import Workbench
from runner import files

_NAMED = 10
_LAPSED = (
    "The files of turn {} stay as they are, because its undo copies have gone. "
    "The oldest go after keep.undo_days, or past keep.undo_mb."
)


def has_changes(store: Store, turn: int) -> bool:
    """Or may have: a command of it that was stopped has yet to be looked at."""
    query = "SELECT 1 FROM changes WHERE turn = ?1 AND before != after"
    query += " UNION SELECT 1 FROM watches WHERE turn = ?1"
    return bool(store.db.value(query, turn)) or store.memories.changed_in(turn)


def last_changed(db: Database, conversation: int | None) -> int | None:
    turn: int | None = db.value(
        """SELECT id FROM turns AS t WHERE conversation = ? AND (
               EXISTS (SELECT 1 FROM changes WHERE turn = t.id AND before != after)
               OR id IN lapsed OR id IN (SELECT turn FROM watches)
               OR EXISTS (SELECT 1 FROM memories WHERE turn = t.id AND ended IS NULL)
               OR EXISTS (SELECT 1 FROM memories WHERE ended_in = t.id)
           ) ORDER BY id DESC LIMIT 1""",
        conversation,
    )
    return turn


@dataclass(frozen=True)
class Undo:
    bench: Workbench

    async def turn(self, turn: int) -> str:
        """Undo a turn, and say what came of it."""
        journal, db = self.bench.use(Journal), self.bench.store.db
        await journal.quiet()
        async with journal.lock:
            query = "SELECT path, before, after FROM changes WHERE turn = ? AND before != after"
            rows = [] if (lapsed := quota.has_lapsed(db, turn)) else sorted(db.rows(query, turn))
            changes = {Path(os.fsdecode(p)): (b, a) for p, b, a in rows}
            query = "SELECT path FROM changes WHERE turn = ? AND shared AND after != ''"
            shared = {Path(os.fsdecode(path)) for (path,) in db.rows(query, turn)}
            kept = await self._restore(
                journal, {p: c for p, c in changes.items() if p not in shared}
            )
            kept |= dict.fromkeys(shared, "another turn's command may have made them")
            with db.transaction("undo"):
                topics = self.bench.store.memories.undo(turn)
                for path in changes.keys() - kept.keys():
                    change = "DELETE FROM changes WHERE turn = ? AND path = ?"
                    db.change(change, turn, os.fsencode(path))
        lines = [f"Turn {turn} has no changes left to undo."] * (not (changes or topics))
        lines = [_LAPSED.format(turn)] if lapsed else lines
        for topic, undone in topics.items():
            how = "Undone" if undone else "Left, as it has changed since"
            lines.append(f"{how}: the memory {line(topic)}")
        for why in ("", *dict.fromkeys(kept.values())):
            if paths := [path for path in changes if kept.get(path, "") == why]:
                lines.append(f"{f'Left, as {why}' if why else 'Undone'}: {self._names(paths)}")
        return "\n".join(lines + self._beyond_reach(turn))

    async def _restore(
        self, journal: Journal, changes: dict[Path, tuple[str, str]]
    ) -> dict[Path, str]:
        """Return the paths that stay as they are, and why."""
        kept: dict[Path, str] = {}
        for path, (before, after) in changes.items():  # A closed folder hides all beneath it.
            old, new = State.read(before), State.read(after)
            if old.kind == new.kind == stat.S_IFDIR and copies.signature_of(path) == (
                new.mode,
                0,
                0,
                0,
                0,
            ):
                await asyncio.to_thread(files.make_folder, path, old.mode)
        now, wanted = await journal.states(list(changes)), {}
        for path, (before, after) in changes.items():
            if now[path] == before:
                continue
            if not _is_still(path, now[path], after):
                kept[path] = "they have changed since"
            elif not State.read(before).copied:
                kept[path] = "no copy could be taken"
            else:
                wanted[path] = State.read(before)
        steps = [(path, None) for path in reversed(wanted) if _in_the_way(now[path], wanted[path])]
        for path, state in [*steps, *((p, s) for p, s in wanted.items() if s.mode)]:
            data = self.bench.store.blobs.get(state.content) if state else b""
            try:
                await asyncio.to_thread(_put, path, state, data)
            except OSError as error:
                full = error.errno == errno.ENOTEMPTY
                why = "they hold .git, dependencies or later files" if full else error.strerror
                kept.setdefault(path, (why or "it failed").lower())
        return kept

    def _names(self, paths: list[Path]) -> str:
        top = self.bench.workspace
        names = [line(p.relative_to(top) if p.is_relative_to(top) else p) for p in paths[:_NAMED]]
        return ", ".join(names) + f" and {len(paths) - _NAMED:,} more" * (len(paths) > _NAMED)

    def _beyond_reach(self, turn: int) -> list[str]:
        records = self.bench.store.log.of_family(turn)
        lasting = {r.scope.cause: r.facts["tool"] for r in records if r.facts.get("lasting")}
        said = [f"{tool} ×{n}" if n > 1 else tool for tool, n in Counter(lasting.values()).items()]
        lines = [f"Cannot be taken back: what {', '.join(said)} did beyond that."] * bool(said)
        if any(r.kind == "call.started" and r.facts["tool"] == "shell.exec" for r in records):
            lines.append("Undo leaves out .git, dependency folders and the commands' home.")
        return lines


def _is_still(path: Path, now: str, after: str) -> bool:
    current, left = State.read(now), State.read(after)
    if not left.copied:
        signed = copies.signature_of(path)
        return signed is not None and copies.uncopied(signed) == after
    return (current.kind, current.content) == (left.kind, left.content)


def _in_the_way(now: str, wanted: State) -> bool:
    kind = State.read(now).kind
    return now != NOTHING and (kind != wanted.kind or kind == stat.S_IFLNK)


def _put(path: Path, state: State | None, data: bytes) -> None:
    if state is None:
        files.remove(path)
    elif state.kind == stat.S_IFDIR:
        files.make_folder(path, state.mode | 0o700)
    elif state.kind == stat.S_IFLNK:
        files.make_link(path, data)
    else:
        files.write(path, data, state.mode)
