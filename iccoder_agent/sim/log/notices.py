"""What simulators print by themselves, between a testbench's lines. A log may come from any of them."""

import re
from collections.abc import Collection
from typing import NamedTuple

from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.icarus import messages as icarus
from iccoder_agent.sim.verilator import messages as verilator

MAY_MISS_DATA = b"$readmem"
_MOST_DIAGNOSTICS = 20
_MAY_REPORT = re.compile(r"(?:ERROR|FATAL|WARNING|%Error|%Fatal|%Warning): .*")


class Report(NamedTuple):
    """From `$error`, `$fatal`, `$warning`, `$info`, an assertion, or a complaint of the simulator's own."""

    severity: str  # error, warning or info
    file: str
    line: int
    message: str
    before: str  # What a `$write` left on the line.
    time: str = ""  # As %t printed it.


def read_report(line: str) -> Report | None:
    if ": " in line and (found := icarus.REPORT.search(line)):
        severity = "error" if found[1] == "FATAL" else found[1].lower()
        return Report(severity, found[2], int(found[3]), found[4], line[: found.start()])
    if ": " in line and (found := verilator.REPORT.search(line)):
        severity = "error" if found[2] == "Fatal" else found[2].lower()
        return Report(severity, found[3], int(found[4]), found[5], line[: found.start()], found[1] or "")
    return None


def time_stamp(line: str) -> int | None:
    """In ticks, from the line that follows a report."""
    found = icarus.TIME_STAMP.match(line)
    return int(found[1]) if found else None


def is_chatter(line: str) -> bool:
    is_finish = " called at " in line and icarus.FINISH.search(line)
    return bool(is_finish or icarus.CHATTER.match(line) or verilator.CHATTER.match(line))


def is_unread_data(line: str) -> bool:
    return "$readmem" in line and bool(icarus.UNREAD_DATA.search(line) or verilator.MISSING_DATA.search(line))


def missing_file(line: str) -> str | None:
    found = icarus.MISSING_DATA.search(line) or verilator.MISSING_DATA.search(line)
    return found[1] if found else None


def apart_from_notices(log: str, files: Collection[str]) -> str:
    """After a `$write` with no newline, the notice of `$finish` runs on from the testbench's last words."""
    if "Verilog $finish" in log:
        return verilator.FINISH.sub("\n- ", log)
    notice = icarus.FINISH.search(log) if files and " called at " in log else None
    name = max((path for path in files if notice and log.endswith(path, 0, notice.start())), key=len, default="")
    start = notice.start() - len(name) if notice else 0
    return f"{log[:start]}\n{log[start:]}" if name else log


def source_named(name: str, files: Collection[str]) -> str | None:
    """Verilator leaves out the folder."""
    matches = [name] if name in files else [path for path in files if path.endswith(f"/{name}")]
    return matches[0] if len(matches) == 1 else None


def run_diagnostics(output: str, files: Collection[str]) -> list[Diagnostic]:
    found = []
    for match in _MAY_REPORT.finditer(output):
        report = read_report(output[output.rfind("\n", 0, match.start()) + 1 : match.end()])
        if report and report.severity != "info" and (file := source_named(report.file, files)):
            found.append(Diagnostic(report.severity, file, report.line, report.message or "assertion failed"))
            if len(found) == _MOST_DIAGNOSTICS:
                break
    return found
