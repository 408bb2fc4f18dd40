"""The tool that runs every test. The `regress` command adds reports, watching and clusters to the same regression."""

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from iccoder_agent.handlers import results
from iccoder_agent.handlers.tool import Arguments, Context, Progress, Tool, ToolResult
from iccoder_agent.wave.names import split_list
from iccoder_agent.workspace.project import MOST_SEEDS

if TYPE_CHECKING:
    from iccoder_agent.regress.model import Group, TestResult


class RegressArguments(Arguments):
    patterns: Annotated[
        str, Meta(description="Names of tests, parts of them, folders or globs, with commas. Empty runs all.")
    ] = ""
    seeds: Annotated[int, Meta(description="Run each with the seeds 1 to this.", ge=1, le=MOST_SEEDS)] | None = None


class _Reporter:
    def __init__(self, progress: Progress) -> None:
        self._progress, self._total, self._done = progress, 0, 0

    def planned(self, to_run: int, unchanged: int) -> None:
        self._total = to_run

    def finished(self, test: "TestResult") -> None:
        self._done += 1
        self._progress(self._done / (self._total + 1), f"{self._done} of {self._total} tests")

    def tracing(self, group: "Group") -> None:
        self._progress(self._done / (self._total + 1), f"tracing {group.members[0].label}")


def _regress(context: Context, arguments: RegressArguments) -> ToolResult:
    from iccoder_agent.regress.account import tell_report
    from iccoder_agent.regress.json_object import json_object
    from iccoder_agent.regress.local import LocalExecutor
    from iccoder_agent.regress.plan import Selection
    from iccoder_agent.regress.regression import Options, Regression

    workspace = context.workspace
    selection = Selection(split_list(arguments.patterns), tuple(range(1, (arguments.seeds or 0) + 1)))
    regression = Regression(workspace, LocalExecutor(workspace), context.worker, Options(selection))
    report = regression.run(_Reporter(context.progress), context.cancel)
    context.cancel.check()
    if regression.fault:
        raise regression.fault
    return ToolResult(tell_report(report), not report.passed, json_object(report))


REGRESS = Tool(
    "regress",
    "write",
    "Run every testbench, or those that match, and trace each kind of failure. Unchanged tests that passed are cached.",
    RegressArguments,
    "Run the regression {patterns}",
    _regress,
    result=results.Regression,
    rest="run fewer tests, with patterns",
)
