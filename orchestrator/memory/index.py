"""Searches messages and memories. Each search first indexes whatever is new."""

import asyncio
import contextlib
import heapq
import json
import re
import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal

from orchestrator.memory import ranking
from orchestrator.memory.terms import Span, period, telling, terms
from orchestrator.memory.vectors import Vectors
from orchestrator.models.embedding import Embedder
from orchestrator.store.database import StoreFailed
from orchestrator.store.store import Store
from orchestrator.turns.history import ENTRY

Speaker = Literal["operator", "assistant", "passed on"]
_BATCH, _BATCH_BYTES = 200, 200_000
_ENDS, _TERMS, _POSTINGS, _SEEDS = 1000, 32, 12_000, 100
_SENT = re.compile(r"\n*\[Sayso: sent [^\]]*\]\Z")
_GIVEN = "(SELECT value FROM json_each(?1))"
_SKIPPED = "SELECT id FROM events WHERE turn IN (SELECT turn FROM veiled UNION SELECT ?2)"
_ALLOWED = f"(?1 IS NULL OR role IN {_GIVEN}) AND +event NOT IN ({_SKIPPED})"
_LIVE = "ended IS NULL AND coalesce(expires > ?1, 1) AND substr(topic, 1, length(?2)) = ?2"


@dataclass(frozen=True)
class Line:
    """A message. `source` names any outside text that it may carry."""

    event: int
    at: float
    conversation: int
    turn: int
    speaker: Speaker
    text: str
    source: str


class Index:
    def __init__(
        self, store: Store, embedder: Embedder | None = None, zone: tzinfo | None = None
    ) -> None:
        """A query's dates are in `zone`, or else the system's."""
        self._db, self._log, self._zone = store.db, store.log, zone
        self._vectors = (
            Vectors(store.db, embedder, self._text) if embedder and embedder.on else None
        )

    async def said(
        self, query: str, roles: Collection[str] | None, limit: int, *, but_turn: int | None = None
    ) -> list[Line]:
        """The best messages of these roles, or of all, from every conversation."""
        with contextlib.suppress(StoreFailed):  # On a full disk, search what is indexed.
            await self._add_lines()
        if not (query := _ends(query)) or (roles is not None and not roles):
            return []
        db, count = self._db, max(_SEEDS, limit)
        allowed = None if roles is None else json.dumps(list(roles)), but_turn
        seeds: set[int] = set()
        if vector := self._vectors and await self._vectors.ask(query, memories=False):
            where = f"role NOTNULL AND {_ALLOWED}"
            seeds.update(await self._vectors.nearest(vector, count, where, *allowed))
        counting = "SELECT count(*) FROM recall_words(?)"
        holders = {t: n for t in _asked(query) if (n := db.value(counting, _any([t])))}
        total = db.meta("recall_lines")
        weights = {term: ranking.rarity(n, total) for term, n in holders.items()}
        spans = period(query, datetime.now(self._zone))
        seeds.update(self._seeds(weights, roles, but_turn, (0, 1 << 62), count))
        for span in spans:
            if events := self._events(span):
                seeds.update(self._seeds(weights, roles, but_turn, events, count // 2))
                during = f"""SELECT event FROM recall_lines WHERE {_ALLOWED}
                             AND at >= ? AND at < ? ORDER BY at DESC LIMIT ?"""
                seeds.update(event for (event,) in db.rows(during, *allowed, *span, count // 2))
        rows = db.rows(
            f"""SELECT event, conversation, place, at, origin, asks, terms FROM recall_lines
                WHERE {_ALLOWED} AND event IN (
                    SELECT near.event FROM json_each(?3)
                    JOIN recall_lines seed ON seed.event = value
                    JOIN recall_lines near ON near.conversation = seed.conversation
                    AND near.place BETWEEN seed.place - ?4 AND seed.place + ?4)""",
            *(*allowed, json.dumps(list(seeds)), ranking.REACH),
        )
        found = [ranking.Candidate(*row) for row in rows]
        alike = (
            self._vectors.likeness(vector, [c.event for c in found])
            if self._vectors and vector
            else {}
        )
        return [self._line(e) for e in ranking.messages(found, weights, spans, alike)[:limit]]

    async def kept(
        self, query: str, prefix: str, limit: int, *, sure: bool = False
    ) -> list[tuple[int, float]]:
        """The best live memories under a prefix, with scores. `sure` keeps only the trusted ones
        that plainly bear on the text, and never asks the embedding model."""
        db = self._db
        if not db.value("SELECT 1 FROM memories LIMIT 1") or not (query := _ends(query)):
            return []
        with contextlib.suppress(StoreFailed):
            await self._add_memories()
        live, scores = (time.time(), prefix), dict[int, float]()
        alike: dict[int, float] = {}
        if not sure and self._vectors and (to := await self._vectors.ask(query, memories=True)):
            where = f"role IS NULL AND event IN (SELECT id FROM memories WHERE {_LIVE})"
            alike = self._vectors.likeness(
                to, await self._vectors.nearest(to, _SEEDS, where, *live)
            )
        asked = [term for term in _asked(query) if not sure or telling(term)]
        most = 200 if sure else 10_000
        counting = "SELECT count(*) FROM (SELECT 1 FROM recall_memories(?) LIMIT ?)"
        holders = {t: n for t in asked if (n := db.value(counting, _any([t]), most))}
        weights = {term: ranking.rarity(n, 10_000) for term, n in holders.items()}
        if not weights and not alike:
            return []
        rows = db.rows(
            f"""SELECT id, title, terms FROM recall_memories(?3)
                JOIN memories ON id = recall_memories.rowid
                WHERE {_LIVE} AND (source = '' OR NOT ?4)""",
            *(*live, _any(weights or ["§"]), sure),
        )
        namespace = set(terms(prefix))
        for number, title, words in rows:
            title, words = set(title.split()) - namespace, set(words.split())
            if not sure or ranking.bears_on(title, words, asked):
                scores[number] = ranking.memory(title, words, weights)
        best = max(scores.values(), default=0) or 1
        final = {
            n: scores.get(n, 0) / best + max(alike.get(n, 0) - 0.25, 0) for n in {*scores, *alike}
        }
        return sorted(((n, s) for n, s in final.items() if s > 0), key=lambda p: (-p[1], -p[0]))[
            :limit
        ]

    async def turns_holding(self, text: str) -> set[int]:
        """The turns with a message that has most of the words of this short fact."""
        await self._add_lines()
        asked = _asked(_ends(text))
        asked = [term for term in asked if telling(term)] or asked
        query = "SELECT rowid FROM recall_words(?)"
        shared = Counter(e for term in asked for (e,) in self._db.rows(query, _any([term])))
        events = [event for event, count in shared.items() if count >= 0.6 * len(asked)]
        query = f"SELECT turn FROM recall_lines WHERE event IN {_GIVEN}"
        return {turn for (turn,) in self._db.rows(query, json.dumps(events))}

    async def catch_up(self) -> None:
        """Index, and embed, whatever is new."""
        await self._add_memories()
        await self._add_lines()
        if self._vectors:
            await self._vectors.catch_up()

    def _seeds(
        self,
        weights: dict[str, float],
        roles: Collection[str] | None,
        but_turn: int | None,
        events: tuple[int, int],
        count: int,
    ) -> list[int]:
        """The messages with the rarest of the words. Of a common word, only the newest count."""
        tags = f" AND ({_any('§' + role.encode().hex() for role in roles)})" if roles else ""
        query = f"""SELECT json_group_array(rowid) FROM (SELECT rowid FROM recall_words(?1)
                    WHERE +rowid NOT IN ({_SKIPPED}) AND rowid BETWEEN ?3 AND ?4
                    ORDER BY rowid DESC LIMIT ?5)"""
        scores: dict[int, float] = {}
        left = _POSTINGS
        for done, term in enumerate(sorted(weights, key=lambda term: -weights[term])):
            share = left // (len(weights) - done)
            found = json.loads(self._db.value(query, _any([term]) + tags, but_turn, *events, share))
            left -= len(found)
            for event in found:
                scores[event] = scores.get(event, 0) + weights[term]
        return heapq.nlargest(count, scores, key=scores.__getitem__)

    def _events(self, span: Span) -> tuple[int, int] | None:
        query = "SELECT event FROM recall_lines WHERE at >= ? AND at < ? ORDER BY at {} LIMIT 1"
        ends = span[0], span[1] + ranking.W["late"] * ranking.DAY
        first, last = (self._db.value(query.format(way), *ends) for way in ("ASC", "DESC"))
        return (first, last) if first else None

    def _line(self, event: int) -> Line:
        at, conversation, turn, origin, source = self._db.rows(
            """SELECT at, entries.conversation, turn, origin, source FROM entries
               JOIN events ON id = event WHERE event = ? ORDER BY entries.conversation LIMIT 1""",
            event,
        )[0]
        if origin == "model":
            query = """SELECT source FROM entries INDEXED BY untrusted_entries
                       WHERE conversation = ? AND source != '' AND event <= ?
                       ORDER BY event DESC LIMIT 1"""
            origin, source = "assistant", self._db.value(query, conversation, event) or ""
        return Line(event, at, conversation, turn, origin, self._text(event), source)

    def _text(self, event: int) -> str:
        query = "SELECT topic || ': ' || content FROM memories WHERE id = ?"
        return self._db.value(query, event) or _spoken(self._log.content(event))

    async def _add_lines(self) -> None:
        db = self._db
        while (last := db.value("SELECT max(event) FROM entries") or 0) > (
            cursor := db.meta("recall_cursor")
        ):
            rows = db.rows(
                """SELECT DISTINCT event, events.conversation, turn, turns.role, at, origin
                   FROM entries INDEXED BY entries_of_event CROSS JOIN events ON events.id = event
                   CROSS JOIN turns ON turns.id = turn WHERE event > ? AND parent IS NULL
                   AND origin IN ('operator', 'passed on', 'model') ORDER BY event LIMIT ?""",
                *(cursor, _BATCH),
            )
            with db.transaction("recall"):
                size = 0
                for row in rows:
                    text = _spoken(body) if (body := self._log.content(row[0])) else ""
                    if text:
                        db.change(
                            """INSERT INTO recall_lines SELECT ?1, ?2, coalesce(max(place), 0) + 1,
                               ?3, ?4, ?5, ?6, ?7, ?8 FROM recall_lines WHERE conversation = ?2""",
                            *(*row, text.endswith(("?", "？")), _stored(text)),
                        )
                    if (size := size + len(text)) > _BATCH_BYTES or row is rows[-1]:
                        last = row[0]
                        break
                db.set_meta("recall_cursor", last)
            await asyncio.sleep(0)

    async def _add_memories(self) -> None:
        query = """SELECT id, topic, content FROM memories WHERE id > coalesce(
                   (SELECT rowid FROM recall_memories ORDER BY rowid DESC LIMIT 1), 0)
                   ORDER BY id LIMIT ?"""
        while rows := self._db.rows(query, _BATCH):
            with self._db.transaction("recall"):
                for number, topic, content in rows:
                    change = "INSERT INTO recall_memories (rowid, title, terms) VALUES (?, ?, ?)"
                    self._db.change(change, number, _stored(topic), _stored(content))
            await asyncio.sleep(0)


def _spoken(body: str) -> str:
    return _SENT.sub("", ENTRY.validate_json(body).text).strip()


def _stored(text: str) -> str:
    return " ".join(["", *terms(text, every_character=True), ""])


def _ends(text: str) -> str:
    """What a long message asks is at its start or its end."""
    return (text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]} {text[-_ENDS:]}").strip()


def _asked(query: str) -> list[str]:
    words = list(dict.fromkeys(terms(query)))
    return words if len(words) <= _TERMS else words[: _TERMS // 2] + words[-_TERMS // 2 :]


def _any(words: Iterable[str]) -> str:
    """An FTS query. Terms hold no quotes, so each stays text."""
    return " OR ".join(f'"{word}"' for word in words)
