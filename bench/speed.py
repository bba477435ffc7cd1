"""How quick and how light Sayso is, on Telegram alone, with a model that answers at once."""

import argparse
import asyncio
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench import alone, offline
from bench.contenders import Contender, Hermes, Nanobot, Sayso
from bench.measures import TOPICS, Figures, measure


@dataclass(frozen=True)
class Row:
    title: str
    field: str
    scale: float
    form: str
    bound: str
    """How Sayso's figure must compare with nanobot's, or else with the best peer's."""
    ratio: float = 1

    def cells(self, figures: dict[str, Figures]) -> list[str]:
        values = {name: getattr(each, self.field) for name, each in figures.items()}
        cells = [self.title, *(self.form.format(self.scale * value) for value in values.values())]
        ours = values.pop(Sayso.name)
        return cells + self._verdict(ours, values) if values else cells

    def _verdict(self, ours: float, peers: dict[str, float]) -> list[str]:
        if self.bound == "at most":
            ratio, target = ours / peers[Nanobot.name], f"at most {self.ratio} of nanobot's"
            met = ratio <= self.ratio
        elif self.bound == "at least":
            ratio, target = ours / max(peers.values()), f"at least {self.ratio} times the best's"
            met = ratio >= self.ratio
        else:
            ratio, target = ours / min(peers.values()), "below every peer's"
            met = ratio < 1
        return [f"{ratio:#.3g}", target, "yes" if met else "no"]


ROWS = (
    Row("Start to first reply", "start", 1, "{:.2f} s", "at most", 0.35),
    Row("Idle memory, PSS", "memory", 1e-6, "{:.0f} MB", "at most", 0.6),
    Row("Message to reply", "reply", 1000, "{:.1f} ms", "at most", 0.08),
    Row(f"Turns a second, {TOPICS} topics", "turns", 1, "{:.1f}", "at least", 15),
    Row('Model request for "hi"', "request", 1, "{:,} bytes", "at most", 0.3),
    Row("Idle CPU", "cpu", 100, "{:.3f}%", "below"),
    Row("Installed size, with nats-server", "size", 1e-6, "{:.0f} MB", "below"),
)
ALONE = (
    ("Kill to turn resumed", alone.resume, None),
    ("Tap to running command, bubblewrap", alone.tap_in_bubblewrap, 50),
    ("Tap to running command, Docker", alone.tap_in_docker, 150),
    ("`sayso status`", alone.status, 300),
)


async def reply_time(operator: Any, text: str) -> float:
    """By the simulator's clock: from the message's arrival there to the answer's."""
    sent = await operator.says(text)
    return float((await operator.sees(f"You said: {text}")).sent_at - sent.sent_at)


def show(head: list[str], rows: list[list[str]]) -> None:
    """As a Markdown table."""
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in (head, ["-" * width for width in widths], *rows):
        print("|", " | ".join(map(str.ljust, row, widths)), "|")
    print(flush=True)


async def compare(contenders: Sequence[Contender], idle_seconds: float) -> None:
    figures = {each.name: await measure(each, idle_seconds) for each in contenders}
    head = ["Measure", *figures, *["Ratio", "Target", "Met"] * (len(figures) > 1)]
    show(head, [row.cells(figures) for row in ROWS])


async def sayso_only(sayso: Sayso) -> None:
    rows = []
    for title, take, limit in ALONE:
        seconds = await take(sayso)
        result = "not run" if seconds is None else f"{1000 * seconds:,.0f} ms"
        met = "" if seconds is None or not limit else "yes" if 1000 * seconds < limit else "no"
        rows.append([title, result, f"under {limit} ms" if limit else "", met])
    show(["Measure", sayso.name, "Target", "Met"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", action="store_true", help="measure nanobot and Hermes too")
    parser.add_argument("--idle", type=float, default=30, help="seconds to watch each one idle")
    parser.add_argument(
        "--cache", type=Path, default="~/.cache/sayso-bench", help="where the installs are kept"
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    cache = options.cache.expanduser().resolve()
    sayso = Sayso(cache)
    contenders = [sayso, Nanobot(cache), Hermes(cache)] if options.peers else [sayso]
    if options.inside:
        offline.raise_loopback()
        asyncio.run(compare(contenders, options.idle))
        return
    unshare = offline.unshare() if options.peers else []
    for contender in contenders:
        contender.install()
    if not options.peers:
        asyncio.run(compare(contenders, options.idle))
    elif code := subprocess.call([*unshare, sys.executable, *sys.orig_argv[1:], "--inside"]):
        sys.exit(code)
    asyncio.run(sayso_only(sayso))


if __name__ == "__main__":
    main()
