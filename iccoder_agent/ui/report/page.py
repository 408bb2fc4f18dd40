"""Puts the report together. The template escapes all text, and the page may run only its own script."""

import base64
import hashlib
import re
from dataclasses import dataclass
from importlib import resources
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from iccoder_agent import __version__
from iccoder_agent.trace.result import Debugged, Fix, Trace
from iccoder_agent.ui.failure_wave import marks_of
from iccoder_agent.ui.report.listing import diff_rows, source_blocks
from iccoder_agent.ui.report.plot import ROW_HEIGHT, Plot
from iccoder_agent.ui.terminal import inert
from iccoder_agent.wave.lanes import Excerpt
from iccoder_agent.wave.times import format_time

_MOST_SUSPECTS = 10
_HEADLINES = {
    "pass": "The testbench passes",
    "fail": "The testbench fails",
    "unchecked": "The run gave no evidence of a pass or a failure",
    "compile_error": "The sources do not compile",
    "timeout": "The simulation ran out of time",
}
_MESSAGE = re.compile(r"^(.+?):(\d{1,9}): *(.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Stop:
    """Something to click, which leads to a line, a time or both."""

    title: str
    detail: str = ""
    file: str = ""
    line: int = 0
    time: int | None = None
    signal: str = ""
    values: str = ""
    before: bool = False  # Signals are read as they were just before `time`.


def render_report(found: Debugged, excerpt: Excerpt | None = None, log: str = "", *, applied: Fix | None = None) -> str:
    """`log` is shown as it is. Where there are no suspects, the lines that it names take their place."""
    trace = found.trace
    suspects = [
        Stop(suspect.source, suspect.reason, suspect.file, suspect.line, suspect.time, values=suspect.values)
        for suspect in (trace.suspects[:_MOST_SUSPECTS] if trace else ())
    ]
    steps, messages = _steps(trace) if trace else [], [] if suspects else _messages(found, log)
    style, script = _asset("report.css"), _asset("report.js")
    templates = Environment(
        autoescape=True, undefined=StrictUndefined, finalize=_harmless, trim_blocks=True, lstrip_blocks=True
    )
    return templates.from_string(_asset("report.html")).render(
        found=found,
        trace=trace,
        headline=_HEADLINES.get(found.verdict, found.verdict),
        suspects=suspects,
        steps=steps,
        messages=messages,
        listings=_listings(found, [*suspects, *steps, *messages]),
        ranks={(stop.file, stop.line): rank for rank, stop in reversed(list(enumerate(suspects, 1)))},
        plot=Plot(excerpt, marks_of(trace)) if excerpt and excerpt.lanes else None,
        row_height=ROW_HEIGHT,
        notes=dict.fromkeys([*found.notes, *(trace.notes if trace else ()), *(excerpt.notes if excerpt else ())]),
        log=log,
        applied=applied,
        time=lambda ticks: format_time(ticks, trace.tick if trace else None),
        diff_rows=diff_rows,
        style=Markup(style),
        script=Markup(script),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; "
        "base-uri 'none'; form-action 'none'",
        version=__version__,
    )


def _steps(trace: Trace) -> list[Stop]:
    """The chain, and then the mismatch that it leads to, which need not be the first."""
    steps = [
        Stop(
            f"{link.signal.rpartition('.')[2]} = {link.value}{link.remark}",
            link.signal,
            link.file,
            link.line,
            link.time,
            link.signal,
        )
        for link in trace.chain
    ]
    if not steps or not trace.mismatches:
        return steps
    last = trace.chain[-1]
    names = {last.signal}.union(*(it.names for level in trace.levels[:1] for it in level if last.signal in it.names))
    reached = (mismatch for mismatch in trace.mismatches if mismatch.signal in names and mismatch.time >= last.time)
    end = next(reached, trace.mismatches[0])
    title = end.describe().removeprefix(end.signal[: end.signal.rfind(".") + 1])
    return [*steps, Stop(title, end.signal, time=end.time, signal=end.signal, before=end.before)]


def _messages(found: Debugged, log: str) -> list[Stop]:
    named = (Stop(text, file=file, line=int(line)) for file, line, text in _MESSAGE.findall(log))
    return list(dict.fromkeys(stop for stop in named if stop.file in found.sources.files))[:_MOST_SUSPECTS]


def _listings(found: Debugged, stops: list[Stop]) -> dict[str, Any]:
    files = dict.fromkeys(stop.file for stop in stops if stop.file in found.sources.files)
    return {
        file: source_blocks(found.sources.files[file].text, {stop.line for stop in stops if stop.file == file})
        for file in files
    }


def _harmless(value: Any) -> Any:
    return inert(value) if type(value) is str else value


def _asset(name: str) -> str:
    return (resources.files("iccoder_agent.ui.report") / name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
