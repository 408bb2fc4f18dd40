"""A backend on loopback that sends tool calls to a running program, and times each from event to result."""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from aiohttp import web

from benchmark.designs import BenchmarkError
from benchmark.timing import AGENT, ENVIRONMENT, Run

_PATIENCE = 300


class Backend:
    def __init__(self) -> None:
        self.client_pid = 0
        self.stream: asyncio.Future[web.StreamResponse] = asyncio.Future()
        self._results: dict[int, asyncio.Future[tuple[float, Any]]] = {}
        self._ids = itertools.count(1)

    async def call(self, tool: str, /, **arguments: str) -> Run:
        number = next(self._ids)
        event = {"jsonrpc": "2.0", "id": number, "method": "tools/call"}
        data = json.dumps(event | {"params": {"name": tool, "arguments": arguments}})
        answered = self._results.setdefault(number, asyncio.Future())
        async with asyncio.timeout(_PATIENCE):
            stream = await self.stream
            start = time.perf_counter()
            await stream.write(f"event: tool_call\ndata: {data}\n\n".encode())
            end, reply = await answered
        if "result" not in reply or reply["result"].get("isError"):
            raise BenchmarkError(f"{tool} failed: {str(reply)[:500]}")
        return Run(end - start, reply["result"]["content"][0]["text"])

    def peak_memory(self) -> int:
        """The sum of the highest resident sizes of the program and of its living children."""
        pids = [self.client_pid]
        for pid in pids:
            for thread in Path(f"/proc/{pid}/task").iterdir():
                pids += map(int, (thread / "children").read_text().split())
        return sum(peak_memory_in(Path(f"/proc/{pid}/status").read_text()) for pid in pids)

    async def dialog(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        self.stream.set_result(response)
        await asyncio.Event().wait()  # Until the program goes.
        return response

    async def result(self, request: web.Request) -> web.Response:
        body = await request.read()
        end, reply = time.perf_counter(), json.loads(body)
        self._results.pop(reply["id"]).set_result((end, reply))
        return web.json_response({"success": True})


def peak_memory_in(status: str) -> int:
    return 1024 * sum(map(int, re.findall(r"VmHWM:\s*(\d+) kB", status)))


def daemon(workspace: Path) -> AbstractAsyncContextManager[Backend]:
    return _serving(lambda url: [*AGENT, "--json", "--backend", url], workspace)


def bare_echo(file: Path) -> AbstractAsyncContextManager[Backend]:
    return _serving(lambda url: [sys.executable, str(Path(__file__).with_name("echo.py")), url, file.name], file.parent)


@asynccontextmanager
async def _serving(command: Callable[[str], Sequence[str]], folder: Path) -> AsyncIterator[Backend]:
    backend, application = Backend(), web.Application(client_max_size=1 << 26)
    application.add_routes([web.post("/api/dialog/stream", backend.dialog)])
    application.add_routes([web.post("/api/tool/result", backend.result)])
    runner = web.AppRunner(application, handler_cancellation=True, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    words = command(f"http://127.0.0.1:{runner.addresses[0][1]}")
    process = await asyncio.create_subprocess_exec(
        *words, cwd=folder, env=ENVIRONMENT, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL
    )
    ended = asyncio.ensure_future(process.wait())
    try:
        assert process.stdin
        process.stdin.write(b'{"type": "message", "text": "Measure."}\n')
        first: list[asyncio.Future[Any]] = [backend.stream, ended]
        await asyncio.wait(first, timeout=_PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        if not backend.stream.done():
            raise BenchmarkError(f"`{' '.join(words)}` never opened a dialog; see what it printed above.")
        backend.client_pid = process.pid
        yield backend
    finally:
        if process.returncode is None:
            process.terminate()
        await ended
        await runner.cleanup()
