"""Turns each entry of a peer's notes into a memory."""

import contextlib
import functools
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

from sayso.importing import markdown
from sayso.importing.found import Document
from sayso.importing.plan import Plan, count
from wire.codec import well_formed
from wire.control import KeepMemories, Note
from wire.redact import redact

_LONGEST, _BATCH = 3_600, 1 << 18
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def prepare(plan: Plan) -> None:
    notes, places = dict[str, Note](), Counter[str]()
    for document in plan.found.memory:
        name = plan.found.name(document.path)
        if not (own := list(_notes(plan, document))):
            plan.found.leave(name, "it holds no notes of its own")
        new = {note.topic: note for note in own if note.topic not in notes}
        notes |= new
        daily = _DAY.match(document.path.name)
        places[f"daily notes in {plan.found.name(document.path.parent)}" if daily else name] += len(
            new
        )
    for place, number in (+places).items():
        plan.lines.append(f"Memory: {place}, {count(number, 'fact')}")
    for batch in _batches(list(notes.values())):
        plan.steps.append(functools.partial(plan.ask, KeepMemories(notes=batch)))


def _notes(plan: Plan, document: Document) -> Iterator[Note]:
    name, masked = well_formed(plan.found.name(document.path)), False
    for entry in markdown.entries(document):
        titles = [heading.strip("# ") for heading in entry.headings if _informs(heading)]
        whole = " / ".join(titles), re.sub(r"\A\s*[-*+]\s+", "", entry.text)
        context, text = safe = tuple(redact(part, plan.secrets) for part in whole)
        masked |= safe != whole
        at = _day(document.path.name, *entry.headings)
        for piece in textwrap.wrap(text, _LONGEST, expand_tabs=False, replace_whitespace=False):
            content = f"{context[-300:]}: {piece}" if context else piece
            # The first words alone would let one fact supersede another that begins alike.
            mark = markdown.fingerprint(f"{at and at.date()} {content}")[:8]
            steps = plan.peer, _slug(context.rpartition(" / ")[2], 30), _slug(piece, 40)
            yield Note(
                topic=f"{'/'.join(filter(None, steps))}-{mark}",
                content=content,
                reason=f"Imported from {plan.peer}: {name[-150:]}",
                at=at.timestamp() if at else None,
            )
    if masked:
        plan.found.leave(f"A secret in {name}", "it is masked")


def _informs(heading: str) -> bool:
    """A title that says only what kind of file this is, or its day, adds nothing to a fact."""
    return not re.fullmatch(rf"(?i)# .*(memory|\.md)\b.*|#+ {_DAY.pattern}", heading)


def _day(*places: str) -> datetime | None:
    """Noon on the day that a file's name or a heading begins with."""
    for place in places:
        with contextlib.suppress(ValueError):
            if (day := _DAY.match(place.lstrip("# "))) and "1971" < day[0] < "3000":
                return datetime.fromisoformat(f"{day[0]}T12:00")
    return None


def _slug(text: str, length: int) -> str:
    return "-".join(re.findall(r"[^\W_]+", text.lower())[:5])[:length].rstrip("-")


def _batches(notes: list[Note]) -> Iterator[list[Note]]:
    batch, size = list[Note](), 0
    for note in notes:
        batch.append(note)
        size += len(note.model_dump_json().encode())
        if size > _BATCH or note is notes[-1]:
            yield batch
            batch, size = [], 0
