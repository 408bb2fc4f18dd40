"""Icarus dumps a memory only word by word, so the words that are asked for come from another run of the test."""

from dataclasses import replace

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.query.worker_calls import words
from iccoder_agent.sim.origins import origin_of, outcome_of, record_origin
from iccoder_agent.sim.run import run_case
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.workspace.paths import Workspace


def dump_with_words(
    workspace: Workspace, worker: Worker, path: str, asked: str, cancel: Cancel, *, may_run: bool
) -> str:
    """The dump itself, if it lacks no word that `asked` names."""
    origin = origin_of(workspace, workspace.resolve(path)) if "[" in asked else None
    if not origin or not (missing := worker.call(words.missing_words, workspace, path, asked, cancel=cancel)):
        return path
    case, names = missing
    if not may_run:
        raise IccoderError(
            f"{names[0]} is not in the dump. Adding it takes another simulation, which this mode does not run "
            "unasked; ask the user for agent mode, or copy the word to a wire."
        )
    case = replace(case, dumped_words=tuple(dict.fromkeys((*origin.words, *names))))
    with run_folder(workspace) as folder:
        run = run_case(workspace, case, folder, cancel, dump=True)
    if not run.dump or outcome_of(run) != origin.outcome:
        raise IccoderError(f"The test went differently when it was run again for {names[0]}; simulate again.")
    dump = run.dump.relative_to(workspace.root).as_posix()
    record_origin(workspace, [dump], origin.request, case, run)
    return dump
