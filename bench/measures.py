"""The measures that are taken of every assistant, in the same way."""

import asyncio
import itertools
import re
import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from bench.contenders import Contender, stop
from tests.harness.waiting import PATIENCE
from tests.harness.world import World
from tests.sim.model import Reply, Request
from tests.sim.telegram import TelegramSim
from tests.sim.telegram.state import Message

TOPICS = 20
_STARTS, _MESSAGES, _ROUNDS = 5, 20, 5
_FORUM = -1001234567890
_PING = re.compile(r"ping(\d+)")
_NUMBERS = itertools.count(1)


@dataclass(frozen=True)
class Figures:
    start: float
    memory: float
    reply: float
    turns: float
    request: float
    cpu: float
    size: float


def answer(text: str) -> str:
    """Tells one message's answer from another's, whatever an assistant wraps around the text."""
    numbers = _PING.findall(text)
    return f"pong{numbers[-1]} over" if numbers else "Good day"


def script(request: Request) -> Reply:
    return Reply(answer(request.last_user_text))


async def answers(sim: TelegramSim, asked: Sequence[Message]) -> list[tuple[Message, float]]:
    """Wait until some are answered. Gives those, each with the time when its answer showed."""
    wanted = {answer(message.text): message for message in asked}
    chat, oldest = asked[0].chat, min(message.id for message in asked)

    def found() -> list[tuple[Message, float]]:
        since = itertools.takewhile(lambda m: m.id > oldest, reversed(chat.messages.values()))
        return [
            (question, next(version.at for version in message.history if text in version.text))
            for message in since
            if message.from_bot
            for text, question in wanted.items()
            if text in message.text
        ]

    return await sim.wait_for(found, PATIENCE)


async def reply_time(sim: TelegramSim) -> float:
    await asyncio.sleep(0.2)  # The last turn is wound up first.
    sent = await sim.say(f"ping{next(_NUMBERS)}")
    [(_, at), *_] = await answers(sim, [sent])
    return at - sent.sent_at


async def start_time(world: World, sim: TelegramSim, text: str) -> float:
    """The message is sent at the first poll, since Hermes drops any that was waiting."""
    await stop(world)
    sim.calls.clear()
    began = time.monotonic()
    await world.assistant.launch()
    async with asyncio.timeout(PATIENCE):
        while not any(call.method == "getUpdates" for call in sim.calls):
            await asyncio.sleep(0.005)
    [(_, at), *_] = await answers(sim, [await sim.say(text)])
    return at - began


def cpu_seconds(process: psutil.Process) -> float:
    """Of all its threads, and of the children that it has waited for."""
    times = process.cpu_times()
    own = times.user + times.system
    if sys.platform == "linux":  # Those are ticks of 10 ms. Its CPU clock counts nanoseconds.
        own = time.clock_gettime(~process.pid << 3 | 2)  # The id from clock_getcpuclockid(3).
    return float(own + times.children_user + times.children_system)


async def idle(world: World, seconds: float) -> tuple[float, float]:
    """The share of one core, and then the memory in bytes."""
    await asyncio.sleep(5)
    before, began = sum(map(cpu_seconds, world.assistant.family())), time.monotonic()
    await asyncio.sleep(seconds)
    used = sum(map(cpu_seconds, world.assistant.family())) - before
    share = used / (time.monotonic() - began)
    memory = [process.memory_full_info() for process in world.assistant.family()]
    return share, sum(getattr(each, "pss", each.uss) for each in memory)  # macOS has no PSS.


async def round_time(sim: TelegramSim, topics: Sequence[int]) -> float:
    """From a message in every topic at once to the last of their answers."""
    await asyncio.sleep(1)  # Hermes takes a message that follows an answer for an interruption.
    waiting = {}
    for topic in topics:
        text = f"@{sim.bot_username} ping{next(_NUMBERS)}"
        sent = await sim.say(text, chat_id=_FORUM, thread_id=topic)
        waiting[sent.id] = sent
    began, ended = min(sent.sent_at for sent in waiting.values()), 0.0
    while waiting:
        for sent, at in await answers(sim, list(waiting.values())):
            waiting.pop(sent.id, None)
            ended = max(ended, at)
    return ended - began


async def turn_rate(world: World, sim: TelegramSim) -> float:
    topics = [sim.topic(_FORUM, f"Topic {number}") for number in range(TOPICS)]
    await round_time(sim, topics)  # It opens the conversations.
    times = [await round_time(sim, topics) for _ in range(_ROUNDS)]
    asked = (message for message in sim.messages(_FORUM) if not message.from_bot)
    places = {number: sent.thread_id for sent in asked for number in _PING.findall(sent.text)}
    for request in world.model.requests:
        seen = {places[n] for n in _PING.findall(request.raw.decode()) if n in places}
        assert len(seen) <= 1, "The topics did not each have a conversation of their own."
    return TOPICS / statistics.median(times)


async def greeting_size(contender: Contender) -> int:
    async with contender.world() as (world, operator):
        world.model.script = script
        contender.offer_every_tool(world)
        await start_time(world, operator.sim, "hi")
        return next(request.size for request in world.model.requests if request.tools)


async def measure(contender: Contender, idle_seconds: float) -> Figures:
    print(f"Measuring {contender.name}", file=sys.stderr)
    request = await greeting_size(contender)  # First, so that its files are in the page cache.
    async with contender.world() as (world, operator):
        sim, world.model.script = operator.sim, script
        starts = [await start_time(world, sim, f"ping{next(_NUMBERS)}") for _ in range(_STARTS)]
        cpu, memory = await idle(world, idle_seconds)
        replies = [await reply_time(sim) for _ in range(_MESSAGES)]
        turns = await turn_rate(world, sim)
    start, reply = statistics.median(starts), statistics.median(replies)
    return Figures(start, memory, reply, turns, request, cpu, contender.weight())
