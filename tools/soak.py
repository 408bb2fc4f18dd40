"""Soaks the daemon: many mixed calls over many turns, with cut streams, 5xx replies, cancels and a killed worker.

Exits with 1 if a result was lost, doubled or wrong, if a process or a file descriptor leaked, or if memory grew by
more than a tenth after the first tenth of the calls. Linux only: it reads /proc.
"""

import argparse
import asyncio
import json
import os
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from aiohttp import web

CALLS_A_TURN = 20
BURST = 4  # Calls in flight at once, and so the most connections that can be kept alive between turns.
PATIENCE = 120  # Seconds. It only turns a hang into a failure.
BENCH = "tb/tb_stopwatch.v"
LOG = "ERROR at 70 ns: seconds = 11, expected 01"
CALLS: list[tuple[float, str, dict[str, str]]] = [
    (40, "file_read", {"path": "notes.txt"}),
    (15, "file_write", {"path": "notes.txt"}),
    (10, "file_list", {}),
    (4, "file_read", {"path": "absent.v"}),
    (4, "knowledge_save", {}),
    (4, "knowledge_load", {}),
    (18, "waveform_summary", {"vcdPath": "vcd/tb_stopwatch.vcd", "signals": "seconds,*carry", "checkpoints": "70ns"}),
    (3, "syntax_check", {"code": "module m; endmodule"}),
    (1.5, "simulation", {"rtlPath": "rtl", "tbPath": BENCH}),
    (0.5, "waveform_trace", {"verilogPath": "rtl", "vcdPath": "vcd/tb_stopwatch.vcd", "simOutput": LOG}),
]


@dataclass(frozen=True)
class Footprint:
    daemon_bytes: int
    worker_bytes: int
    descriptors: int
    processes: int


def children_of(pid: int) -> list[int]:
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [int(child) for child in listing.read_text().split()]
    return found


def child_running(pid: int, program: str) -> int | None:
    for child in children_of(pid):
        with suppress(OSError):
            if program.encode() in Path(f"/proc/{child}/cmdline").read_bytes():
                return child
    return None


def footprint(pid: int) -> Footprint:
    worker = child_running(pid, "worker_loop") or pid
    sizes = (int(Path(f"/proc/{it}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") for it in (pid, worker))
    descriptors = sum(len(os.listdir(f"/proc/{it}/fd")) for it in (pid, worker))
    return Footprint(next(sizes), next(sizes), descriptors, len(children_of(pid)))


class Soak:
    def __init__(self, seed: int) -> None:
        self.dice = random.Random(seed)
        self.faults: Counter[str] = Counter()
        self.received: Counter[int] = Counter()
        self.wrong: list[str] = []
        self.sent: dict[int, str | None] = {}  # Each call that is owed a result, and the text that it must have.
        self._notes = ""
        self._arrived = asyncio.Event()

    async def run(self, workspace: Path, turns: int) -> tuple[Footprint, Footprint, list[int]]:
        """The footprint early and at the end, and the daemon's children that outlived it."""
        application = web.Application()
        application.router.add_post("/api/dialog/stream", self._dialog)
        application.router.add_post("/api/tool/result", self._result)
        runner = web.AppRunner(application, access_log=None, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        command = [
            "-m",
            "iccoder_agent",
            "--json",
            "--mode",
            "auto",
            "--backend",
            f"http://127.0.0.1:{runner.addresses[0][1]}",
        ]
        pipe = asyncio.subprocess.PIPE
        self.daemon = await asyncio.create_subprocess_exec(
            sys.executable, *command, cwd=workspace, stdin=pipe, stdout=pipe, limit=1 << 20
        )
        try:
            measured = []
            for turn in range(turns):
                is_measured = turn in (max(1, turns // 10) - 1, turns - 1)
                kinds = ["plain"] * 16 + ["cut", "cut", "cancel", "kill"]
                await self._turn("full" if is_measured or not turn else self.dice.choice(kinds))
                measured += [footprint(self.daemon.pid)] if is_measured else []
            children = children_of(self.daemon.pid)
            assert self.daemon.stdin
            self.daemon.stdin.close()
            await asyncio.wait_for(self.daemon.communicate(), PATIENCE)
            await asyncio.sleep(1)
            return measured[0], measured[-1], [child for child in children if _is_alive(child)]
        finally:
            with suppress(ProcessLookupError):
                self.daemon.kill()
            await runner.cleanup()

    async def _turn(self, kind: str) -> None:
        assert self.daemon.stdout
        self.faults[kind] += 1
        self._tell(type="message", text=kind)
        while (event := json.loads(await asyncio.wait_for(self.daemon.stdout.readline(), PATIENCE)))[
            "type"
        ] != "turn_end":
            pass
        if event["status"] != {"cut": "error", "cancel": "cancelled"}.get(kind, "done"):
            self.wrong.append(f"a {kind} turn ended as {event['status']}")

    def _tell(self, **command: str) -> None:
        assert self.daemon.stdin
        self.daemon.stdin.write(json.dumps(command).encode() + b"\n")

    async def _dialog(self, request: web.Request) -> web.StreamResponse:
        kind = (await request.json())["message"]
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        chosen = self.dice.choices(CALLS, [weight for weight, _, _ in CALLS], k=CALLS_A_TURN)
        if kind == "full":  # Every tool, so that the footprints compare like with like.
            chosen[: len(CALLS)] = [CALLS[1], CALLS[-2], *CALLS[2:-2], CALLS[-1], CALLS[0]]
        elif kind == "cut":  # A lost stream waits only briefly for calls that are under way.
            chosen[-BURST:] = CALLS[:BURST]
        for position, (_, tool, arguments) in enumerate(chosen):
            if position % BURST == 0:
                await self._all_answered()
            await stream.write(self._call(tool, dict(arguments)))
            if (
                kind == "kill"
                and position == CALLS_A_TURN // 2
                and (worker := child_running(self.daemon.pid, "worker_loop"))
            ):
                os.kill(worker, signal.SIGKILL)
        if kind == "cut":
            await stream.write(b'event: text_delta\ndata: {"te')
            return stream
        await self._all_answered()
        if kind == "cancel":
            await stream.write(_event("tool_call", _request(0, "simulation", {"rtlPath": "", "tbPath": "endless.v"})))
            while not child_running(self.daemon.pid, "-n\0-i"):
                await asyncio.sleep(0.01)
            self._tell(type="cancel")
            await asyncio.sleep(PATIENCE)
        await stream.write(_event("complete", {"status": "done"}))
        return stream

    def _call(self, tool: str, arguments: dict[str, str]) -> bytes:
        number = len(self.sent) + 1
        if tool == "file_write":
            arguments["content"] = self._notes = f"// 第 {number} 次\n"
        elif tool == "knowledge_save":
            arguments["data"] = json.dumps({"call": number})
        self.sent[number] = self._notes if (tool, arguments.get("path")) == ("file_read", "notes.txt") else None
        return _event("tool_call", _request(number, tool, arguments))

    async def _all_answered(self) -> None:
        while any(
            number not in self.received for number in range(max(1, len(self.sent) - BURST + 1), len(self.sent) + 1)
        ):
            self._arrived.clear()
            await self._arrived.wait()

    async def _result(self, request: web.Request) -> web.Response:
        body = await request.json()
        if self.dice.random() < 0.02:
            self.faults["5xx"] += 1
            return web.Response(status=self.dice.choice([500, 502, 503]))
        self.received[body["id"]] += 1
        text = body["result"]["content"][0]["text"] if "result" in body else None
        if text is None or self.sent.get(body["id"]) not in (None, text) or "crashed" in text:
            self.wrong.append(f"call {body['id']}: {str(body)[:200]}")
        self._arrived.set()
        return web.json_response({"success": True})


def _request(number: int, tool: str, arguments: dict[str, str]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def _event(name: str, data: dict[str, Any]) -> bytes:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n".encode()


def _is_alive(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def soak(turns: int, seed: int) -> dict[str, tuple[bool, str]]:
    """Each promise: whether it held, and what was measured."""
    run = Soak(seed)
    with tempfile.TemporaryDirectory(prefix="iccoder-soak-") as folder:
        shutil.copytree(str(resources.files("iccoder_agent.embedded") / "demo"), folder, dirs_exist_ok=True)
        Path(folder, "endless.v").write_text("module endless; initial forever #1; endmodule\n")
        early, late, orphans = asyncio.run(run.run(Path(folder), turns))
    lost, doubled = len(run.sent.keys() - run.received.keys()), sum(count > 1 for count in run.received.values())
    sizes = [(it.daemon_bytes + it.worker_bytes) / (1 << 20) for it in (early, late)]
    return {
        "results": (
            not (lost or doubled or run.wrong),
            f"{len(run.sent)} calls, {dict(run.faults)}: "
            f"{lost} lost, {doubled} doubled, {len(run.wrong)} wrong {run.wrong[:3]}",
        ),
        "processes": (
            late.processes <= early.processes and not orphans,
            f"{early.processes} → {late.processes} children, {len(orphans)} left at exit",
        ),
        "descriptors": (late.descriptors <= early.descriptors + BURST, f"{early.descriptors} → {late.descriptors}"),
        "memory": (sizes[1] <= 1.1 * sizes[0], f"{sizes[0]:.1f} → {sizes[1]:.1f} MiB, daemon and worker"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=500, help=f"each of {CALLS_A_TURN} calls (500)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    promises = soak(options.turns, options.seed)
    for name, (held, measured) in promises.items():
        print(f"{'ok    ' if held else 'FAILED'} {name}: {measured}")
    sys.exit(not all(held for held, _ in promises.values()))


if __name__ == "__main__":
    main()
