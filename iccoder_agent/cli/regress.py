"""The `regress` command."""

import asyncio
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

from iccoder_agent.cli.outputs import REPORT, OutputKind, output_file
from iccoder_agent.cli.tools import person_at_terminal
from iccoder_agent.cli.wiring import open_toolbox, open_workspace, run_until_stopped
from iccoder_agent.design.index import Index
from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError, UsageError
from iccoder_agent.handlers.person import Confirmation
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.process.cancel import Cancel, in_thread
from iccoder_agent.regress.local import LocalExecutor
from iccoder_agent.regress.model import Executor
from iccoder_agent.regress.plan import Selection, plan
from iccoder_agent.regress.regression import Options, Regression
from iccoder_agent.ui.regress_reports import write_reports
from iccoder_agent.ui.regress_text import RegressDisplay
from iccoder_agent.ui.terminal import console, inert, print_json
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import LARGEST_SEED, MOST_SEEDS, load_project
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.watcher import saved_files

JUNIT = OutputKind("--junit", "JUnit report", ".xml", b"<?xml")


def regress(options: Namespace) -> int:
    selection = _selection(options)
    try:
        if options.list:
            return _list(open_workspace(options), selection, options.json)
        return run_until_stopped(_RegressCommand(options, selection).work())
    except IccoderError as error:
        if options.json and not isinstance(error, _AfterReport):
            print_json({"passed": False, "tests": [], "error": str(error)})
        raise


class _AfterReport(IccoderError):
    """Standard output already has its one JSON object."""

    def __init__(self, error: IccoderError) -> None:
        super().__init__(str(error))
        self.exit_code = error.exit_code


class _RegressCommand:
    def __init__(self, options: Namespace, selection: Selection) -> None:
        self._options, self._selection = options, selection
        self._junit, self._html = output_file(JUNIT, options.junit), output_file(REPORT, options.html)
        if self._junit and self._html and self._junit.path == self._html.path:
            raise UsageError("--junit and --html name the same file; give each its own.")
        self._title = " ".join(["Run the regression", *options.patterns])

    async def work(self) -> int:
        options = self._options
        with open_toolbox(options, "auto") as toolbox:
            request = Confirmation(self._title, "regress", {"patterns": options.patterns})
            decision = await toolbox.gate.settle("write", request, person_at_terminal(toolbox))
            if not decision.approved:
                toolbox.record("regress", self._title, decision.how, "declined")
                why = f"{decision.how}, in {toolbox.gate.mode} mode"
                raise IccoderError(f"regress runs simulations, and was not allowed to ({why}); use --mode auto.")
            settings = Options(
                self._selection, not options.no_cache, options.allow_unchecked, options.traces, options.jobs,
                _rerun_options(toolbox.workspace),
            )  # fmt: skip
            regression = Regression(toolbox.workspace, self._executor(toolbox.workspace), toolbox.worker, settings)
            if options.watch:
                await self._watch(toolbox, regression, decision.how)
            return await self._round(toolbox, regression, decision.how, None) or 0

    def _executor(self, workspace: Workspace) -> Executor:
        if self._options.cluster is None:
            return LocalExecutor(workspace, self._options.jobs)
        from iccoder_agent.regress.cluster import ClusterExecutor

        return ClusterExecutor(self._options.cluster, workspace)

    async def _round(
        self, toolbox: Toolbox, regression: Regression, approval: str, saved: Sequence[str] | None
    ) -> int | None:
        """The exit code; None if `saved` affects no test."""
        options, cancel = self._options, Cancel()

        def work() -> int | None:  # All in the thread, so that the reports are written after an interruption too.
            with RegressDisplay(on_stderr=options.json) as display:
                report = (
                    regression.run(display, cancel)
                    if saved is None
                    else regression.run_affected(saved, display, cancel)
                )
            if report is None:
                return None
            outcome = "cancelled" if report.interrupted else "ok" if report.passed else "failed"
            toolbox.record("regress", self._title, approval, outcome)
            with suppress(OSError):  # A terminal that has gone away must not cost the reports.
                display.summarise(report)
            try:
                write_reports(
                    report, toolbox.workspace, toolbox.worker, junit=options.junit, html=options.html,
                    as_json=options.json,
                )  # fmt: skip
                if regression.fault:
                    raise regression.fault
            except IccoderError as error:
                raise _AfterReport(error) from None
            return Cancelled.exit_code if report.interrupted else int(not report.passed)

        return await in_thread(work, cancel)

    async def _watch(self, toolbox: Toolbox, regression: Regression, approval: str) -> None:
        """Ends only when it is interrupted, or the machine fails it."""
        stop, watching, saves = asyncio.Event(), asyncio.Event(), asyncio.Queue[list[str] | Exception]()

        async def collect() -> None:
            try:
                async for batch in saved_files(toolbox.workspace, stop, watching.set):
                    if theirs := [path for path in batch if not self._is_our_output(toolbox.workspace.root / path)]:
                        saves.put_nowait(theirs)
            except Exception as error:
                saves.put_nowait(error)
                watching.set()

        collector = asyncio.create_task(collect())
        await watching.wait()  # So that a save during the first run is seen.
        saved: list[str] | None = None
        try:
            while True:
                try:
                    is_news = await self._round(toolbox, regression, approval, saved) is not None
                except IccoderError as error:
                    if error.exit_code == EnvironmentFault.exit_code:
                        raise
                    console(stderr=True).print(inert(f"iccoder-agent: {error}"))  # The next save may mend it.
                    is_news = True
                if is_news:
                    console(stderr=True).print("Watching for saves; Ctrl-C stops.")
                saved = []
                while not saved or not saves.empty():
                    if isinstance(batch := await saves.get(), Exception):
                        raise EnvironmentFault(f"Cannot watch the workspace ({batch}); set WATCHFILES_FORCE_POLLING=1.")
                    saved += batch
        finally:
            stop.set()
            await collector

    def _is_our_output(self, path: Path) -> bool:
        """Taken for a save, a report or a redirected log would start another run, for ever."""
        if self._junit and path == self._junit.path:
            return True
        if self._html and path.parent == self._html.path.parent:
            page = self._html.path
            if path == page or path.name.startswith(f"{page.stem}.failure-"):
                return True
        with suppress(OSError, ValueError):
            return any(os.path.samestat(path.stat(), os.fstat(stream.fileno())) for stream in (sys.stdout, sys.stderr))
        return False


def _selection(options: Namespace) -> Selection:
    if (options.seeds or 0) > MOST_SEEDS:
        raise UsageError(f"--seeds takes at most {MOST_SEEDS:,}; give fewer.")
    if (options.seed or 0) > LARGEST_SEED:
        raise UsageError(f"--seed takes 32 bits; give at most {LARGEST_SEED}.")
    seeds = tuple(range(1, (options.seeds or 0) + 1)) if options.seed is None else (options.seed,)
    return Selection(options.patterns, seeds, options.shard)


def _list(workspace: Workspace, selection: Selection, as_json: bool) -> int:
    tests = plan(Index(workspace), load_project(workspace), selection)
    runs = [(test, seed) for test in tests for seed in test.seeds]
    if as_json:
        print_json({"tests": [{"name": test.name, "testbench": test.testbench, "seed": seed} for test, seed in runs]})
    else:
        for test, seed in runs:
            print(inert(test.name if seed is None else f"{test.name} (seed {seed})"))
    return 0


def _rerun_options(workspace: Workspace) -> list[str]:
    words = [] if workspace.root == Path.cwd() else ["--workspace", str(workspace.root)]
    if workspace.settings.simulator != "auto":
        words += ["--simulator", workspace.settings.simulator]
    for limit in fields(Limits):
        if (value := getattr(workspace.limits, limit.name)) != limit.default:
            words += [f"--{limit.name.replace('_', '-')}", str(value).removesuffix(".0")]
    return words
