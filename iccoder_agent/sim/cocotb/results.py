"""The verdict of a cocotb run: by its results file, and by what the simulator itself reported.

The wording of the log counts for nothing, since a passing test may well print "error". But cocotb never hears of the
design's own `$error`, failed assertion or unread data file, and those fail a run here as they do any other.
"""

import re
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import msgspec

from iccoder_agent.design.index import HEADER_SUFFIXES, SOURCE_SUFFIXES
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.cocotb.install import Cocotb
from iccoder_agent.sim.log import notices
from iccoder_agent.sim.log.reader import Log, read_log, without_colour
from iccoder_agent.sim.result import CaseResult, RunResult, Verdict
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Patterns

if TYPE_CHECKING:
    from iccoder_agent.sim.log.failures import Failure

RESULTS_FILE, FAILURES_FILE = "results.xml", "failures.jsonl"
_NO_MODULE = re.compile(r"No module named '([\w.]+)'")
_EXCEPTION = re.compile(r"^\s*((?:\w+\.)*\w*(?:Error|Exception)\b: .*)$", re.MULTILINE)
_PACKAGE_NAMES = {"yaml": "pyyaml", "PIL": "pillow", "cv2": "opencv-python", "Crypto": "pycryptodome"}
_MOST_FAILURES = 40


class _Account(msgspec.Struct):
    """Of one exception, from `inside/iccoder_witness.py`."""

    heading: str
    message: str
    femtoseconds: int
    file: str = ""
    line: int = 0
    source: str = ""
    signals: list[str] = []
    actual: str | None = None
    expected: str | None = None
    is_unordered: bool = False

    @property
    def summary(self) -> str:
        words = self.message.split("\n")[0].removesuffix(": ")
        words += f": {self.source}" if words == "AssertionError" and self.source else ""
        place = f"{self.file}:{self.line}: " if self.file else ""
        return f"{place}{words} (at {self.femtoseconds / 1e6:.15g} ns)"


def judged(result: RunResult, status: int | None, folder: Path, cocotb: Cocotb, patterns: Patterns) -> RunResult:
    left = Workspace(folder)  # The run may have put a symlink or a pipe in a file's place.
    found = _cases(left)
    cases = [case for case, _ in found or ()]
    failed = [(case, account) for case, account in found or () if case.verdict == "fail"]
    reported = _reported(result.output, patterns)
    verdict, reason = _verdict(result, status, None if found is None else cases, reported, cocotb)
    failures = [_failure(case, account) for case, account in failed[:_MOST_FAILURES]] if status is not None else []
    line = reason if verdict == "fail" else reported.line
    log = Log(
        "pass" if verdict == "pass" else "fail" if failures or reported.line else "unchecked", line,
        (*failures, *reported.failures), len(failures) + reported.failure_count, reported.missing_data,
    )  # fmt: skip
    diagnostics = [it for it in result.diagnostics if it.severity != "error" or reported.line]
    return replace(result, verdict=verdict, reason=reason, log=log, cases=cases, diagnostics=diagnostics)


def missing_package(output: str, cocotb: Cocotb) -> str:
    """A sentence, or nothing."""
    if not (found := _NO_MODULE.search(output)):
        return ""
    name, first = found[1], found[1].partition(".")[0]
    if first in ("cocotb", "cocotb_tools"):
        return (
            f"{name} is not in {cocotb}, so the test is for another version; give the project a virtual environment, "
            f"as with `python3 -m venv .venv && .venv/bin/pip install 'cocotb{'>=2' if cocotb.is_legacy else '<2'}'`."
        )
    package = name.replace(".", "-") if first == "cocotbext" else _PACKAGE_NAMES.get(first, first.replace("_", "-"))
    if name == "cocotbext" and (wanted := re.search(r"(?:from|import) cocotbext\.(\w+)", output)):
        name, package = f"cocotbext.{wanted[1]}", f"cocotbext-{wanted[1]}"
    return (
        f"The Python module {name} is missing from {cocotb.origin}. If it is a package, run `{cocotb.pip} {package}`; "
        "if it is the project's own, export its folder in the Makefile's PYTHONPATH."
    )


def _verdict(
    result: RunResult, status: int | None, cases: list[CaseResult] | None, reported: Log, cocotb: Cocotb
) -> tuple[Verdict, str]:
    if reported.missing_data:
        return "fail", reported.line
    if status is None:
        limit = result.reason.partition(";")[0] if result.verdict == "timeout" else "stopped before its end"
        unfinished = next((f", and {it.name} had not passed" for it in cases or () if it.verdict == "fail"), "")
        if result.verdict == "timeout":
            return "timeout", f"{limit}{unfinished}; raise the limit, or look for an await that never ends"
        return "fail", result.reason
    if failed := [case for case in cases or () if case.verdict == "fail"]:
        count = f" ({len(failed)} of {len(cases or ())} cases failed)" if len(failed) > 1 else ""
        said = f"; the simulator had reported: {reported.line}" if reported.line else ""
        return (
            "fail",
            f"{failed[0].name}: {missing_package(failed[0].message, cocotb) or failed[0].message}{count}{said}",
        )
    if not cases and (raised := _EXCEPTION.findall(output := without_colour(result.output))):
        return "compile_error", missing_package(output, cocotb) or f"{cocotb} could not load the test: {raised[0]}"
    if reported.line:
        return "fail", f"{reported.line} (no cocotb case failed; [patterns] ignore can allow this line)"
    if cases is None:
        return "fail", f"cocotb left no results file that can be read, and the simulator ended with status {status}"
    if status:
        return "fail", f"the simulation ended abnormally, with status {status}"
    passed = sum(case.verdict == "pass" for case in cases)
    if not passed:
        return "unchecked", "every cocotb case was skipped" if cases else "cocotb found no case to run"
    skipped = f", and {len(cases) - passed} skipped" if passed < len(cases) else ""
    return "pass", f"cocotb's results: {passed} passed{skipped}"


def _cases(left: Workspace) -> list[tuple[CaseResult, _Account | None]] | None:
    try:
        root = ElementTree.fromstring(left.read_bytes(RESULTS_FILE, "max_log"))
    except (IccoderError, ElementTree.ParseError, LookupError, ValueError):
        return None
    accounts: dict[str, _Account] = {}
    with suppress(IccoderError, msgspec.MsgspecError, ValueError):
        for line in left.read_bytes(FAILURES_FILE, "max_log").splitlines():
            account = msgspec.json.decode(line, type=_Account)
            accounts.setdefault(without_colour(account.heading).partition(" failed")[0], account)
    return [_case(element, accounts) for element in root.iter("testcase")]


def _case(element: ElementTree.Element, accounts: dict[str, _Account]) -> tuple[CaseResult, _Account | None]:
    name, time = element.get("name", ""), element.get("time", "")
    seconds = float(time) if re.fullmatch(r"\d{1,9}(?:\.\d*)?", time) else 0.0
    problem = next((child for child in element if child.tag in ("failure", "error")), None)
    if problem is None:
        return CaseResult(name, "pass" if element.find("skipped") is None else "skipped", "", seconds), None
    account = accounts.get(f"{element.get('classname')}.{name}") or accounts.get(name)
    message = (
        account.summary if account else (problem.get("message") or problem.get("error_msg") or "failed").split("\n")[0]
    )
    return CaseResult(name, "fail", message[:1000], seconds), account


def _failure(case: CaseResult, account: _Account | None) -> "Failure":
    from iccoder_agent.sim.log.failures import Failure, read_failure  # Its patterns are slow to compile.

    if account is None:
        return Failure(case.message)
    words = account.message.split("\n")[0]
    time = Fraction(account.femtoseconds), Fraction(1, 10**15)
    if not account.signals and not account.actual:  # Only the test's own message is left to go by.
        return replace(read_failure(words, [], []), time=time, is_observed=True)
    # The top's name is left out, since a path with it and a path without both end alike.
    signals = [signal.partition(".")[2] or signal for signal in account.signals]
    return Failure(
        words, time=time, expected=account.expected, actual=account.actual, is_unordered=account.is_unordered,
        subject=signals[0] if signals else "", words=signals, is_observed=True,
    )  # fmt: skip


def _reported(output: str, patterns: Patterns) -> Log:
    """What the simulator reported as an error, and what the project's own `fail` patterns match."""
    lines, kept = without_colour(output).split("\n"), []
    for number, line in enumerate(lines):
        report = notices.read_report(line)
        is_error = report and report.severity == "error" and report.file.endswith(SOURCE_SUFFIXES + HEADER_SUFFIXES)
        if is_error or notices.is_unread_data(line) or any(re.search(it, line) for it in patterns.fails):
            kept += [line, *(it for it in lines[number + 1 : number + 2] if notices.time_stamp(it) is not None)]
    log = read_log("\n".join(kept), msgspec.structs.replace(patterns, passes=[]))
    return log if log.verdict == "fail" else Log()
