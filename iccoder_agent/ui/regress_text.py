"""A regression as it runs, and its summary: a live bar on a terminal, and a line for each test elsewhere."""

import sys
from collections import Counter
from types import TracebackType
from typing import TYPE_CHECKING, Self

from rich.text import Text

from iccoder_agent.regress.account import group_heading, note_lines, outcome, totals
from iccoder_agent.regress.model import Group, Report, TestResult
from iccoder_agent.ui.terminal import console, inert

if TYPE_CHECKING:
    from rich.progress import Progress

_SHOWN_SUSPECTS, _SHOWN_MEMBERS, _LONGEST_ERROR = 3, 5, 600


class RegressDisplay:
    """With `on_stderr`, standard output is left for JSON."""

    def __init__(self, *, on_stderr: bool) -> None:
        self._stream = sys.stderr if on_stderr else sys.stdout
        self._console = console(stderr=on_stderr)
        self._bar: Progress | None = None
        self._total = self._done = self._failed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._bar:
            self._bar.stop()

    def planned(self, to_run: int, unchanged: int) -> None:
        self._total = to_run
        if to_run:
            self.say(f"Running {_count(to_run, 'test')}" + f"; {unchanged} unchanged" * bool(unchanged) + ".")
        if to_run and self._stream.isatty() and self._console.is_interactive:
            from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

            columns = (BarColumn(24), MofNCompleteColumn(), TimeElapsedColumn())
            words = TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, words, console=self._console, transient=True, redirect_stdout=False)
            self._bar.add_task("", total=to_run)
            self._bar.start()

    def finished(self, test: TestResult) -> None:
        self._done += 1
        self._failed += test.failed
        if test.failed or not self._bar:
            count = f"[{self._done:>{len(str(self._total))}}/{self._total}]"
            line = f"{count} {outcome(test):<13} {test.label}  {test.seconds:.2f} s{_case_counts(test)}"
            self.say(line, "red" if test.failed else "")
        self._describe(f"{self._failed} failed  " * bool(self._failed) + test.label)

    def tracing(self, group: Group) -> None:
        self._describe(f"tracing {group.members[0].label}")

    def summarise(self, report: Report) -> None:
        for number, group in enumerate(report.groups, 1):
            self._show_group(number, group)
        if report.groups or self._total:
            self.say("")
        for line in note_lines(report):
            self.say(line, "yellow")
        self.say(totals(report), "bold green" if report.passed else "bold red")

    def say(self, line: str, style: str = "") -> None:
        if self._console.is_terminal:
            self._console.print(Text(inert(line), style))
        else:  # Rich takes longer over a line than a short test takes to judge.
            print(inert(line), file=self._stream, flush=True)

    def _describe(self, words: str) -> None:
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=self._done, description=inert(words)[:80])

    def _show_group(self, number: int, group: Group) -> None:
        first = group.members[0]
        self.say(f"\n{group_heading(number, group)}", "bold red")
        # Labelled, and on one line, so that a log's text cannot pass for a CI system's command.
        self.say(f"   First error: {' '.join(first.first_error.split())[:_LONGEST_ERROR]}")
        failed = [case for case in first.cases if case.verdict == "fail"]
        for case in failed[1:_SHOWN_MEMBERS]:
            self.say(f"   Also failed: {' '.join(f'{case.name}: {case.message}'.split())[:_LONGEST_ERROR]}")
        if len(failed) > _SHOWN_MEMBERS:
            self.say(f"   Also failed: {len(failed) - _SHOWN_MEMBERS} more cases, which --junit and --json list")
        for rank, suspect in enumerate(first.suspects[:_SHOWN_SUSPECTS], 1):
            self.say(f"   {suspect.place}: #{rank} {suspect.source.strip()[:120]}", "bold")
        if group.note:
            self.say(f"   {group.note}", "yellow")
        if first.dump:
            self.say(f"   Dump: {first.dump}")
        self.say(f"   Rerun: {first.rerun}")


def _case_counts(test: TestResult) -> str:
    counts = Counter(case.verdict for case in test.cases)
    words = {"pass": "passed", "fail": "failed", "skipped": "skipped"}
    parts = ", ".join(f"{count} {words[verdict]}" for verdict, count in sorted(counts.items()))
    return f"  (cases: {parts})" if parts else ""


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
