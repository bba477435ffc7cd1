"""The measures that are taken of Sayso only. Each gives seconds, or None if it cannot run here."""

import asyncio
import shutil
import signal
import statistics
import time

from bench.contenders import Sayso
from tests.harness import docker
from tests.harness.model import Held, call, say

_TIMES = 9


async def resume(sayso: Sayso) -> float:
    """From the launch after a kill -9 to the interrupted turn's next request to the model."""
    times = []
    async with sayso.world() as (world, operator):
        await world.start()
        for number in range(3):
            world.model.will(held := Held(say("Never sent")))
            await operator.says(f"interrupted {number}")
            await held.asked.wait()
            await world.assistant.stop(signal.SIGKILL)
            began = time.monotonic()
            await world.assistant.launch()
            await operator.sees(f"You said: interrupted {number}")
            times.append(world.model.requests[-1].at - began)
    return float(statistics.median(times))


async def status(sayso: Sayso) -> float:
    times = []
    async with sayso.world() as (world, _):
        await world.start()
        for _ in range(_TIMES):
            began = time.monotonic()
            ran = await world.assistant.cli("status")
            times.append(time.monotonic() - began)
            assert ran.code == 0, ran
    return statistics.median(times)


async def tap_in_bubblewrap(sayso: Sayso) -> float | None:
    return await _tap(sayso, {"backend": "bubblewrap"}) if shutil.which("bwrap") else None


async def tap_in_docker(sayso: Sayso) -> float | None:
    if not docker.possible():
        return None
    async with docker.engine() as host:
        sandbox = {"backend": "docker", "image": docker.IMAGE, "pull": False}
        return await _tap(sayso, sandbox, DOCKER_HOST=host)


async def _tap(sayso: Sayso, sandbox: dict[str, object], **env: str) -> float:
    """The command's first act is to make a file, which the kernel stamps with the time."""
    times = []
    async with sayso.world() as (world, operator):
        world.assistant.configure(sandbox=sandbox, roles={"default": {"ask": ["shell.exec"]}})
        await world.start(**env)
        for number in range(_TIMES):
            world.model.will(call("shell_exec", command=f": > began{number}"), say("Over."))
            await operator.says("Go")
            card = await operator.sees_card()
            await asyncio.sleep(0.5)  # Someone reads it.
            tapped = time.time()
            await operator.presses("Approve", on=card)
            await operator.sees("Over.")
            times.append((world.assistant.workspace / f"began{number}").stat().st_mtime - tapped)
    return float(statistics.median(times))
