"""The least that an aiohttp client can do for a `file_read`: it posts a fixed text for each event."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def echo(url: str, text: str) -> None:
    async with aiohttp.ClientSession(url) as session, session.post("/api/dialog/stream", json={}) as stream:
        async for line in stream.content:
            if line.startswith(b"data:"):
                result = {"content": [{"type": "text", "text": text}], "isError": False}
                body = {"jsonrpc": "2.0", "id": json.loads(line[5:])["id"], "result": result}
                async with session.post("/api/tool/result", json=body) as response:
                    await response.read()


if __name__ == "__main__":
    asyncio.run(echo(sys.argv[1], Path(sys.argv[2]).read_text()))
