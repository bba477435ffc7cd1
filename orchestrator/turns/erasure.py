"""Takes turns out of the store for good. Their events stay, so the chain still verifies."""

import asyncio
import contextlib
import json
import re
import time
from collections.abc import Collection
from dataclasses import dataclass

from orchestrator.models.messages import Advice
from orchestrator.store.log import Scope
from orchestrator.store.store import Store
from orchestrator.turns.attachments import QUOTED, RECEIVED, TRANSCRIBED
from orchestrator.turns.history import ENTRY
from orchestrator.turns.typed import USING

ERASED_AT = "erased at"
"""In `meta`: when a turn was last erased."""
_AT_ONCE = 100
_GIVEN = "(SELECT value FROM json_each(?1))"
_CONTENTS = "turns JOIN events ON turn = turns.id JOIN contents ON event = events.id"
_COMMANDS = "events JOIN contents ON event = id WHERE turn IS NULL AND conversation NOTNULL"
_IN_HISTORY = "SELECT turn FROM entries JOIN events ON id = event WHERE entries.conversation = ?1"


@dataclass(frozen=True)
class Eraser:
    """Each runs in a transaction, on turns that have ended. The copies that only those turns
    needed go at the journal's next sweep."""

    store: Store

    def holding(self, conversation: int | None, text: str) -> tuple[set[int], set[int]]:
        """The conversation's turns that hold the text, in any case, and its commands that do."""
        db, wanted = self.store.db, text.casefold()
        ours = f"root IN (SELECT id FROM turns WHERE conversation = ?1 UNION {_IN_HISTORY})"
        reported = (
            "SELECT turn FROM reports JOIN events ON id = event WHERE reports.conversation = ?1"
        )
        ours = f"({ours} OR root IN ({reported}))"
        rows = db.rows(f"SELECT root, kind, body FROM {_CONTENTS} WHERE {ours}", conversation)
        roots = {root for root, kind, body in rows if wanted in _written(kind, body).casefold()}
        files = (
            f"SELECT root, artifacts.id FROM artifacts JOIN turns ON turns.id = turn WHERE {ours}"
        )
        for root, number in db.rows(files, conversation):
            data = b"" if root in roots else self.store.artifacts.read(number) or b""
            roots |= {root} if wanted in data.decode(errors="replace").casefold() else set()
        commands = db.rows(f"SELECT id, body FROM {_COMMANDS} AND conversation = ?", conversation)
        return roots, {event for event, body in commands if wanted in body.casefold()}

    def tries(self, roots: Collection[int]) -> set[int]:
        """These turns, with their retries and what they are retries of."""
        firsts = f"SELECT coalesce(repeats, id) FROM turns WHERE id IN {_GIVEN}"
        return self._ids(
            f"{firsts} UNION SELECT id FROM turns WHERE repeats IN ({firsts})", _list(roots)
        )

    async def older_than(self, moment: float, scope: Scope) -> bool:
        """This one has transactions of its own, each small, so that turns go on meanwhile."""
        db, erased = self.store.db, False
        for first in range(0, (db.value("SELECT max(id) FROM turns") or 0) + 1, _AT_ONCE):
            roots = self._ids(
                """SELECT turns.id FROM turns JOIN events ON events.id = turns.cause
                   WHERE turns.id >= ? AND turns.id < ?
                   AND at < ? AND root = turns.id AND state = 'ended' AND NOT erased""",
                *(first, first + _AT_ONCE, moment),
            )
            busy = "SELECT root FROM turns WHERE state != 'ended'"
            if roots := roots and roots - self.tries(self._ids(busy)):
                with db.transaction("sweep"):
                    self._erase(self.tries(roots), scope, ())
                erased = True
            await asyncio.sleep(0.01 if roots else 0)
        while commands := self._ids(f"SELECT id FROM {_COMMANDS} AND at < ? LIMIT 500", moment):
            with db.transaction("sweep"):
                self._erase((), scope, commands)
            erased = True
            await asyncio.sleep(0.01)
        return erased

    def conversation(self, number: int, scope: Scope) -> int:
        """What a branch still shares stays, until that goes too."""
        db = self.store.db
        roots = self._ids("SELECT root FROM turns WHERE conversation = ?", number)
        roots |= self._ids(_IN_HISTORY, number)
        db.change("DELETE FROM entries WHERE conversation = ?", number)
        db.change("DELETE FROM links WHERE conversation = ?", number)
        db.change("UPDATE conversations SET deleted = 1, summary = NULL WHERE id = ?", number)
        roots -= self._ids(
            f"SELECT turn FROM events JOIN entries ON event = id WHERE turn IN {_GIVEN}",
            _list(roots),
        )
        commands = f"""SELECT id FROM {_COMMANDS} AND conversation = ?1
                       UNION SELECT id FROM events JOIN contents ON event = id
                       WHERE conversation = ?1 AND kind = 'history.compacted'"""
        return self.turns(roots, scope, self._ids(commands, number))

    def turns(self, roots: Collection[int], scope: Scope, also: Collection[int] = ()) -> int:
        """The memories that they made go too, which is not so when they only grow old."""
        self.store.memories.erase(self.store.memories.made_in(roots), scope)
        return self._erase(roots, scope, also)

    def _erase(self, roots: Collection[int], scope: Scope, also: Collection[int]) -> int:
        """With each turn go its sub-agents, and every summary that may tell of it."""
        db = self.store.db
        turns = _list(self._ids(f"SELECT id FROM turns WHERE root IN {_GIVEN}", _list(roots)))
        theirs = f"(SELECT id FROM events WHERE turn IN {_GIVEN})"
        touched = _list(
            self._ids(f"SELECT conversation FROM entries WHERE event IN {theirs}", turns)
        )
        events = {*also, *self._ids(f"SELECT event FROM contents WHERE event IN {theirs}", turns)}
        causes = f"SELECT cause FROM events WHERE turn IN {_GIVEN}"  # Such as `/plan text`.
        events |= self._ids(f"SELECT id FROM {_COMMANDS} AND id IN ({causes})", turns)
        events |= self._ids(
            f"""SELECT events.id FROM {_CONTENTS} WHERE turns.conversation IN {_GIVEN}
                AND kind = 'history.compacted' AND events.id > ?2""",
            *(touched, min(events, default=0)),
        )
        for change in (
            f"DELETE FROM entries WHERE event IN {theirs}",
            f"DELETE FROM buttons WHERE message IN {theirs}",
            f"""UPDATE outbox SET state = 'cancelled', body = NULL
                WHERE id IN {theirs} AND body NOTNULL AND edits IS NULL""",
            f"""UPDATE outbox SET body = json_set(body, '$.blocks', json('[{{"text": "Erased."}}]'))
                WHERE id IN {theirs} AND body NOTNULL""",
            f"DELETE FROM artifacts WHERE turn IN {_GIVEN}",
            f"DELETE FROM changes WHERE turn IN {_GIVEN}",
            f"DELETE FROM watches WHERE turn IN {_GIVEN}",
            f"DELETE FROM reviews WHERE turn IN {_GIVEN}",
            f"DELETE FROM plans WHERE turn IN {_GIVEN}",
            f"DELETE FROM reports WHERE event IN {theirs}",
            f"DELETE FROM jobs WHERE state = 'ended' AND turn IN {_GIVEN}",
            f"DELETE FROM calls WHERE turn IN {_GIVEN}",
            f"UPDATE turns SET erased = 1 WHERE id IN {_GIVEN}",
        ):
            db.change(change, turns)
        self.store.artifacts.drop_exports()
        db.change(f"DELETE FROM links WHERE conversation IN {_GIVEN}", touched)
        change = "UPDATE conversations SET summary = NULL, window_from = 0"
        db.change(f"{change} WHERE summary IN {_GIVEN}", _list(events))
        tombstone = self.store.log.erase(events, scope)
        db.set_meta(ERASED_AT, time.time())
        db.change(
            f"UPDATE conversations SET reasoning_from = ?2 WHERE id IN {_GIVEN}", touched, tombstone
        )
        asked = f"""SELECT count(*) FROM turns JOIN events ON events.id = turns.cause
                    WHERE turns.id IN {_GIVEN} AND kind IN ('message.received', '{USING}')"""
        return int(db.value(asked, turns))

    def _ids(self, query: str, *values: object) -> set[int]:
        return {number for (number,) in self.store.db.rows(query, *values)}


def _list(numbers: Collection[int]) -> str:
    return json.dumps(list(numbers))


def _written(kind: str, body: str) -> str:
    """What people, models and tools wrote in an event, without the form that it is stored in."""
    if kind in (
        "message.received",
        USING,
        QUOTED,
        TRANSCRIBED,
        "approval.decided",
        "task.delegated",
    ):
        return body
    if kind in ("comparison.requested", "model.compared", "review.corrected", "job.reported"):
        return body
    if kind == RECEIVED:
        return str(json.loads(body)["name"])
    with contextlib.suppress(ValueError):
        entry = ENTRY.validate_json(body)
        if isinstance(entry, Advice):
            values = (value for call in entry.calls for value in (call.parsed() or {}).values())
            return "\n".join([entry.text, *map(str, values)])
        return re.sub(r"\[Sayso: [^\]]*\]", "", entry.text)
    return ""
