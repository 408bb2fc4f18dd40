"""Places failures in the dump from the words of the log alone, checked against the values that the dump holds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain

from iccoder_agent.design.graph import Dataflow
from iccoder_agent.design.logic import Bits, differing, unknown_mask
from iccoder_agent.design.signal_roles import is_clock_name
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import DumpNames
from iccoder_agent.replay.values import from_dump
from iccoder_agent.sim.log.failures import Failure
from iccoder_agent.trace.failures.printed_values import parse_value
from iccoder_agent.wave.dump import Dump
from iccoder_agent.wave.times import UNITS

_TWIN_MARK = re.compile(
    r"^(?:exp|expected|ref|gold|golden|model|dut|act|actual)_|_(?:exp|expected|ref|gold|golden|model|dut|act)$"
)
_REFERENCE_MARK = re.compile(r"(?:^|_)(?:exp|expected|ref|gold|golden|model)(?:$|_)")
_BASES = (10, 16, 2)
_MOST_SEARCHED = 20_000
_MOST_TWIN_MISMATCHES = 10
# The support for one reading of a line. A value that the dump confirms outweighs all the rest, which break ties.
_CONFIRMED, _NAMED = 4, 1
_HAS_EXPECTED = 0.7
_EXPECTED_BY_LABEL = 0.7  # As in `q_ref=3`.
_IS_THE_SUBJECT, _IS_AN_OUTPUT, _AT_A_CLOCK_EDGE = 0.6, 0.5, 0.2
_PER_BIT = 0.01  # A wide value is less likely to match by chance.


@dataclass
class Evidence:
    """What a log's words are checked against: the signals that the design drives, and their dumped values."""

    flow: Dataflow
    dump: Dump
    names: DumpNames
    bench_unit: Fraction
    percent_t_unit: Fraction | None  # Set by $timeformat.

    def __post_init__(self) -> None:
        driven = [name for name in self.flow.graph if self._is_driven(name) and self.dumped(name)]
        self.driven = sorted(driven, key=lambda name: name.count("."))
        shallowest = self.driven[0].count(".") if self.driven else 0
        self.outputs = [name for name in self.driven if name.count(".") == shallowest]

    def dumped(self, name: str) -> str | None:
        return self.names.find(name)

    def width(self, name: str) -> int:
        return self.dump.variables[self.dumped(name) or ""].width

    def at(self, name: str, time: int) -> Bits:
        return from_dump(self.dump.at(self.dumped(name) or "", time))

    def named(self, word: str) -> list[str]:
        """Signals that the design drives, outermost first."""
        for suffix in dict.fromkeys((word, re.sub(r"\[\d+\]$", "", word))):
            if found := [name for name in self.driven if f".{name}".endswith(f".{suffix}")]:
                return found
        return []

    def units(self) -> list[Fraction]:
        """What a bare number may count, in ticks of the dump, likeliest first."""
        tick = self.dump.tick
        sizes = [self.bench_unit, self.percent_t_unit, tick, UNITS["ns"], UNITS["ps"], UNITS["us"]] if tick else []
        return list(dict.fromkeys(size / tick for size in sizes if size and tick)) or [Fraction(1)]

    def ticks(self, failure: Failure, unit: Fraction) -> int | None:
        if failure.ticks is not None or failure.time is None:
            return failure.ticks
        number, size = failure.time
        return round(number * (size / self.dump.tick if size and self.dump.tick else unit))

    def _is_driven(self, name: str) -> bool:
        """An output that the design forgot to assign counts too."""
        node, wire = self.flow.graph.nodes[name], self.flow.distances([name], 0)
        return not node["hidden"] and (any(map(self.flow.places, wire)) or (node["in_bench"] and len(wire) > 1))


def from_words(evidence: Evidence, failures: Sequence[Failure]) -> list[Mismatch]:
    """Tries each time unit and radix, and keeps the reading that the dump bears out best."""
    best: tuple[float, list[Mismatch]] = 0, []
    for unit in evidence.units():
        for base in _BASES:
            placed = [found for failure in failures[:12] if (found := _place(evidence, failure, unit, base))]
            if (support := sum(score for score, _ in placed)) > best[0]:
                best = support, [mismatch for _, mismatches in placed for mismatch in mismatches]
    return best[1]


def _place(evidence: Evidence, failure: Failure, unit: Fraction, base: int) -> tuple[float, list[Mismatch]] | None:
    time, end = evidence.ticks(failure, unit), None if failure.is_observed else evidence.dump.end_time
    named = {found[0]: word for word in failure.words if (found := evidence.named(word))}
    options = []
    for name in dict.fromkeys([*named, *(evidence.outputs if failure.actual else ())]):
        word, width = named.get(name, ""), evidence.width(name)
        for texts in _readings(failure, word):
            actual, expected = (parse_value(text, width, base, True) if text else None for text in texts)
            when = time if time is not None else _first_time(evidence, name, actual, failure)
            if when is None or (end is not None and when > end) or (actual is not None and actual == expected):
                continue
            seen = [evidence.at(name, when - 1), evidence.at(name, when)]
            before = when > 0 and (seen[0] == actual or (seen[1] != actual and seen[0] != expected))
            confirmed = actual in seen
            if (word or confirmed) and seen[not before] != expected:
                missing = [what for what, given in (("signal", word), ("time", time is not None)) if not given]
                inferred = f"the {' and the '.join(missing)} {'come' if missing[1:] else 'comes'} from the dump"
                score = 1 + _CONFIRMED * confirmed + _NAMED * bool(word) + _IS_AN_OUTPUT * (name in evidence.outputs)
                score += _PER_BIT * min(width, 8)
                score += _AT_A_CLOCK_EDGE * _is_active_time(evidence, when) + _IS_THE_SUBJECT * (
                    word == failure.subject != ""
                )
                score += _HAS_EXPECTED * (expected is not None)
                score += _EXPECTED_BY_LABEL * (texts[1] != failure.expected and not failure.is_unordered)
                mismatch = Mismatch(name, width, when, seen[not before], expected, before=before)
                options.append((score, replace(mismatch, inferred=inferred) if missing else mismatch))
    if not options:
        return None
    score, best = max(options, key=lambda option: option[0])
    # A line that only lists outputs does not say which of them is wrong.
    listed = [it for _, it in options if named.get(it.signal) in failure.pairs and it.signal != best.signal]
    return score, [best, *(listed if failure.expected is None and failure.actual is None else ())]


def _readings(failure: Failure, word: str) -> list[tuple[str | None, str | None]]:
    """What the line may give as the actual and the expected value of the signal that it calls `word`."""
    for label, text in failure.pairs.items():
        if word in failure.pairs and _REFERENCE_MARK.search(label) and _TWIN_MARK.sub("", label) == word:
            return [(failure.pairs[word], text)]
    swapped = [(failure.expected, failure.actual)] if failure.is_unordered else []
    return [(failure.actual or failure.pairs.get(word), failure.expected), *swapped]


def _clocks(evidence: Evidence) -> list[str]:
    outermost = (name for name in evidence.dump.variables if name.count(".") == 1)
    return [name for name in outermost if is_clock_name(name.partition(".")[2])][:4]


def _is_active_time(evidence: Evidence, time: int) -> bool:
    """A wrong unit mostly lands between events, or before the first."""
    return any(evidence.dump.at(name, time) != evidence.dump.at(name, time - 1) for name in _clocks(evidence))


def _first_time(evidence: Evidence, name: str, actual: Bits | None, failure: Failure) -> int | None:
    """When the dump first shows all the values of the line, or else the wrong one: inputs may have moved on."""
    dump = evidence.dump
    if actual is None:
        return None
    own = evidence.dumped(name) or ""
    printed = {own: {actual}}
    for word, text in failure.pairs.items():
        other = next((full for full in dump.variables if full.partition(".")[2] == word), None)
        if other and dump.variables[other].kind == "bits":  # One line may mix radixes.
            values = {parse_value(text, dump.variables[other].width, radix, True) for radix in _BASES} - {None}
            printed.setdefault(other, values)
    changes = {other: dump.changes(other) for other, values in printed.items() if values}
    times = sorted({time for found in changes.values() for time in found.times[:_MOST_SEARCHED]})
    for clock in _clocks(evidence)[:1] if failure.cycle else ():
        # Cycles may be counted from 0 or from 1, or from the end of a reset, so the number only bounds the time.
        edges = dump.changes(clock).times
        start = edges[min(len(edges) - 1, max(0, 2 * (failure.cycle or 0) - 3))] if edges else 0
        times = [start, *(time for time in times if time > start), *(time for time in times if time < start)]
    showing = [time for time in times if from_dump(changes[own].at(time)) == actual]
    matching = (time for time in showing if all(from_dump(changes[it].at(time)) in printed[it] for it in changes))
    return next((time + (time != dump.end_time) for time in chain(matching, showing)), None)


def from_twins(evidence: Evidence, known: Sequence[Mismatch]) -> list[Mismatch]:
    """Compares outputs with reference copies in the dump, such as `q_ref` beside `q_dut`."""
    found: list[Mismatch] = []
    wanted = {alias for mismatch in known for alias in evidence.flow.distances([mismatch.signal], 0)}
    start = min((mismatch.sampled_at for mismatch in known), default=0)
    for name in evidence.outputs:
        twin = _twin(evidence, name)
        if twin and (not known or wanted & evidence.flow.distances([name], 0).keys()):
            found += _differences(evidence, name, twin, start)
    if known and found:
        return [replace(mismatch, inferred=f"the expected value {mismatch.inferred}") for mismatch in found]
    return [
        replace(mismatch, inferred=f"the log names no signal or time, so this {mismatch.inferred}")
        for mismatch in found
    ]


def _twin(evidence: Evidence, name: str) -> str | None:
    stem = _TWIN_MARK.sub("", name.rpartition(".")[2])
    for other, variable in evidence.dump.variables.items():
        leaf = other.partition(".")[2]
        if _REFERENCE_MARK.search(leaf) and _TWIN_MARK.sub("", leaf) == stem and variable.width == evidence.width(name):
            return other if variable.kind == "bits" else None
    return None


def _differences(evidence: Evidence, name: str, twin: str, start: int) -> Iterator[Mismatch]:
    ours, theirs = evidence.dump.changes(evidence.dumped(name) or ""), evidence.dump.changes(twin)
    times = sorted(
        {start, *(time for changes in (ours, theirs) for time in changes.times[:_MOST_SEARCHED] if time > start)}
    )
    count = 0
    for time in times:
        actual, expected = from_dump(ours.at(time)), from_dump(theirs.at(time))
        if differing(actual, expected) & ~unknown_mask(expected) and count < _MOST_TWIN_MISMATCHES:
            count += 1
            yield Mismatch(
                name, evidence.width(name), time, actual, expected, before=False, inferred=f"comes from {twin}"
            )
