"""Keeps a child process running, for exactly as long as the daemon lives."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence

from adapters.process import GIVE_UP

log = logging.getLogger(__name__)
Process = asyncio.subprocess.Process
_STEADY_SECONDS = 120
_INHERITED = ("PATH", "HOME", "LANG", "TZ", "TMPDIR", "PYTHON", "LC_", "SSL_CERT_")


async def spawn(
    command: Sequence[str], variables: Mapping[str, str] | None = None, *, quiet: bool = False
) -> Process:
    """The child gets none of our secrets. It must exit at the end of its standard input."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if name.startswith(_INHERITED) or name.upper().endswith("_PROXY")
    }
    return await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL if quiet else None,
        env={**inherited, **(variables or {})},
        cwd="/",
        start_new_session=True,  # Ctrl-C is for the daemon, which stops its children in order.
    )


async def dismiss(process: Process) -> None:
    assert process.stdin
    process.stdin.close()
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
    try:
        await asyncio.wait_for(process.wait(), 3)
    except TimeoutError:
        process.kill()
        await process.wait()


async def supervise(
    name: str,
    start: Callable[[], Awaitable[Process]],
    longest_pause: float,
    died: Callable[[int], None] = lambda crashes: None,
    process: Process | None = None,
) -> None:
    """Restart the child each time that it dies, ever more slowly while that keeps happening."""
    crashes = 0
    while True:
        began = time.monotonic()
        process = process or await start()
        try:
            code = await process.wait()
        finally:
            await dismiss(process)
        if code == GIVE_UP:
            return
        process = None
        crashes = 1 if time.monotonic() - began > _STEADY_SECONDS else crashes + 1
        pause = min(0.05 * 2 ** min(crashes, 20), longest_pause)
        log.info("%s ended with code %d. Starting it again in %.1f s.", name, code, pause)
        died(crashes)
        await asyncio.sleep(pause)
