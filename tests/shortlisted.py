"""A failing test with its shortlist, and a closed-loop search of it in batches of one."""

import time

from iccoder_agent.design.index import Index
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.repair.closed_loop import search as closed_loop
from iccoder_agent.repair.closed_loop.shortlist import shortlist
from iccoder_agent.repair.runner import Runner
from iccoder_agent.sim.resolve import Request, resolve
from iccoder_agent.sim.run import run_case
from iccoder_agent.workspace.project import load_project


def failing_run(project, files, name="run"):
    for path, text in files.items():
        project.write(path, text)
    workspace, folder = project.workspace(), project.root / ".iccoder/runs" / name
    case = resolve(Index(workspace), load_project(workspace), Request("rtl", "tb/tb.v"))[0].case.as_run_by("icarus")
    run = run_case(workspace, case, folder, Cancel(), dump=True)
    assert run.verdict == "fail"
    return Runner(workspace, case, run, folder, Cancel())


def shortlisted(project, files, seconds=600):
    runner = failing_run(project, files, str(seconds))
    dump = runner.baseline.dump.relative_to(project.root).as_posix()
    return runner, shortlist(runner.workspace, runner.case.sources, dump, runner.baseline.log.failures, seconds)


def searched_singly(project, monkeypatch, runner, found):
    """Gives the search, and the numbers of its entries in the order in which they were built."""
    built, build = [], closed_loop.Batch

    def recorded(workspace, case, mutants, *more, **options):
        built.extend(mutants)
        return build(workspace, case, mutants, *more, **options)

    for name, value in {"_FIRST_BATCH": 1, "_LARGEST_BATCH": 1, "usable_cores": lambda: 1, "Batch": recorded}.items():
        monkeypatch.setattr(closed_loop, name, value)
    (folder := project.root / ".iccoder/runs/search").mkdir(parents=True)
    search = closed_loop.ClosedLoopSearch(runner, folder, Cancel(), print)
    search.add(found)
    search.run(lambda: time.monotonic() + 600)
    return search, list(dict.fromkeys(built))
