"""An excerpt of a dump, as a drawing in the terminal or as a GTKWave save file."""

from collections.abc import Callable, Sequence

from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.process.cancel import Cancel, in_thread
from iccoder_agent.process.worker import Arguments, Result
from iccoder_agent.ui.failure_wave import Mark
from iccoder_agent.ui.terminal import console
from iccoder_agent.ui.waveform import draw
from iccoder_agent.wave.lanes import Excerpt
from iccoder_agent.wave.worker_calls import gtkw
from iccoder_agent.workspace.paths import Workspace


async def in_worker(
    toolbox: Toolbox, function: Callable[[Workspace, *Arguments], Result], *arguments: *Arguments
) -> Result:
    cancel = Cancel()
    return await in_thread(lambda: toolbox.worker.call(function, toolbox.workspace, *arguments, cancel=cancel), cancel)


async def save_file_text(toolbox: Toolbox, excerpt: Excerpt, names: Sequence[str], marker: str) -> str:
    return await in_worker(toolbox, gtkw.save_file, excerpt.dump, names, excerpt.start, excerpt.end, marker)


def show_waveform(excerpt: Excerpt, marks: Sequence[Mark] = ()) -> None:
    screen = console()
    screen.print()
    screen.print(draw(excerpt, screen.width, marks, ascii_only=screen.options.ascii_only))
