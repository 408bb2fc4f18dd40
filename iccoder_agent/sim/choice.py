"""Of the runs that one testbench stands for, the one to show: the first that fails."""

import shutil
from collections.abc import Sequence
from dataclasses import replace

from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.case import Job, TestCase
from iccoder_agent.sim.run import Build
from iccoder_agent.sim.runs import run_folder
from iccoder_agent.workspace.paths import Workspace


def choose_case(workspace: Workspace, jobs: Sequence[Job], cancel: Cancel) -> TestCase:
    """A run with no verdict goes before one that passes, so that the choice never hides anything."""
    count = sum(len(job.seeds) for job in jobs)
    if count == 1:
        return jobs[0].case
    doubtful: list[TestCase] = []
    with run_folder(workspace, keep=False) as folder:
        for number, job in enumerate(sorted(jobs, key=lambda job: job.case.expect_fail)):
            build, scratch = Build(workspace, job.case, folder / str(number), cancel), folder / "run"
            for case in job.cases():
                scratch.mkdir()
                result = build.run(case.seed, scratch, until_failure=True)
                shutil.rmtree(scratch, ignore_errors=True)
                if result.is_error and not (case.expect_fail and result.verdict == "fail"):
                    return _noted(case, f"{case.label} is the first of this testbench's {count} runs that fails.")
                if result.verdict != ("fail" if case.expect_fail else "pass"):
                    doubtful.append(case)
    case = next(iter(doubtful), None) or min(jobs, key=lambda job: job.case.expect_fail).case
    return _noted(case, f"None of this testbench's {count} runs fails unexpectedly; this one is {case.label}.")


def _noted(case: TestCase, note: str) -> TestCase:
    return replace(case, notes=(note, *case.notes))
