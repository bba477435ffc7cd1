"""What schedules cost while none is due: the CPU time and memory of Sayso's own processes."""

import argparse
import asyncio
import statistics
from datetime import UTC, datetime

from tests.harness.world import World

_SETTLE_SECONDS = 10


def schedules(count: int) -> dict[str, dict[str, str]]:
    """Crons, intervals and single times in turn. The soonest is hours away."""
    hour = (datetime.now(UTC).hour + 12) % 24
    triggers = {}
    for n in range(count):
        when = {"cron": f"{n % 60} {hour} * * *"}, {"every": f"{600 + n}m"}, {"at": f"{600 + n}m"}
        triggers[f"job-{n}"] = when[n % 3] | {"prompt": f"Look at number {n}."}
    return triggers


def cpu_seconds(world: World) -> float:
    return float(sum(sum(process.cpu_times()[:2]) for process in world.assistant.family()))


async def measure(count: int, seconds: float) -> tuple[float, float, float]:
    """Idle CPU in percent of a core, memory in MB, and the seconds of CPU that the start took."""
    async with World() as world:
        await world.operator("telegram")
        world.assistant.configure(timezone="UTC", triggers=schedules(count))
        await world.start()
        await asyncio.sleep(_SETTLE_SECONDS)
        before = cpu_seconds(world)
        await asyncio.sleep(seconds)
        used = cpu_seconds(world) - before
        memory = [process.memory_full_info() for process in world.assistant.family()]
        pss = sum(getattr(each, "pss", each.uss) for each in memory)  # macOS has no PSS.
        with world.assistant.database() as db:
            assert db.value("SELECT count(due) FROM jobs WHERE state = 'active'") == count
        assert not world.model.requests
    return 100 * used / seconds, pss / 1e6, before


async def compare(count: int, seconds: float, rounds: int) -> None:
    results: dict[int, list[tuple[float, float, float]]] = {0: [], count: []}
    for _ in range(rounds):
        for number, measured in results.items():
            measured.append(await measure(number, seconds))
    print("Schedules  Idle CPU, median (range)  Memory, PSS  CPU to start")
    for number, measured in results.items():
        idle, memory, start = map(statistics.median, zip(*measured, strict=True))
        spread = f"({min(measured)[0]:.2f} to {max(measured)[0]:.2f})"
        print(f"{number:9,}  {idle:8.2f}% {spread}  {memory:8.0f} MB  {start:10.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schedules", type=int, default=1000)
    parser.add_argument("--idle", type=float, default=60, help="seconds to watch it idle")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    asyncio.run(compare(options.schedules, options.idle, options.rounds))


if __name__ == "__main__":
    main()
