"""What undo and redaction cost."""

import argparse
import asyncio
import statistics
import time
from typing import Any

from tests.harness.world import World
from wire.redact import redact

AWKWARD = ("word ", "sk-", "eyJ", "-----BEGIN PRIVATE KEY", "Ma.", "1", "\\nsk-a")


async def command_time(operator: Any, number: int) -> float:
    sent = await operator.says(f"!echo {number} >> changed; echo done {number}")
    return float((await operator.sees(f"done {number}", patience=300)).sent_at - sent.sent_at)


async def undo(files: int) -> None:
    async with World() as world:
        operator = await world.operator("telegram")
        await world.start()
        empty = statistics.median([await command_time(operator, n) for n in range(9)])
        for number in range(files):
            path = world.assistant.workspace / str(number // 50) / f"{number}.md"
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"Note {number}\n" * 200)
        await asyncio.sleep(2)  # A file that is newer is read again at each walk.
        first = await command_time(operator, 10)
        full = statistics.median([await command_time(operator, n) for n in range(11, 20)])
    print(f"A command, empty workspace     {1000 * empty:.0f} ms")
    print(f"Undo adds, {files:,} files        {1000 * (full - empty):.0f} ms")
    print(f"The first copy of them         {first:.1f} s")


def redaction() -> None:
    for megabytes in (1, 10):
        times = []
        for unit in AWKWARD:
            text, began = unit * (megabytes * 10**6 // len(unit)), time.process_time()
            redact(text, ["plum-ladder-4471"])
            times.append(time.process_time() - began)
        print(f"Redacting {megabytes:2} MB, worst input   {1000 * max(times):.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=20_000)
    asyncio.run(undo(parser.parse_args().files))
    redaction()


if __name__ == "__main__":
    main()
