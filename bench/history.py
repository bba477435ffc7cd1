"""What a turn costs as its conversation grows, and whether memory stays flat."""

import argparse
import asyncio
import os
from typing import Any

from bench.speed import reply_time
from bench.year import pss
from tests.harness.model import call, say
from tests.harness.world import World

_BURST = 100


def _words(number: int) -> str:
    return f"message {number} " + "and some ordinary words " * 20 + "end"


def _tools(number: int) -> list[Any]:
    """In ten turns: a write, a read, a memory and a search. In a hundred, a command too."""
    return {
        0: [call("shell_exec", command=f"echo {number} > count")] * (number % 100 == 0),
        1: [call("fs_write", path=f"note{number % 100}", content=_words(number))],
        3: [call("fs_read", path=f"note{(number - 2) % 100}")],
        5: [call("memory_write", topic=f"fact/{number}", content=f"Parcel {number} has come.")],
        7: [call("memory_read", query=f"parcel {number - 2}")],
    }.get(number % 10, [])


def _memory(world: World) -> str:
    assistant = world.assistant
    parts = {"daemon": assistant.family()[0], "adapter": assistant.child("telegram")}
    parts["nats-server"] = assistant.child("nats-server")
    return ", ".join(f"{name} {pss(process):.1f} MB" for name, process in parts.items())


async def attach(world: World, operator: Any) -> None:
    print(f"Before an attachment of 20 MB: {_memory(world)}")
    await operator.sim.say(file=operator.sim.file("document", "large", os.urandom(20_000_000)))
    await operator.sees("is saved as")
    print(f"At its answer:                 {_memory(world)}")
    await asyncio.sleep(5)
    print(f"Five seconds later:            {_memory(world)}")


async def measure(turns: int) -> None:
    async with World() as world:
        operator, model, sent = await world.operator("telegram"), world.model, 0
        world.assistant.configure(model={"working_tokens": 4000})  # Full long before turn 100.
        world.assistant.configure(spending={"day_tokens": 10**12, "month_tokens": 10**12})
        await world.start()
        daemon, marks = world.assistant.family()[0], {100, 1000, turns // 2, turns}
        while sent < turns:
            before = sum(daemon.cpu_times()[:2])
            for number in range(sent, sent := sent + _BURST):
                model.will(*_tools(number), say(f"You said: {_words(number)}"))
                await reply_time(operator, _words(number))
            if sent in marks:
                used = 1000 * (sum(daemon.cpu_times()[:2]) - before) / _BURST
                largest = max(request.size for request in model.requests) // 1000
                cost = f"{used:.0f} ms of CPU, {largest} KB at most"
                print(f"To turn {sent:6,}: {cost}; {_memory(world)}", flush=True)
            operator.sim.chat(operator.id).messages.clear()
            operator.catches_up()
            model.requests.clear()
        await attach(world, operator)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=10_000, help="a multiple of 200")
    asyncio.run(measure(parser.parse_args().turns))


if __name__ == "__main__":
    main()
