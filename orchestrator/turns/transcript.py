"""A whole conversation, for reading. Compaction takes nothing from it."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from orchestrator.models.messages import words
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


def _time(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")
