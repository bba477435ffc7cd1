"""The command line in a real terminal."""

import asyncio
import contextlib
import os
import pty

from tests.harness.waiting import until


class Terminal:
    def __init__(self, assistant, *arguments):
        self._assistant = assistant
        self._arguments = arguments
        self._read = 0
        self._output = b""

    @property
    def screen(self):
        return self._output.decode(errors="replace")

    async def __aenter__(self):
        self._ours, theirs = pty.openpty()
        self.process = await asyncio.create_subprocess_exec(
            *self._assistant.program,
            *self._arguments,
            env=self._assistant.env,
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            start_new_session=True,
        )
        os.close(theirs)
        asyncio.get_running_loop().add_reader(self._ours, self._receive)
        return self

    async def __aexit__(self, *error):
        with contextlib.suppress(ProcessLookupError):
            self.process.kill()
        await self.process.wait()
        asyncio.get_running_loop().remove_reader(self._ours)
        os.close(self._ours)
        assert "Traceback" not in self.screen, self.screen

    def types(self, line):
        os.write(self._ours, f"{line}\n".encode())

    async def shows(self, text):
        await until(lambda: text in self.screen[self._read :], lambda: self.screen)
        self._read = self.screen.index(text, self._read) + len(text)

    def _receive(self):
        try:
            self._output += os.read(self._ours, 1 << 16)
        except OSError:  # The program has ended.
            asyncio.get_running_loop().remove_reader(self._ours)
