"""One line, written from the log, on what a turn did."""

from collections import Counter
from collections.abc import Sequence

from orchestrator.gate.cards import MARK
from orchestrator.store.log import Record

_WORDS = {
    "ran": "ran {}",
    "failed": "{} failed",
    "invalid": "{} was invalid",
    "refused": "refused {}",
    "denied": "you denied {}",
    "expired": "{} expired unanswered",
    "cancelled": "cancelled {}",
    "stopped": "{} was stopped part-way",
    "unknown": "{} was interrupted, outcome unknown",
}


def receipt(records: Sequence[Record]) -> str | None:
    """None for a turn that made no call."""
    steps = Counter(_step(record) for record in records if record.kind == "call.finished")
    if not steps:
        return None
    said = [step if times == 1 else f"{step} ×{times}" for step, times in steps.items()]
    return f"{MARK} {' · '.join(said + _cost(records))}"


def _step(record: Record) -> str:
    words = _WORDS[record.facts["outcome"]].format(record.facts["tool"])
    channel = record.facts.get("approved_on")
    return f"{words} (you approved on {channel.capitalize()})" if channel else words


def _cost(records: Sequence[Record]) -> list[str]:
    calls = [record for record in records if record.kind.startswith("model.")]
    total = sum(r.facts[name] or 0 for r in calls for name in ("tokens_in", "tokens_out"))
    if not calls:
        return []
    if all(r.facts["tokens_in"] is not None for r in calls if r.kind == "model.answered"):
        return [f"{total:,} tokens"]
    return [f"over {total:,} tokens" if total else "tokens not reported"]
