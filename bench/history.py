"""What a turn costs as its conversation grows."""

import argparse
import asyncio

from bench.speed import reply_time
from tests.harness.world import World

_BURST = 100


async def measure(turns: int) -> None:
    async with World() as world:
        operator, model, sent = await world.operator("telegram"), world.model, 0
        world.assistant.configure(model={"working_tokens": 4000})  # Full long before turn 100.
        await world.start()

        def words(number: int) -> str:
            return f"message {number} " + "and some ordinary words " * 20

        for size in (100, 1000, turns):
            while sent < size - _BURST:
                for number in range(sent, sent := sent + _BURST):
                    await operator.says(words(number))
                await operator.sees(words(sent - 1).strip(), patience=600)
                operator.sim.chat(operator.id).messages.clear()
                operator.catches_up()
                model.requests.clear()
            daemon = world.assistant.family()[0]
            before = sum(daemon.cpu_times()[:2])
            for number in range(sent, sent := sent + _BURST):
                await reply_time(operator, words(number).strip())
            used = (sum(daemon.cpu_times()[:2]) - before) / _BURST
            largest = max(request.size for request in model.requests[-_BURST:])
            print(f"To turn {sent:6,}: {1000 * used:.0f} ms of CPU, {largest // 1000} KB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=10_000)
    asyncio.run(measure(parser.parse_args().turns))


if __name__ == "__main__":
    main()
