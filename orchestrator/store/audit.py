"""Checks the chain."""

from contextlib import closing
from pathlib import Path

import orjson

from orchestrator.store.database import Database
from orchestrator.store.log import BROKEN, COLUMNS, ERASED, Log
from wire.problem import Problem

_BATCH = f"""
    SELECT {COLUMNS}, mac, body FROM events LEFT JOIN contents ON event = id
    WHERE id > ? ORDER BY id LIMIT 200"""


def verify(path: Path, key: bytes) -> int:
    """Count the events of a whole log, or name the first bad one in a `Problem`.

    This has a connection of its own, so it can run in a thread while the daemon writes.
    """
    with closing(Database(path, key)) as db:
        db.check()
        log, count, previous = Log(db), 0, "0" * 64
        missing: set[int] = set()
        while rows := db.rows(_BATCH, count or -(2**63)):
            for *row, mac, body in rows:
                count += 1
                event, _, kind, *_, facts, digest = row
                if event > count:
                    raise Problem(f"Event {count} is missing.")
                if mac != log.link(previous, tuple(row)):
                    raise Problem(f"Event {event} was changed.")
                if kind == BROKEN:
                    raise Problem(orjson.loads(facts)["fault"])
                if kind == ERASED:
                    missing.difference_update(orjson.loads(facts)["events"])
                if digest and body is None:
                    missing.add(event)
                elif digest != (None if body is None else log.digest(body)):
                    raise Problem(f"Event {event} has had its content changed or removed.")
                previous = mac
        if missing:
            raise Problem(f"Event {min(missing)} has had its content changed or removed.")
        if fault := log.head_fault():
            raise Problem(fault)
        return count
