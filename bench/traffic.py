"""Numbered jobs for Sayso, and a verdict on them from what the simulators and the disk show."""

import re
import secrets
import time
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from tests.harness.model import words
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
    answered_as: int = 0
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
        world.model.script = self._answer
        world.assistant.configure(roles={"default": {"ask": ["shell.exec"]}})

    async def send(self, platform: str, kind: str) -> None:
        operator = self._world.operators[platform]
        conversation, place = divmod(self._sent[platform], _JOBS_A_CONVERSATION)
        self._sent[platform] += 1
        if place == 0:
            await operator.says("/new")
        self.jobs.append(Job(len(self.jobs), kind, platform, conversation))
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
        return all(job.ended for job in self.jobs)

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
        if found := re.search(r"done (\d+) (\w+)", text):
            job = self.jobs[int(found[1])]
            job.answered_as = job.answered_as or place
            job.answers.append(found[2])
            job.unknown |= "outcome unknown" in text
        elif found := re.search(r"set aside your message “job (\d+)", text):
            self.jobs[int(found[1])].set_aside = True
        elif found := re.search(r"echo (\d+) >> tally", text):
            self._cards[int(found[1])] = message
            self.jobs[int(found[1])].cards += 1

    def _runs(self) -> Counter[int]:
        tallies = self._world.assistant.workspace.glob("tally*")
        return Counter(int(number) for tally in tallies for number in tally.read_text().split())

    def _answer(self, request: Request) -> Reply:
        last = request.messages[-1]
        called = re.search(r"job-(\d+)", last.text + "".join(r.call_id for r in last.tool_results))
        job = self.jobs[int(called[1] if called else words(request).split()[1])]
        number, done = job.number, f"done {job.number} {secrets.token_hex(4)}"
        if called or job.kind == "plain":
            return Reply(done, delay=0.02)
        if job.kind == "long":
            lines = [f"{number} line {line} of a long, long answer" for line in range(_LINES)]
            return Reply("\n".join([*lines, done]), chunk_size=1000)
        if job.kind == "flaky":
            job.failed_once, first = True, not job.failed_once
            return Reply(done, cut_after=0 if first else None)
        line = {"path": f"tally-{number}", "content": f"{number}\n", "mode": "append"}
        call = ToolCall("fs_write", line, f"job-{number}")
        if job.kind != "free":
            command = {"command": f"echo {number} >> tally; sleep 0.05"}
            call = ToolCall("shell_exec", command, f"job-{number}")
        return Reply(tool_calls=[call])
