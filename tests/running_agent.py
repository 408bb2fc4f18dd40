"""The real program as a child, on pipes or on a terminal, driven from asyncio."""

import asyncio
import json
import os
import pty
from contextlib import asynccontextmanager, suppress

from project import AGENT
from scripted_backend import PATIENCE


class RunningAgent:
    def __init__(self, process, output, write):
        self.process, self._output, self._write = process, output, write
        self.seen = ""

    def type(self, text):
        self._write(text.encode())

    def send(self, **fields):
        self.type(json.dumps(fields) + "\n")

    async def expect(self, text):
        """What was printed up to and including `text`."""
        try:
            piece = (await self._output.readuntil(text.encode())).decode()
        except asyncio.IncompleteReadError as error:
            raise AssertionError(f"{text!r} never came: {self.seen}{error.partial.decode()}") from None
        self.seen += piece
        return piece

    async def event(self, kind, **fields):
        """The next JSON line of this type that has these fields."""
        while True:
            event = json.loads(await self.expect("\n"))
            if event["type"] == kind and fields.items() <= event.items():
                return event

    async def finish(self):
        """Closes a piped input, and returns the exit code."""
        if self.process.stdin:
            self.process.stdin.close()
            self.seen += (await self._output.read()).decode()
        code = await self.process.wait()
        assert "Traceback" not in self.seen
        return code


@asynccontextmanager
async def running_agent(project, *words, terminal=False, env=None):
    """Standard error is mixed into the output. `terminal` makes the input one, as when a person types."""
    options = {"cwd": project.root, "env": os.environ | (env or {}), "stderr": asyncio.subprocess.STDOUT}
    ours, theirs = pty.openpty() if terminal else (None, asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        *AGENT, *words, stdin=theirs, stdout=asyncio.subprocess.PIPE, **options
    )
    write = (lambda data: os.write(ours, data)) if terminal else process.stdin.write
    try:
        async with asyncio.timeout(PATIENCE):
            yield RunningAgent(process, process.stdout, write)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        if terminal:
            os.close(ours)
            os.close(theirs)
