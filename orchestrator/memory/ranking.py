"""Scores what a search has found. Nothing here reads the store."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from orchestrator.memory.terms import Span, telling

DAY = 86_400
REACH = 2
"""How many messages on either side lend a message their words."""
W = dict(  # noqa: C408
    k=1.0,
    b=0.3,
    p1=0.4,
    p2=0.3,
    n1=0.3,
    n2=0.2,
    ask=0.3,
    conv=0.3,
    time=1.0,
    late=7,
    long=0.1,
    lead=0.0,
    asks=0.0,
    vec=1.0,
    vn=0.3,
    floor=0.2,
    idf=1.0,
    first=0.0,
    me=0.0,
)


class Candidate(NamedTuple):
    event: int
    conversation: int
    place: int
    at: float
    origin: str
    asks: bool
    terms: str


def rarity(holders: int, total: int) -> float:
    """BM25's idf, in the form that stays positive when every text holds the term."""
    return math.log(1 + (max(total - holders, 0) + 0.5) / (holders + 0.5))


def messages(
    found: Sequence[Candidate],
    weights: Mapping[str, float],
    spans: Sequence[Span],
    likeness: Mapping[int, float],
) -> list[int]:
    """The events, best first."""
    sizes = {c.event: c.terms.count(" ") for c in found}
    usual = sum(sizes.values()) / max(len(sizes), 1)
    counts: dict[tuple[int, int], dict[str, float]] = {}
    lent = {1: W["p1"], 2: W["p2"], -1: W["n1"], -2: W["n2"], 0: 1}
    whole: dict[int, set[str]] = {}
    for c in found:
        norm = 1 - W["b"] + W["b"] * sizes[c.event] / usual
        for term in weights:
            if count := c.terms.count(f" {term} "):
                whole.setdefault(c.conversation, set()).add(term)
                for step, share in lent.items():
                    share += W["ask"] * (step == 1 and c.asks)
                    near = counts.setdefault((c.conversation, c.place + step), {})
                    near[term] = near.get(term, 0) + share * count / norm
    scores = {}
    for c in found:
        near = counts.get((c.conversation, c.place), {})
        scores[c.event] = sum(weights[t] * n / (n + W["k"]) for t, n in near.items())
    best = max(scores.values(), default=0) or 1
    for c in found:
        score = scores[c.event] / best + W["vec"] * max(likeness.get(c.event, 0) - W["floor"], 0)
        timely = any(start <= c.at < end + W["late"] * DAY for start, end in spans)
        inside = any(start <= c.at < end for start, end in spans)
        scores[c.event] = (
            (score + 0.1 * inside) * (1 + W["time"] * timely) * sizes[c.event] ** W["long"]
        )
    return sorted((e for e in scores if scores[e] > 0), key=lambda e: (-scores[e], -e))


def memory(title: Collection[str], words: Collection[str], weights: Mapping[str, float]) -> float:
    """A word of the topic counts twice, and a short memory beats a long one."""
    shared = sum(w * (2 * (term in title) or term in words) for term, w in weights.items())
    return shared / (0.75 + 0.025 * len(words))


def bears_on(title: Collection[str], words: Collection[str], asked: Collection[str]) -> bool:
    """Whether the words that a memory and a message share are a fair part of both."""
    own = {term for term in (*title, *words) if telling(term)}
    shared = sum(1 + (term in title) for term in own if term in asked)
    return shared > 0 and shared >= 0.22 * math.sqrt(min(len(own), 20) * len(asked))
