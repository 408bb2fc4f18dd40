"""Builds the parts that the commands share from the parsed options."""

import asyncio
import os
import signal
from argparse import Namespace
from collections.abc import Callable, Coroutine, Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from iccoder_agent.errors import Cancelled
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Limits, Mode, Settings, take_model_key
from iccoder_agent.workspace.tasks import open_task

if TYPE_CHECKING:
    from iccoder_agent.model.settings import ModelSettings


def open_workspace(options: Namespace) -> Workspace:
    limits = Limits(**{limit.name: getattr(options, limit.name) for limit in fields(Limits)})
    return Workspace(
        options.workspace, Settings(options.frontend, options.wave_reader, options.sandbox, options.simulator, limits)
    )


def chosen_model(options: Namespace) -> "ModelSettings | None":
    from iccoder_agent.model.settings import ModelOptions, choose_model

    given = ModelOptions(*(getattr(options, name, None) for name in ModelOptions.__struct_fields__))
    return choose_model(given, take_model_key())


@contextmanager
def open_toolbox(options: Namespace, default_mode: Mode, *, may_use_model: bool = False) -> Iterator[Toolbox]:
    workspace, model = open_workspace(options), chosen_model(options) if may_use_model else None
    task, mode = open_task(workspace, options.task), options.mode or default_mode
    with closing(Toolbox(workspace, mode, task, task_is_named=bool(options.task), model=model)) as toolbox:
        yield toolbox
        if options.task:
            toolbox.store_seen()


def from_shell(workspace: Workspace, paths: str) -> str:
    """A person in a subfolder types paths from there. Any other path is taken from the workspace."""
    here = [os.path.abspath(path) for path in paths.split(",")]
    inside = all(os.path.exists(path) and os.path.realpath(path).startswith(f"{workspace.root}/") for path in here)
    return (
        ",".join(os.path.relpath(os.path.realpath(path), workspace.root) for path in here)
        if inside and paths
        else paths
    )


def run_until_stopped(work: Coroutine[Any, Any, int], on_interrupt: Callable[[], bool] = lambda: False) -> int:
    """Signals cancel the work and let it clean up. `on_interrupt` may deal with a Ctrl-C itself, by returning True."""

    async def supervised() -> int:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
        loop.add_signal_handler(signal.SIGINT, lambda: on_interrupt() or task.cancel())
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                loop.add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        return Cancelled.exit_code if task.cancelled() else task.result()

    return asyncio.run(supervised())
