import asyncio

import pytest

from iccoder_agent.session.ordering import Ordering


@pytest.mark.parametrize("has_begun_to_wait", [True, False])
@pytest.mark.parametrize(("first_reads", "last_reads"), [(False, False), (False, True), (True, False)])
async def test_cancelling_a_queued_writer_lets_nobody_overtake(first_reads, last_reads, has_begun_to_wait):
    ordering, release, finished = Ordering(), asyncio.Event(), []

    async def work(name):
        if name == "first":
            await release.wait()
        finished.append(name)

    async def let_everything_ready_run():
        for _ in range(20):
            await asyncio.sleep(0)

    first = ordering.schedule(lambda: work("first"), reads_only=first_reads)
    withdrawn = ordering.schedule(lambda: work("withdrawn"), reads_only=False)
    last = ordering.schedule(lambda: work("last"), reads_only=last_reads)
    if has_begun_to_wait:
        await let_everything_ready_run()
    withdrawn.cancel()
    await let_everything_ready_run()
    assert withdrawn.cancelled() and not finished
    release.set()
    await asyncio.gather(first, last)
    assert finished == ["first", "last"]
