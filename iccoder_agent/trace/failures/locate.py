"""Stage 1: from a log to mismatches, by the most exact method that the inputs allow."""

import re
from collections.abc import Sequence
from fractions import Fraction

from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.dumped_design import DumpedDesign
from iccoder_agent.trace.failures.from_bench import FromBench
from iccoder_agent.trace.failures.from_words import Evidence, from_twins, from_words
from iccoder_agent.wave.dump import Dump

_MOST_MISMATCHES = 24


def find_mismatches(
    design: DumpedDesign, dump: Dump, recording: Recording | None, failures: Sequence[Failure]
) -> list[Mismatch]:
    """Earliest first. Empty only if the design drives nothing that is in the dump."""
    evidence = evidence_of(design, dump)
    bench = recording and FromBench(evidence, recording)
    found = (bench.mismatches(failures) if bench else []) or from_words(evidence, failures)
    if all(mismatch.expected is None for mismatch in found):
        found = from_twins(evidence, found) or found
    found = found or (bench.hang(failures) if bench else []) or _last_resort(evidence, failures)
    unique: dict[tuple[int, str], Mismatch] = {}
    for mismatch in found:
        unique.setdefault((mismatch.time, mismatch.signal), mismatch)
    return sorted(unique.values(), key=lambda mismatch: mismatch.time)[:_MOST_MISMATCHES]


def evidence_of(design: DumpedDesign, dump: Dump) -> Evidence:
    sources = design.sources
    bench = sources.files[sources.testbench].text if sources.testbench else ""
    timeformat = re.search(r"\$timeformat\s*\(\s*(-?\d{1,2})\b", bench)
    unit = Fraction(10) ** sources.timescale[0]
    if dump.tick and dump.tick > unit:  # A dump made elsewhere from sources with no timescale.
        unit = dump.tick
    return Evidence(design.flow, dump, design.names, unit, timeformat and Fraction(10) ** int(timeformat[1]))


def _last_resort(evidence: Evidence, failures: Sequence[Failure]) -> list[Mismatch]:
    named = [found[0] for failure in failures for word in failure.words if (found := evidence.named(word))]
    end = evidence.dump.end_time or 0
    times = (evidence.ticks(failure, unit) for failure in failures for unit in evidence.units())
    is_observed = any(failure.is_observed for failure in failures)
    time = next((time for time in times if time is not None and (time <= end or is_observed)), None)
    missing = " or ".join(what for what, found in (("signal", named), ("time", time is not None)) if not found)
    how = f"a guess, since neither the log nor the testbench gave a {missing or 'value'}"
    when = end if time is None else time
    return [
        Mismatch(
            name, evidence.width(name), when, evidence.at(name, when), None, -1, False, 0 if time is None else None, how
        )
        for name in dict.fromkeys(named or evidence.outputs)
    ]
