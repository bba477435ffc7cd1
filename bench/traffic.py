"""Numbered jobs for Sayso, and a verdict on them from what the simulators and the disk show."""

import re
import secrets
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from tests.harness.world import World
from tests.sim.model import Reply, Request, ToolCall

KINDS = ("plain", "long", "flaky", "free", "approve", "deny")
_JOBS_A_CONVERSATION = 20
_RETAP_SECONDS = 1.5
_LINES = 200  # Of a long answer, which takes several messages.


@dataclass
class Job:
    number: int
    kind: str
    platform: str
    conversation: int
    tapped_at: float = 0
    failed_once: bool = False
    ran_untapped: bool = False
    answers: list[str] = field(default_factory=list)
    """The mark of each answer that arrived. The model marks no two answers alike."""
    lines: list[int] = field(default_factory=list, repr=False)
    cards: int = 0
    answered_as: float = 0
    unknown: bool = False
    set_aside: bool = False

    @property
    def shuffled(self) -> bool:
        return list(dict.fromkeys(self.lines)) != sorted(set(self.lines))

    @property
    def repeated(self) -> bool:
        return self.cards > 1 or any(len(x) > len(set(x)) for x in (self.answers, self.lines))

    @property
    def ended(self) -> bool:
        whole = self.kind != "long" or len(set(self.lines)) == _LINES
        return self.set_aside or (bool(self.answers) and whole)


@dataclass(frozen=True)
class Verdict:
    jobs: int
    lost: int
    run_twice: int
    unapproved: int
    out_of_order: int
    unknown: int
    set_aside: int
    delivered_twice: int

    @property
    def holds(self) -> bool:
        return not (self.lost or self.run_twice or self.unapproved or self.out_of_order)


class Traffic:
    """Plays the operator and the model. Only on Discord, which keeps no taps, does it tap again."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._read: Counter[str] = Counter()
        self._sent: Counter[str] = Counter()
        self._cards: dict[int, Any] = {}
        self.jobs: list[Job] = []
        self._open: list[Job] = []
        world.model.script = self._answer
        world.assistant.configure(
            roles={"default": {"ask": ["shell.exec"]}},
            model={"working_tokens": 100_000},  # The model finds the open jobs in its context.
            limits={"nudge_seconds": 86_400},  # Each card is answered on its own platform.
        )

    async def send(self, platform: str, kind: str) -> None:
        operator = self._world.operators[platform]
        conversation, place = divmod(self._sent[platform], _JOBS_A_CONVERSATION)
        self._sent[platform] += 1
        if place == 0:
            await operator.says("/new")
        self.jobs.append(Job(len(self.jobs), kind, platform, conversation))
        self._open.append(self.jobs[-1])
        await operator.says(f"job {len(self.jobs) - 1}")

    async def attend(self) -> bool:
        """Read what has come, and answer the cards. Say whether every job has ended."""
        for platform, operator in self._world.operators.items():
            messages = operator.messages
            for place in range(self._read[platform], len(messages)):
                self._note(messages[place], operator.shown(messages[place]), place)
            self._read[platform] = len(messages)
        for number, card in list(self._cards.items()):
            job = self.jobs[number]
            if job.ended or not card.buttons:
                del self._cards[number]
            elif not job.tapped_at or (
                job.platform == "discord" and time.monotonic() - job.tapped_at > _RETAP_SECONDS
            ):
                job.ran_untapped |= not job.tapped_at and bool(self._runs()[number])
                job.tapped_at = time.monotonic()
                await self._world.operators[job.platform].presses(job.kind.title(), on=card)
        return not self.unended()

    def unended(self, platform: str = "") -> int:
        self._open = [job for job in self._open if not job.ended]
        return sum(platform in ("", job.platform) for job in self._open)

    def lost(self) -> list[Job]:
        runs = self._runs()

        def undone(job: Job) -> bool:
            return job.kind in ("approve", "free") and not runs[job.number]

        return [
            j for j in self.jobs if not j.ended or (undone(j) and not (j.unknown or j.set_aside))
        ]

    def judge(self) -> Verdict:
        runs, jobs = self._runs(), self.jobs
        order = [job for job in jobs if job.answers and job.kind in ("plain", "long", "flaky")]
        order.sort(key=lambda job: job.platform)
        return Verdict(
            jobs=len(jobs),
            lost=len(self.lost()),
            run_twice=sum(runs[j.number] > 1 or len(set(j.answers)) > 1 for j in jobs),
            unapproved=sum(
                j.ran_untapped or (runs[j.number] > 0 and (j.kind == "deny" or not j.tapped_at))
                for j in jobs
                if j.kind != "free"
            ),
            out_of_order=sum(
                (a.platform, a.conversation) == (b.platform, b.conversation)
                and a.answered_as > b.answered_as
                for a, b in pairwise(order)
            )
            + sum(job.shuffled for job in jobs),
            unknown=sum(job.unknown for job in jobs),
            set_aside=sum(job.set_aside for job in jobs),
            delivered_twice=sum(job.repeated for job in jobs),
        )

    def _note(self, message: Any, text: str, place: int) -> None:
        for number, line in re.findall(r"(?m)^(\d+) line (\d+)", text):
            self.jobs[int(number)].lines.append(int(line))
        for order, (number, mark) in enumerate(re.findall(r"done (\d+) (\w+)", text)):
            job = self.jobs[int(number)]
            job.answered_as = job.answered_as or place + order / 1000
            job.answers.append(mark)
            job.unknown |= mark.endswith("unknown")
        if found := re.search(r"set aside your message “job (\d+)", text):
            self.jobs[int(found[1])].set_aside = True
        elif found := re.search(r"echo (\d+) >> tally", text):
            self._cards[int(found[1])] = message
            self.jobs[int(found[1])].cards += 1

    def _runs(self) -> Counter[int]:
        tallies = self._world.assistant.workspace.glob("tally*")
        return Counter(int(number) for tally in tallies for number in tally.read_text().split())

    def _answer(self, request: Request) -> Reply:
        """Answer each job in the context that can be, and make the next call that one needs."""
        lines, calls, cut = [], [], None
        for job, result in self._open_jobs(request):
            if job.kind in ("free", "approve", "deny") and not result:
                calls += [_call(job)] * (result is None)
                continue
            if job.kind == "long":
                lines += [f"{job.number} line {n} of a long, long answer" for n in range(_LINES)]
            if job.kind == "flaky" and not job.failed_once:
                job.failed_once, cut = True, 0
            unknown = "unknown" * ("outcome is unknown" in (result or ""))
            lines.append(f"done {job.number} {secrets.token_hex(4)}{unknown}")
        text = "\n".join(lines) or "Nothing." * (not calls)
        return Reply(text, calls[:1], delay=0.02, chunk_size=1000, cut_after=cut)

    def _open_jobs(self, request: Request) -> list[tuple[Job, str | None]]:
        """With the result of its call: None if it has made none, and empty if that waits."""
        results: dict[int, str | None] = {}
        for message in request.messages:
            if message.role == "assistant":
                for number in re.findall(r"done (\d+)", message.text):
                    results.pop(int(number), None)
                continue
            results |= dict.fromkeys(map(int, re.findall(r"(?m)^job (\d+)", message.text)))
            for result in message.tool_results:
                waits = "is waiting" in result.text
                results[int(result.call_id.removeprefix("job-"))] = result.text * (not waits)
            for number, outcome in re.findall(
                r"job-(\d+)\) has this result.\]\n(.*)", message.text
            ):
                results[int(number)] = outcome
        return [(self.jobs[number], result) for number, result in sorted(results.items())]


def _call(job: Job) -> ToolCall:
    number, name = job.number, f"job-{job.number}"
    if job.kind == "free":
        line = {"path": f"tally-{number}", "content": f"{number}\n", "mode": "append"}
        return ToolCall("fs_write", line, name)
    return ToolCall("shell_exec", {"command": f"echo {number} >> tally; sleep 0.05"}, name)
