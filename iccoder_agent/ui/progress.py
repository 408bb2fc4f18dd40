"""A progress bar on standard error, for a person who is watching."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from iccoder_agent.handlers.tool import Progress
from iccoder_agent.ui.terminal import console, inert


@contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """It appears at the first report, so it never covers a question that is asked before the work starts."""
    if not os.isatty(2):
        yield None
        return
    from rich import progress

    bar = progress.Progress(
        progress.BarColumn(24),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("", total=1)

    def report(fraction: float, words: str) -> None:
        bar.update(task, completed=fraction, description=inert(words))
        bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
