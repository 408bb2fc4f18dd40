import asyncio
import os
from contextlib import asynccontextmanager

import pytest

from iccoder_agent.workspace.watcher import saved_files

ODD = os.fsdecode("说明".encode("gbk"))


@pytest.fixture(autouse=True, params=["events", "polling"])
def way_of_watching(request, monkeypatch):
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", "1" if request.param == "polling" else "false")


@asynccontextmanager
async def watching(project):
    """Gives a function that waits until these paths have been reported, and returns all that were."""
    stop, ready, reported = asyncio.Event(), asyncio.Event(), asyncio.Queue()

    async def collect():
        async for batch in saved_files(project.workspace(), stop, ready.set):
            reported.put_nowait(batch)

    async def told_of(*paths):
        told = set()
        while not told >= set(paths):
            told.update(await reported.get())
        return told

    async with asyncio.timeout(60), asyncio.TaskGroup() as tasks:
        tasks.create_task(collect())
        await ready.wait()
        yield told_of
        stop.set()


async def test_a_name_that_is_not_utf8_loses_no_save(project):
    project.write("untouched.v", "")
    doomed = project.write("doomed.v", "")
    async with watching(project) as told_of:
        project.write(f"{ODD}.txt", "")
        project.write("with_it.v", "")
        doomed.unlink()
        assert "untouched.v" not in await told_of(f"{ODD}.txt", "with_it.v", "doomed.v")
        for path in ("later.v", f"{ODD}/inside.v"):
            project.write(path, "")
            await told_of(path)


async def test_the_files_of_a_folder_that_moves_are_reported(project, tmp_path):
    for name in ("deep/tb.v", ".git/HEAD", "dump.vcd"):
        project.write(f"../new/{name}", "")
    async with watching(project) as told_of:
        (tmp_path / "new").rename(project.root / "in")
        assert await told_of("in/deep/tb.v") == {"in/deep/tb.v"}
        (project.root / "in").rename(project.root / "renamed")
        await told_of("in/deep/tb.v", "renamed/deep/tb.v")
        project.write("renamed/deep/more.v", "")
        await told_of("renamed/deep/more.v")
        (project.root / "renamed").rename(tmp_path / "out")
        await told_of("renamed/deep/tb.v", "renamed/deep/more.v")
