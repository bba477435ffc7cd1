"""Prints messages, and reads lines without blocking the event loop."""

import asyncio
import contextlib
import os
import re
import sys
import textwrap
import threading
from collections.abc import Sequence
from typing import TextIO

from wire.outbound import Block

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def show(blocks: Sequence[Block], stream: TextIO, asides: TextIO | None = None) -> None:
    """No text can move the cursor or restyle the terminal."""
    for block in blocks:
        text = _CONTROL.sub("\ufffd", block.text.replace("\r\n", "\n"))
        if block.style == "code" and len(blocks) > 1 and block is not blocks[0]:
            text = textwrap.indent(text, "    ")
        print(text, file=asides if asides and block.style == "aside" else stream, flush=True)


class Keyboard:
    def __init__(self) -> None:
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()
        threading.Thread(target=self._read, args=(loop,), daemon=True).start()

    async def line(self) -> str | None:
        """The next line, or None at the end of input."""
        if (line := await self._lines.get()) is None:
            self._lines.put_nowait(None)
        return line

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        # A reader of its own: one that is left blocking on sys.stdin would hang the exit.
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            with (
                contextlib.suppress(OSError),
                open(os.dup(0), encoding=sys.stdout.encoding, errors="replace") as source,
            ):
                for line in source:
                    loop.call_soon_threadsafe(self._lines.put_nowait, line.strip())
            loop.call_soon_threadsafe(self._lines.put_nowait, None)
