"""GitHub Actions workflow commands, which put each failure beside its line in a pull request."""

import os
from collections.abc import Iterator
from pathlib import Path

from iccoder_agent.regress.account import account
from iccoder_agent.regress.model import Report, TestResult
from iccoder_agent.ui.terminal import inert

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})  # `inert` leaves no CR.
_IN_PROPERTY = _IN_MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(report: Report, workspace: Path) -> Iterator[str]:
    """One for each group, since GitHub shows only ten errors of a step."""
    if report.interrupted:
        left = sum(test.verdict == "not_run" for test in report.tests)
        yield _error(f"{left} of {len(report.tests)} tests did not finish.", title="The regression was interrupted")
    prefix = workspace.relative_to(_repository(workspace))
    for group in report.groups:
        test, others = group.members[0], len(group.members) - 1
        file, line = _place(test)
        title = f"{test.label}{f' and {others} more' if others else ''}: {test.verdict.replace('_', ' ')}"
        yield _error(account(test), file=(prefix / file).as_posix(), line=str(line), title=title)


def _place(test: TestResult) -> tuple[str, int]:
    if test.suspects:
        return test.suspects[0].file, test.suspects[0].line
    return test.place or (test.testbench, 1)


def _repository(workspace: Path) -> Path:
    """A submodule's `.git` is a file, and a checkout made without git has none."""
    checkout = os.environ.get("GITHUB_WORKSPACE")
    top = Path(checkout).resolve() if checkout else None
    folders = (workspace, *workspace.parents)
    return next((folder for folder in folders if folder == top or os.path.isdir(folder / ".git")), workspace)


def _error(message: str, **properties: str) -> str:
    listed = ",".join(f"{name}={inert(value).translate(_IN_PROPERTY)}" for name, value in properties.items())
    return f"::error {listed}::{inert(message).translate(_IN_MESSAGE)}"
