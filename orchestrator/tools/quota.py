"""Lets go of old undo copies. A turn's go together, as half an undo could lose a file."""

from orchestrator.store.database import Database

_AT_ONCE = 200


def has_lapsed(db: Database, turn: int) -> bool:
    return bool(db.value("SELECT 1 FROM lapsed WHERE turn = ?", turn))


def expire(db: Database, oldest: float) -> bool:
    """Forget a few of the changes from before then, and say whether there were any."""
    query = "SELECT turn, path, before != after FROM changes WHERE at < ? LIMIT ?"
    rows = db.rows(query, oldest, _AT_ONCE)
    for turn, path, differs in rows:
        if differs:
            db.change("INSERT OR IGNORE INTO lapsed VALUES (?)", turn)
        db.change("DELETE FROM changes WHERE turn = ? AND path = ?", turn, path)
    return bool(rows)


def trim(db: Database, quota: float) -> bool:
    """If the copies do not fit, let the oldest ended turn's go. Say whether any did."""
    return db.meta("undo_bytes") > quota and bool(
        db.change(
            """INSERT INTO lapsed SELECT turn FROM changes WHERE turn NOT IN lapsed
               AND turn NOT IN (SELECT root FROM turns INDEXED BY open_turns WHERE state != 'ended')
               ORDER BY at LIMIT 1"""
        )
    )
