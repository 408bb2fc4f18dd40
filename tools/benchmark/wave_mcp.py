"""The first driver query of `wave-mcp`, over stdio, with empty caches."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any

from benchmark.designs import BenchmarkError
from benchmark.timing import ENVIRONMENT


def first_driver_query(program: Path, dump: Path, sources: list[Path], top: str, signal: str, scratch: Path) -> float:
    """Seconds from the start of the process to the answer. `scratch` is an empty folder."""
    copy = scratch / dump.name  # It keeps a converted dump beside the original.
    copy.write_bytes(dump.read_bytes())
    roots = {"WAVE_MCP_SESSION_ROOT": str(scratch / "sessions"), "WAVE_MCP_CACHE_ROOT": str(scratch / "cache")}
    start = time.perf_counter()
    with subprocess.Popen(
        [program, "--transport", "stdio"], cwd=scratch, env=ENVIRONMENT | roots, text=True,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
    ) as server:  # fmt: skip

        def send(method: str, number: int | None = None, **params: Any) -> str:
            assert server.stdin and server.stdout
            message = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": number} if number else {})
            print(json.dumps(message), file=server.stdin, flush=True)
            if not number:
                return ""
            for line in server.stdout:
                if json.loads(line).get("id") == number:
                    return str(line)
            raise BenchmarkError(f"{program} ended before it answered; check that it is the wave-mcp program.")

        client = {"name": "benchmark", "version": "1"}
        send("initialize", 1, protocolVersion="2025-11-25", capabilities={}, clientInfo=client)
        send("notifications/initialized")
        session = {"wave_path": str(copy), "top": top, "filelist": list(map(str, sources))}
        opened = send("tools/call", 2, name="prepare_session", arguments=session)
        answer = send("tools/call", 3, name="signal_drivers", arguments={"path": signal})
        seconds = time.perf_counter() - start
    if not any(source.name in answer for source in sources):
        raise BenchmarkError(f"wave-mcp named no driver of {signal} (it needs vcd2fst): {opened[:400]} {answer[:400]}")
    return seconds
