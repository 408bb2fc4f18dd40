"""Names the zero-delay loop of a run that our wall clock stopped, or that Verilator gave up on."""

import re
from collections.abc import Iterator, Sequence

from iccoder_agent.design.codegen import function, is_constant, truth_source
from iccoder_agent.design.expressions import Opaque, Signal, Span, is_op
from iccoder_agent.design.model import Loop, Site
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.replay.oscillation import Oscillation, find_oscillation
from iccoder_agent.replay.recording import Moment, Recording
from iccoder_agent.replay.values import show
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import DumpedDesign
from iccoder_agent.trace.result import Suspect, Trace, ZeroDelayLoop
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.tidy import spool, tidy
from iccoder_agent.workspace.paths import Workspace

_MOST_NAMED = 6
_GAVE_UP = re.compile(r"(?:region did not|model didn't(?: DC)?) converge")  # Verilator's words.


def open_stopped_dump(workspace: Workspace, path: str) -> Dump:
    """Icarus closes the header only once time zero is over."""
    try:
        return open_dump(workspace, path)
    except IccoderError:
        header = workspace.read_bytes(path)
        if not header.endswith(b"$upscope $end\n"):
            raise
    closed = spool([header, b"$enddefinitions $end\n#0\n"], path)
    return Dump(path, tidy(closed, path, workspace.limits), workspace.settings.wave_reader)


def name_the_loop(trace: Trace, design: DumpedDesign, dump: Dump, failures: Sequence[Failure], timed_out: bool) -> None:
    """Puts its lines first. With no other failure in the log, the other suspects rest on a guess, and are dropped."""
    has_failures = any(not _GAVE_UP.search(failure.line) for failure in failures)
    if not design.model or not (timed_out or any(_GAVE_UP.search(failure.line) for failure in failures)):
        return
    recording, sources, end = Recording(design.model, dump, design.names), design.sources, dump.end_time or 0
    # Icarus's dump ends with the instant that never finished, and Verilator's with the one before it.
    is_later = sources.predefined == "VERILATOR"
    time, when = end + is_later, f"{'after' if is_later else 'at'} {dump.time(end)}"
    try:
        found = find_oscillation(recording, time)
    except Cancelled:
        raise
    except Exception as error:  # No construct that trips the replay is worth losing the trace for.
        trace.notes.append(f"The search for a zero-delay loop failed ({type(error).__name__}: {str(error)[:120]}).")
        found = None
    if found:
        inferred = _how_it_starts(found)
    elif loop := next(_endless_loops(recording, time), None):
        found, inferred = Oscillation([], [], loop, {}), "this loop cannot end, but the dump cannot show that it began"
    else:
        return
    signals = found.loop.test.reads if found.loop and found.loop.test else found.signals
    lines = _of_statement(found.loop, signals) if found.loop else _of_cycle(found)
    suspects: dict[tuple[str, int], Suspect] = {}
    for span, reason in lines:
        source, why = sources.line(span.file, span.line).strip(), f"time stopped {when}: {reason}"
        suspects.setdefault(span[:2], Suspect(span.file, span.line, why, source, time=end, score=1.0))
    others = [it for it in trace.suspects if (it.file, it.line) not in suspects]
    trace.suspects = [*suspects.values(), *(others if has_failures else ())]
    trace.chain = trace.chain if has_failures else []
    names = [recording.names.shown(signal.name) for signal in signals]
    trace.loop = ZeroDelayLoop(end, when, names, inferred, is_the_only_failure=not has_failures)


def _how_it_starts(found: Oscillation) -> str:
    if not found.guessed:
        return ""
    changes = [f"{signal.leaf} becomes {show(value, signal.width)}" for signal, value in found.guessed.items()]
    return f"the dump lacks the changes of that instant; in replay, the loop starts if {_listed(changes)}"


def _of_cycle(found: Oscillation) -> Iterator[tuple[Span, str]]:
    """Lines that pass the change on come before those that only set a default, and ports last."""

    def rank(site: Site) -> tuple[bool, bool]:
        return site.kind == "port", set(site.reads).isdisjoint(found.signals)

    names = _listed([signal.leaf for signal in found.signals])
    for site in sorted(found.sites, key=rank):
        yield site.span, f"this line is in a zero-delay loop through {names}"


def _of_statement(loop: Loop, tested: list[Signal]) -> Iterator[tuple[Span, str]]:
    yield loop.span, "this loop neither ends nor waits"
    for site in loop.sites:
        for signal in (it for it in site.writes if it in tested):
            yield site.span, f"this gives {signal.leaf} no value that ends the loop on line {loop.span.line}"
            if signal.declared:
                yield signal.declared, f"the loop on line {loop.span.line} counts in these {signal.width} bits"


def _endless_loops(recording: Recording, time: int) -> Iterator[Loop]:
    """For what the replay cannot run, as a testbench's stimulus."""
    for process in recording.model.processes:
        for loop in process.loops:
            if not loop.has_another_way_out and (loop.test is None or _stays_true(loop, loop.test, recording, time)):
                yield loop


def _stays_true(loop: Loop, test: Site, recording: Recording, time: int) -> bool:
    value = test.value
    if value is None or any(isinstance(node, Opaque) for node in value.walk()):
        return False
    holds = function(truth_source(value))
    if not any(signal in test.reads for site in loop.sites if site.blocking for signal in site.writes):
        return bool(holds(Moment(recording, time)))
    counters = [side for side in value.operands if not is_constant(side)]
    if not is_op(value, "<", "<=", ">", ">=") or len(counters) != 1 or counters[0].operands:
        return False
    sign = 1 << counters[0].width - 1
    return all(holds({test.reads[0].slot: extreme}) for extreme in (0, sign - 1, sign, 2 * sign - 1))


def _listed(words: list[str]) -> str:
    words = list(dict.fromkeys(words))
    more = len(words) - _MOST_NAMED
    return ", ".join(words[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
