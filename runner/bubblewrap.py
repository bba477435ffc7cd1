"""Runs commands in bubblewrap, on the host's own read-only system folders."""

import asyncio
import contextlib
import os
import re
import shutil
import sys
from pathlib import Path

from runner.command import ENVIRONMENT, LAUNCHER, Finished, Limits, Output, Unavailable, Walls

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
_SETTINGS = ("alternatives", "ld.so.cache", "localtime", "ssl/certs")
_MEMORY = re.compile(r"^Rss(?:Anon|Shmem):\s+(\d+)", re.MULTILINE)
_WATCH_EVERY = 0.05


class Bubblewrap:
    name = "bubblewrap"
    remedy = "" if sys.platform == "darwin" else "install bubblewrap (sudo apt install bubblewrap)"

    def __init__(self, limits: Limits) -> None:
        self._limits = limits

    async def prepare(self) -> None:
        # Some hosts forbid user namespaces, and only a run shows it.
        trial = await self.run("true", Walls(Path("/usr")))
        if trial.exit_code != 0:
            raise Unavailable(f"bubblewrap cannot start here ({trial.output.strip()})")

    async def run(self, command: str, walls: Walls) -> Finished:
        if not (program := shutil.which("bwrap")):
            raise Unavailable("bubblewrap is not installed")
        limits, output = self._limits, Output(self._limits)
        # These bind each process, and root is exempt from the second. `_watch` covers the sum.
        ceilings = (
            f"ulimit -d {limits.memory_mb << 10}; ulimit -c 0;"
            f"{{ ulimit -u {limits.processes} || ulimit -p {limits.processes}; }} 2>/dev/null"
        )
        process = await asyncio.create_subprocess_exec(
            *(program, *self._options(walls), "/bin/sh", "-c", ceilings + LAUNCHER, "sh", command),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=ENVIRONMENT,
            start_new_session=True,
        )
        tasks = [
            asyncio.create_task(job) for job in (_drain(process, output), self._watch(process))
        ]
        try:
            done, _ = await asyncio.wait(
                tasks, timeout=limits.seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            for task in tasks:
                task.cancel()
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            assert process.stdin
            process.stdin.close()
            await asyncio.wait(tasks)
            await process.communicate()
        limit = done.pop().result() if done else "time"
        return Finished(output.text(), None if limit else process.returncode, limit)

    def _options(self, walls: Walls) -> list[str]:
        options = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        for folder in _SYSTEM:
            if os.path.islink(folder):
                options += ["--symlink", os.readlink(folder), folder]
            else:
                options += ["--ro-bind-try", folder, folder]
        for name in _SETTINGS:
            options += ["--ro-bind-try", f"/etc/{name}", f"/etc/{name}"]
        options += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        for scratch in ("/tmp", "/dev/shm"):
            options += ["--size", str(self._limits.memory_mb << 19), "--tmpfs", scratch]
        for path in map(str, walls.mounted()):
            options += ["--bind", path, path]
        for path in map(str, walls.masked()):
            empty = ["--tmpfs", path] if os.path.isdir(path) else ["--bind", "/dev/null", path]
            options += [*empty, "--remount-ro", path]
        options += ["--remount-ro", "/dev", "--remount-ro", "/"]
        return [*options, "--chdir", str(walls.workspace)]

    async def _watch(self, process: asyncio.subprocess.Process) -> str:
        """Return the name of a limit once the sandbox's processes together pass it."""
        while True:
            await asyncio.sleep(_WATCH_EVERY)
            count = kilobytes = 0
            waiting = [str(process.pid)]
            while waiting:
                count += 1
                folder = Path("/proc", waiting.pop())
                with contextlib.suppress(OSError):  # It has just ended.
                    status = (folder / "status").read_text(errors="replace")
                    kilobytes += sum(map(int, _MEMORY.findall(status)))
                    for thread in (folder / "task").iterdir():
                        waiting += (thread / "children").read_text().split()
                if count > self._limits.processes:
                    return "processes"
            if kilobytes > self._limits.memory_mb << 10:
                return "memory"


async def _drain(process: asyncio.subprocess.Process, output: Output) -> str:
    assert process.stdout
    while data := await process.stdout.read(1 << 16):
        output.add(data)
        if output.flooded:
            return "output"
    await process.wait()
    return ""
