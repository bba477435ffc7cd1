"""How quick and how light Sayso is, on Telegram alone, with a model that answers at once."""

import argparse
import asyncio
import signal
import statistics
import time
from typing import Any

from tests.harness.model import Held, say
from tests.harness.world import World


async def reply_time(operator: Any, text: str) -> float:
    """By the simulator's clock: from the message's arrival there to the answer's."""
    sent = await operator.says(text)
    return float((await operator.sees(f"You said: {text}")).sent_at - sent.sent_at)


async def cold_start(world: World, operator: Any) -> float:
    await world.assistant.stop()
    await world.assistant.launch()
    return await reply_time(operator, "hi")


async def resume(world: World, operator: Any) -> float:
    """From the launch after a kill -9 to the interrupted turn's next request to the model."""
    held = Held(say("Never sent"))
    world.model.will(held)
    await operator.says("interrupted")
    await held.asked.wait()
    await world.assistant.stop(signal.SIGKILL)
    began = time.monotonic()
    await world.assistant.launch()
    await operator.sees("You said: interrupted")
    return float(world.model.requests[-1].at - began)


async def measure(idle_seconds: float) -> None:
    async with World() as world:
        operator = await world.operator("telegram")
        starts = [await cold_start(world, operator)]
        greeting = world.model.requests[0].size
        starts += [await cold_start(world, operator) for _ in range(4)]
        print(f"Start to first reply, median   {statistics.median(starts):.2f} s")
        print(f"Kill to turn resumed           {await resume(world, operator):.2f} s")

        await asyncio.sleep(2)
        before = sum(sum(process.cpu_times()[:2]) for process in world.assistant.family())
        await asyncio.sleep(idle_seconds)
        used = sum(sum(process.cpu_times()[:2]) for process in world.assistant.family()) - before
        memory = [process.memory_full_info() for process in world.assistant.family()]
        pss = sum(getattr(each, "pss", each.uss) for each in memory)  # macOS has no PSS.
        print(f"Idle memory, PSS               {pss / 1e6:.0f} MB")
        print(f"Idle CPU                       {100 * used / idle_seconds:.2f}%")

        await operator.says("/new")
        times = [await reply_time(operator, f"message {number}") for number in range(50)]
        print(f"Message to reply, median       {1000 * statistics.median(times):.1f} ms")

        began = time.monotonic()
        for number in range(200):
            if number % 10 == 0:
                await operator.says("/new")
            await operator.says(f"burst {number}")
        await operator.sim.wait_for(
            lambda: sum("burst" in message.text for message in operator.unread) == 200, 120
        )
        rate = 200 / (operator.messages[-1].sent_at - began)
        print(f"Turns a second, 20 at once     {rate:.0f}")
        print(f'Model request for "hi"         {greeting:,} bytes')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=float, default=30, help="seconds to watch it idle")
    asyncio.run(measure(parser.parse_args().idle))


if __name__ == "__main__":
    main()
