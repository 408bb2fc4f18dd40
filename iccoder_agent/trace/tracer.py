"""The trace as a list of passes. Runs in the worker."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

from iccoder_agent.design.index import Index
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.replay.bench_probes import BenchProbes
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.log.failures import Failure, read_failure
from iccoder_agent.sim.origins import Origin, case_for_dump, changed_since, origin_of
from iccoder_agent.sim.report import log_within
from iccoder_agent.trace.cone_warnings import add_warnings
from iccoder_agent.trace.dumped_design import DumpedDesign, elaborated, load_design, sources_for_dump, uses_slang
from iccoder_agent.trace.failures.locate import evidence_of, find_mismatches
from iccoder_agent.trace.failures.own_verdict import OwnVerdict, own_verdict
from iccoder_agent.trace.failures.symptom import place_symptom
from iccoder_agent.trace.failures.unknown_outputs import unknown_outputs
from iccoder_agent.trace.levels import bfs_levels, nearest_lines
from iccoder_agent.trace.result import Trace
from iccoder_agent.trace.stopped_time import name_the_loop, open_stopped_dump
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

_MOST_SUSPECTS = 20
_LONGEST_RECORDED = 10.0  # Seconds of a run.
_MOST_STATED = 10  # Lines. Anything longer is a log, in which passing checks print expected values too.
_DEEPEST_INSTANCE = 128  # The most levels that slang elaborates.
_NO_MODEL = "The pyverilog front end cannot replay the design"


def trace_dump(
    workspace: Workspace, rtl: str, dump_path: str, log: str, depth: int, record: Path | None = None
) -> Trace:
    dump = open_dump(workspace, dump_path)
    sources = sources_for_dump(workspace, rtl, dump)
    failures = _failures(workspace, sources, log) or _stated(log)
    trace = _trace(workspace, sources, dump, failures, depth, record)
    trace.notes[:0] = [*_staleness(workspace, sources, dump), *sources.notes]
    if not failures:
        trace.notes.append("No line of simOutput reads as a failure; pass the whole output of the failing run.")
    return trace


def trace_run(
    workspace: Workspace,
    sources: Sources,
    dump_path: str,
    failures: Sequence[Failure],
    timed_out: bool = False,
    diagnostics: Sequence[Diagnostic] = (),
    record: Path | None = None,
) -> Trace:
    """For a run of ours, whose sources are known exactly. `record` is what `probed_case` wrote."""
    dump = (open_stopped_dump if timed_out else open_dump)(workspace, dump_path)
    trace, design = _trace(workspace, sources, dump, failures, 2, record), load_design(workspace, sources, dump)
    name_the_loop(trace, design, dump, failures, timed_out)
    add_warnings(trace, design, diagnostics)
    return trace


def trace_dump_by_symptom(workspace: Workspace, rtl: str, dump_path: str, symptom: str, depth: int) -> Trace:
    dump = open_dump(workspace, dump_path)
    sources = sources_for_dump(workspace, rtl, dump)
    trace = _trace_symptom(workspace, sources, dump, symptom, depth)
    trace.notes += [*_staleness(workspace, sources, dump), *sources.notes]
    return trace


def trace_run_by_symptom(
    workspace: Workspace, sources: Sources, dump_path: str, symptom: str, timed_out: bool
) -> Trace:
    dump = (open_stopped_dump if timed_out else open_dump)(workspace, dump_path)
    return _trace_symptom(workspace, sources, dump, symptom, 2)


def trace_unknown_outputs(workspace: Workspace, sources: Sources, dump_path: str) -> Trace | None:
    dump = open_dump(workspace, dump_path)
    design = load_design(workspace, sources, dump)
    mismatches = unknown_outputs(evidence_of(design, dump), design.model)
    return _trace(workspace, sources, dump, (), 2, None, mismatches) if mismatches else None


def _trace_symptom(workspace: Workspace, sources: Sources, dump: Dump, symptom: str, depth: int) -> Trace:
    design = load_design(workspace, sources, dump)
    mismatches, readings = place_symptom(evidence_of(design, dump), design.model, symptom)
    trace = _trace(workspace, sources, dump, (), depth, None, mismatches)
    trace.notes[:0], trace.mismatches = (
        readings,
        [replace(it, signal=design.names.shown(it.signal)) for it in mismatches],
    )
    return trace


def wording_of(workspace: Workspace, sources: Sources, log: str) -> OwnVerdict:
    try:
        return own_verdict(elaborated(sources)[0], log) if uses_slang(workspace) else OwnVerdict()
    except IccoderError:  # If there is something to trace, the trace reports it.
        return OwnVerdict()


def probed_origin(
    workspace: Workspace, rtl: str, dump_path: str, log: str, record: str
) -> tuple[TestCase, Origin] | None:
    """As `probed_case`, for a dump that one of our runs made of the sources as they are now."""
    dump = open_dump(workspace, dump_path)
    origin = origin_of(workspace, dump.path)
    case = origin and case_for_dump(Index(workspace), rtl, origin)
    if not origin or not case or not origin.outcome.startswith("fail") or _staleness(workspace, case.sources, dump):
        return None
    probed = probed_case(workspace, case, dump_path, _failures(workspace, case.sources, log), origin.seconds, record)
    return (probed, origin) if probed else None


def probed_case(
    workspace: Workspace, case: TestCase, dump_path: str, failures: Sequence[Failure], seconds: float, record: str
) -> TestCase | None:
    """With a testbench that records its checks, if the trace would gain by it.

    Verilator would take a whole build for it, and a testbench that only gave up waiting has no check to show.
    """
    if case.simulator != "icarus" or case.driver or seconds > _LONGEST_RECORDED or all(it.gave_up for it in failures):
        return None
    dump = open_dump(workspace, dump_path)
    design = load_design(workspace, case.sources, dump)
    if not design.model:
        return None
    from iccoder_agent.trace.ranking.evidence import is_worth_recording

    try:
        is_wanted = is_worth_recording(design, Recording(design.model, dump, design.names), failures)
        sources = BenchProbes(design.model, case.sources).probed_sources(record) if is_wanted else None
        return replace(case, sources=sources, timeout=1 + 3 * seconds) if sources else None
    except Cancelled:
        raise
    except Exception:  # The trace then goes by the dump, and reports whatever trips that too.
        return None


def _trace(
    workspace: Workspace,
    sources: Sources,
    dump: Dump,
    failures: Sequence[Failure],
    depth: int,
    record: Path | None = None,
    given: Sequence[Mismatch] = (),
) -> Trace:
    design = load_design(workspace, sources, dump)
    recording = Recording(design.model, dump, design.names) if design.model else None
    mismatches = list(given) or find_mismatches(design, dump, recording, failures)
    if not mismatches:
        raise IccoderError(
            f"No signal that the design drives is in {dump.path}; give the dump of a run of these sources."
        )
    trace = Trace(design.frontend, dump.tick, mismatches, bfs_levels(design, dump, mismatches, depth))
    trace.notes += [*dump.notes, *design.notes]
    if sources.predefined == "VERILATOR":
        trace.notes.append("Verilator has two states, so a value that would be X elsewhere shows as 0 or 1 here.")
    if design.model and any(it.name.count(".") >= _DEEPEST_INSTANCE for it in design.model.signals):
        trace.notes.append(f"The hierarchy is traced to a depth of {_DEEPEST_INSTANCE}; no line below that is ranked.")
    unranked = deepcopy(trace) if record else trace
    why = _rank(trace, design, recording, failures, record) if recording else _NO_MODEL
    if why and record and recording:
        trace, why = unranked, _rank(unranked, design, recording, failures, None)
        trace.notes.append("The record of the testbench's checks led nowhere, so they were inferred from the dump.")
    if trace.mismatches != mismatches:
        mismatches, trace.levels = trace.mismatches, bfs_levels(design, dump, trace.mismatches, depth)
    if why:
        trace.notes.append(f"{why}, so the lines are ordered by static distance and not by activity.")
    ranked = {suspect.place for suspect in trace.suspects}
    trace.suspects += (suspect for suspect in nearest_lines(design, mismatches) if suspect.place not in ranked)
    del trace.suspects[_MOST_SUSPECTS:]
    trace.mismatches = [replace(mismatch, signal=design.names.shown(mismatch.signal)) for mismatch in mismatches]
    return trace


def _rank(
    trace: Trace, design: DumpedDesign, recording: Recording, failures: Sequence[Failure], record: Path | None
) -> str | None:
    """Stages 3 and 4. Gives the reason if they could not be done."""
    from iccoder_agent.trace.ranking.evidence import rank  # It needs pyslang, which some platforms lack.

    try:
        is_ranked = rank(trace, design, recording, failures, record)
    except Cancelled:
        raise
    except Exception as error:  # No construct that trips the replay is worth losing the static trace for.
        return f"The replay failed ({type(error).__name__}: {str(error)[:120]})"
    return None if is_ranked else "Nothing that ran leads to the failure, or the design does not settle in replay"


def _failures(workspace: Workspace, sources: Sources, log: str) -> tuple[Failure, ...]:
    patterns = load_project(workspace).patterns
    own = OwnVerdict() if patterns.passes else wording_of(workspace, sources, log)
    return own.read(log_within(log), patterns).failures


def _stated(text: str) -> tuple[Failure, ...]:
    """A symptom in a person's words, such as `n is 10 at 20ns, expected 14`, has no word of failure in it."""
    lines = text.strip().splitlines()
    read = (read_failure(line, [], []) for line in lines if len(lines) <= _MOST_STATED)
    return tuple(failure for failure in read if failure.expected is not None)


def _staleness(workspace: Workspace, sources: Sources, dump: Dump) -> list[str]:
    if not (newer := changed_since(workspace, sources, dump.path)):
        return []
    return [f"{', '.join(newer[:3])} changed after the dump was made; simulate again, or lines may not fit."]
