"""Brings a database up to this release's format."""

from pathlib import Path

from orchestrator.store.database import Database
from wire.problem import Problem

MIGRATIONS = Path(__file__).with_name("migrations")


def migrate(db: Database, folder: Path = MIGRATIONS) -> None:
    """Apply, in one transaction, each numbered script that the database has not seen."""
    scripts = sorted(folder.glob("[0-9][0-9][0-9]_*.sql"))
    version = db.value("PRAGMA user_version")
    if version > len(scripts):
        raise Problem(
            f"{db.path} was written by a newer Sayso (format {version}; this one reads up to "
            f"{len(scripts)}). Upgrade Sayso. Nothing was changed."
        )
    if version == len(scripts):
        return
    with db.transaction():
        for script in scripts[version:]:
            db.change(script.read_text(encoding="utf-8"))
        db.change(f"PRAGMA user_version={len(scripts)}")
