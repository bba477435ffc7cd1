"""A whole conversation, for reading. Compaction takes nothing from it."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from orchestrator.models.messages import words
from orchestrator.store.artifacts import Artifact
from orchestrator.store.store import Store
from orchestrator.turns.history import ENTRY


class Line(NamedTuple):
    turn: int
    at: str
    speaker: str
    text: str


def transcript(store: Store, conversation: int | None) -> list[Line]:
    rows = store.db.rows(
        """SELECT turn, at, origin, body FROM entries JOIN events ON id = entries.event
           JOIN contents USING (event) WHERE entries.conversation = ? ORDER BY id""",
        conversation,
    )
    return [
        Line(turn, _time(at), origin, words(ENTRY.validate_json(body)))
        for turn, at, origin, body in rows
    ]


def as_markdown(lines: Sequence[Line]) -> str:
    def shown(line: Line) -> str:
        text = "    " + line.text.replace("\n", "\n    ") if line.speaker == "tool" else line.text
        return f"### {line.speaker.capitalize()}, turn {line.turn}, {line.at}\n\n{text}\n"

    return "\n".join(map(shown, lines))


def export(
    store: Store, conversation: int | None, form: str, cause: int | None = None
) -> tuple[Artifact, str] | None:
    """As `md` or `json`, with a name for the file. None if it is empty."""
    if not (lines := transcript(store, conversation)):
        return None
    whole = {"conversation": conversation, "entries": [each._asdict() for each in lines]}
    text = json.dumps(whole, ensure_ascii=False, indent=1) if form == "json" else as_markdown(lines)
    with store.db.transaction("export"):
        return store.artifacts.export(text, cause), f"conversation-{conversation}.{form}"


def recent_conversations(store: Store, count: int) -> list[tuple[int, float]]:
    """The operator's own that hold something, and when each was last added to."""
    rows = store.db.rows(
        """SELECT conversation, (SELECT at FROM events WHERE id = last) FROM (
               SELECT id AS conversation,
               (SELECT max(event) FROM entries WHERE conversation = c.id) AS last
               FROM conversations AS c WHERE coalesce((
                   SELECT parent IS NULL AND job IS NULL FROM turns WHERE conversation = c.id), 1)
               AND last NOTNULL ORDER BY last DESC, id DESC LIMIT ?)""",
        count,
    )
    return [(number, at) for number, at in rows]


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")
