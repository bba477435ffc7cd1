"""Memories as a Markdown file that a person can edit: a heading for each, and facts in a quote."""

import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from orchestrator.store.memories import Memory
from wire.control import Note
from wire.problem import Problem

_FIELDS = {"reason": "reason", "confidence": "confidence", "kept": "at", "expires": "expires"}
_FIELDS |= {"outside text from": "source"}
_FACT = re.compile(rf">\s*({'|'.join(_FIELDS)}):(.*)", re.IGNORECASE)
_ESCAPED = r"(\\*(?:##?(?:\s|$)|>))"


def write(memories: Iterable[Memory]) -> Iterator[str]:
    yield "# Memory\n"
    for memory in memories:
        content = re.sub(rf"(?m)^{_ESCAPED}", r"\\\1", memory.content)
        lines = ["", f"## {memory.topic}", "", content, ""]
        for label, name in _FIELDS.items():
            if (value := getattr(memory, name)) not in (None, ""):
                shown = _time(value) if name in ("at", "expires") else value
                lines.append(f"> {label}: {shown}")
        yield "\n".join([*lines, ""]).replace("\0", "")  # With one, the file would not be text.


def read(text: str) -> list[Note]:
    """Each `Problem` begins with the line."""
    sections: list[tuple[int, dict[str, Any]]] = []
    for number, row in enumerate(text.split("\n"), 1):
        if heading := re.fullmatch(r"##\s+(.*)", row):
            sections.append((number, {"topic": heading[1].strip(), "content": "", "expires": 0}))
        elif not sections:
            if row.strip() and not row.startswith("# "):
                raise Problem(f"line {number}: put a heading such as `## home/boiler` above this.")
        elif fact := _FACT.fullmatch(row):
            name, value = _FIELDS[fact[1].lower()], fact[2].strip()
            sections[-1][1][name] = _moment(value, number) if name in ("at", "expires") else value
        else:
            sections[-1][1]["content"] += re.sub(rf"^\\{_ESCAPED}", r"\1", row) + "\n"
    notes = []
    for number, fields in sections:
        try:
            notes.append(Note.model_validate(fields | {"content": fields["content"].strip()}))
        except ValidationError as error:
            fault = error.errors()[0]
            raise Problem(
                f"line {number}: its {fault['loc'][0]} is wrong. {fault['msg']}."
            ) from None
    return notes


def _time(moment: float) -> str:
    return datetime.fromtimestamp(int(moment), UTC).astimezone().isoformat(" ")


def _moment(text: str, line: int) -> float:
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise Problem(f"line {line}: write the date as in 2027-03-31.") from None
