"""What a model's tokens cost."""

import functools
import json
import re
from importlib.resources import files
from typing import NamedTuple

from orchestrator.models.messages import Completion


class Price(NamedTuple):
    """Dollars for a million tokens."""

    read: float
    written: float
    from_cache: float
    to_cache: float

    def of(self, used: Completion) -> float:
        fresh = max((used.tokens_in or 0) - used.from_cache - used.to_cache, 0)
        counts = fresh, used.tokens_out or 0, used.from_cache, used.to_cache
        return sum(count * rate for count, rate in zip(counts, self, strict=True)) / 1e6


FREE = Price(0, 0, 0, 0)


def listed(model: str) -> Price | None:
    """A dated snapshot costs what its model does. No other name is guessed at."""
    rates = _table().get(re.sub(r"-(\d{8}|\d{4}-\d\d-\d\d)$", "", model))
    return Price(*rates) if rates else None


def money(dollars: float) -> str:
    return f"${dollars:,.{4 if 0 < dollars < 0.1 else 2}f}"


@functools.cache
def _table() -> dict[str, list[float]]:
    return dict(json.loads(files("orchestrator.models").joinpath("prices.json").read_bytes()))
