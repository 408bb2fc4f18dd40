"""Which outputs were wrong, and what they should have been, given the check that failed and its time."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from iccoder_agent.design.codegen import NotCompilable, assigned_source, evaluate, function, locate
from iccoder_agent.design.expressions import Expr, Ref, Select, Signal, is_op
from iccoder_agent.design.logic import Bits, differing, known_ones, unknown_mask
from iccoder_agent.design.model import Site
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Moment, Recording
from iccoder_agent.trace.failures.bench_checks import BenchChecks, Comparison
from iccoder_agent.trace.failures.bench_runs import MOST_SEARCHED, Seen
from iccoder_agent.trace.failures.printed_lines import BASES, Printed
from iccoder_agent.trace.failures.printed_values import parse_value


class CheckedValues:
    """The values that a testbench's check saw, worked out from the dump and from what it printed."""

    def __init__(self, recording: Recording, checks: BenchChecks) -> None:
        self._recording, self._dump, self._checks = recording, recording.dump, checks

    def agrees(self, site: Site, time: int, values: list[Printed]) -> bool:
        """Whether the dump shows the printed values at this time."""
        views = Seen(self._recording, site, time), Seen(self._recording, site, time, True)
        for printed in (it for it in values if it.specifier in BASES):
            with suppress(NotCompilable):
                seen = [evaluate(printed.argument, view) for view in views]
                seen.append(evaluate(printed.argument, Moment(self._recording, time, None)))
                value = parse_value(printed.text, printed.argument.width, BASES[printed.specifier])
                if value is not None and not unknown_mask(value) and value not in seen:
                    return False
        return True

    def failing(self, site: Site, time: int, values: list[Printed], skipped: bool = False) -> list[Mismatch]:
        given = {
            it.argument.signal: value
            for it in values
            if isinstance(it.argument, Ref) and not self._checks.is_output(it.argument.signal)
            if (value := printed_value(it.argument, [it], it.argument.width)) is not None
        }
        found: list[Mismatch] = []
        for comparison in self._checks.comparisons(site, skipped):
            with suppress(NotCompilable):
                found += self._compare(comparison, Seen(self._recording, site, time, given=given), values)
        return found

    def _compare(self, comparison: Comparison, early: Seen, values: list[Printed]) -> Iterator[Mismatch]:
        observed, wanted, late = comparison.observed, comparison.wanted, replace(early, settled=True)
        site = comparison.site
        is_late = self._checks.wakes_on_output(site) or self._checks.follows_blocking_writes(site, observed)
        views = [late, early] if is_late or not early.time else [early, late]
        printed_actual = printed_value(observed, values, observed.width)
        seen = next((view for view in views if _shows(printed_actual, evaluate(observed, view))), views[0])
        expected = printed_value(wanted, values, observed.width) if wanted else None
        if wanted and expected is None:
            with suppress(NotCompilable):
                expected = function(assigned_source(wanted, observed.width))(seen)
        if evaluate(observed, seen) == expected or seen.contradicts(comparison.provided):
            return
        cared = -1
        if is_op(observed, "&") and len(observed.operands) == 2:  # As in `(status & MASK) != want`.
            mask, value = sorted(observed.operands, key=lambda it: any(map(self._checks.is_output, it.reads())))
            if isinstance(value, Ref) and not any(map(self._checks.is_output, mask.reads())):
                observed, cared = value, known_ones(evaluate(mask, seen))
                if expected is not None:
                    expected = (expected & cared | evaluate(value, seen) & ~cared) & (1 << value.width) - 1
        for part, part_expected in _parts(observed, expected):
            for signal in part.reads():
                offset = _offset(part, signal, seen)
                checked = -1 if offset is None else (cared & (1 << part.width) - 1) << offset
                actual = seen[signal.slot]
                whole = None if offset is None or part_expected is None else actual & ~checked | part_expected << offset
                if (
                    offset is None
                    and part.width == signal.width
                    and is_op(part, "^")
                    and len(list(filter(self._checks.is_output, part.reads()))) == 1
                ):
                    whole = part_expected  # As in `ref !== (ref ^ dut ^ ref)`, which lets an X in ref match anything.
                mismatch = Mismatch(signal.name, signal.width, seen.time, actual, whole, checked, not seen.settled)
                if whole is None or differing(actual, whole):
                    yield from self._at_the_design(mismatch, signal)

    def _at_the_design(self, mismatch: Mismatch, signal: Signal) -> Iterator[Mismatch]:
        """Moves a mismatch on a testbench variable back to the output that it was sampled from."""
        if self._checks.is_output(signal):
            # A checker module knows the output by the name of its own port.
            names = [signal.name, *(it.name for it in self._recording.model.aliases[signal] if signal.in_bench)]
            yield replace(mismatch, signal=min(names, key=lambda name: name.count(".")))
            return
        for source, site in dict(self._checks.copied_from(signal)).items():
            if source.dimensions and site.process.kind == "continuous":
                yield mismatch  # No dump holds the array, but this is its word.
                continue
            moved = replace(
                mismatch, signal=source.name, width=source.width, inferred=f"{signal.name} was sampled from it"
            )
            copied = self._changes(site.writes[0], mismatch.time)
            is_whole = isinstance(site.value, Ref) and source.width == signal.width
            if is_whole and (sampled := self._last_held(source, mismatch, copied)) is not None:
                yield replace(moved, time=sampled + 1, before=True)
            else:
                changed = self._changes(signal, mismatch.time)
                times = copied if len(copied) > len(changed) else changed
                since = times[max(0, len(times) - signal.width // source.width - 1)] if times else 0
                actual = self._recording.at(source, mismatch.time)
                yield replace(moved, actual=actual, expected=None, checked=-1, before=False, since=since)

    def _last_held(self, source: Signal, mismatch: Mismatch, copied: list[int]) -> int | None:
        """A time in the last stretch for which `source` had the wrong value; when it was copied, if that is known."""
        end = mismatch.time + 1
        for start in reversed(self._changes(source, mismatch.time)[-MOST_SEARCHED:]):
            if self._recording.at(source, start) == mismatch.actual:
                last = copied[-1] if copied and start <= copied[-1] <= end else min(end, mismatch.time)
                return max(start, last - 1)
            end = start
        return None

    def _changes(self, signal: Signal, until: int) -> list[int]:
        name = self._recording.dumped.get(signal)
        return list(self._dump.between(name, 0, until).times) if name else []


def _shows(printed: Bits | None, value: Bits) -> bool:
    """Decimal and hexadecimal do not say which bits are unknown."""
    return printed is None or printed == value or bool(unknown_mask(printed) and unknown_mask(value))


def printed_value(node: Expr, values: list[Printed], width: int) -> Bits | None:
    for printed in values:
        if printed.specifier in BASES and _same(printed.argument, node):
            return parse_value(printed.text, width, BASES[printed.specifier])
    return None


def _same(left: Expr, right: Expr) -> bool:
    def shape(node: Expr) -> list[object]:
        parts = (part for part in node.walk() if not is_op(part, "$signed", "$unsigned"))
        return [
            (getattr(part, "signal", None), getattr(part, "op", None), getattr(part, "bits", None)) for part in parts
        ]

    return shape(left) == shape(right)


def _parts(observed: Expr, expected: Bits | None) -> Iterator[tuple[Expr, Bits | None]]:
    if is_op(observed, "{}", "$signed", "$unsigned"):
        offset = 0
        for part in reversed(observed.operands):
            yield from _parts(part, None if expected is None else expected >> offset & ((1 << part.width) - 1))
            offset += part.width
    else:
        yield observed, expected


def _offset(part: Expr, signal: Signal, moment: Seen) -> int | None:
    if not isinstance(part, Ref | Select):
        return None
    base, offset = locate(part)
    value = function(offset)(moment) if isinstance(offset, str) else offset
    return value if base.signal is signal and isinstance(value, int) and 0 <= value < signal.width else None
