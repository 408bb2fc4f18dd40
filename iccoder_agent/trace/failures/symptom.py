"""Places what a person says is wrong in the dump, and refuses what the dump contradicts."""

import re
from collections.abc import Iterator
from itertools import pairwise

from iccoder_agent.design.logic import Bits, differing, floating_mask, unknown_mask
from iccoder_agent.design.model import Model
from iccoder_agent.design.states import state_names
from iccoder_agent.errors import IccoderError
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.values import from_dump, show
from iccoder_agent.trace.failures.from_words import Evidence
from iccoder_agent.trace.failures.printed_values import parse_value
from iccoder_agent.trace.failures.symptom_words import EXAMPLES, Statement, names_in, read_statements
from iccoder_agent.wave.names import find_signals
from iccoder_agent.wave.times import to_ticks

_SELECT = re.compile(r"(.+?)\[(\d+)(?::(\d+))?\]")
_RADIXES = {10: "decimal", 16: "hexadecimal", 2: "binary"}


def place_symptom(evidence: Evidence, model: Model | None, text: str) -> tuple[list[Mismatch], list[str]]:
    """Earliest first, and how each was read."""

    def is_signal(word: str) -> bool:
        return bool(evidence.named(_stem(word)))

    def is_value(signal: str, word: str) -> bool:
        return (
            bool(re.fullmatch("[xz]+|[0-9a-f]+", word, re.IGNORECASE))
            or word in _Subject(evidence, model, signal).codes
        )

    placed = []
    for statement in read_statements(text, is_signal, is_value):
        if not statement.signal:
            raise IccoderError(_no_signal(evidence, statement.text))
        placed.append(_Placing(_Subject(evidence, model, statement.signal), statement).run())
    if not placed:
        raise IccoderError(f"The symptom is empty. {EXAMPLES}")
    placed.sort(key=lambda it: it[0].time)
    return [mismatch for mismatch, _ in placed], [f"The symptom was read as: {reading}." for _, reading in placed]


def _stem(word: str) -> str:
    return re.sub(r"\[\d+:\d+\]$", "", word)


def _no_signal(evidence: Evidence, text: str) -> str:
    for word in names_in(text)[:1]:
        try:
            name = find_signals(evidence.dump.variables, word)[0]
        except IccoderError as error:
            return f"The symptom names no signal of the design. {error} {EXAMPLES}"
        return f"The design does not drive {name}; name a signal that it gets wrong."
    return f"The symptom names no signal of the design. {EXAMPLES}"


class _Subject:
    """The signal that a statement is about, or some of its bits."""

    def __init__(self, evidence: Evidence, model: Model | None, typed: str) -> None:
        names = evidence.named(_stem(typed))
        wire = evidence.flow.distances(names[:1], 0)
        if others := [name for name in names if name not in wire and name.count(".") == names[0].count(".")]:
            raise IccoderError(f"{typed!r} may be {', '.join([names[0], *others[:7]])}; give one in full.")
        self.evidence, self.name, self.whole = evidence, names[0], evidence.width(names[0])
        self.dumped = evidence.dumped(self.name) or ""
        self.low, self.width, self.label = 0, self.whole, self.name
        if (select := _SELECT.fullmatch(typed)) and not self.name.endswith(typed):
            left, right = map(int, re.findall(r"-?\d+", evidence.dump.declared_type(self.dumped)))
            ends = sorted(
                (int(it) - right) * (1 if left >= right else -1) for it in (select[2], select[3] or select[2])
            )
            if ends[0] < 0 or ends[1] >= self.whole:
                raise IccoderError(f"{self.name} has the bits [{left}:{right}]; correct {typed!r}.")
            self.low, self.width, self.label = ends[0], ends[1] - ends[0] + 1, self.name + typed[len(select[1]) :]
        self.codes = {it.name: it.bits for it, _ in model.parameters} if model else {}
        if model and (signal := model.by_name.get(self.name)):
            self.codes |= {
                name: code for code, names in state_names(model, signal).items() for name in names.split("/")
            }

    def part(self, value: Bits) -> Bits:
        return value >> self.low & (1 << self.width) - 1

    def at(self, time: int) -> Bits:
        return self.part(self.evidence.at(self.name, time))

    def history(self, start: int, end: int) -> Iterator[tuple[int, Bits]]:
        """Its value at the start, then each change."""
        yield start, (held := self.at(start))
        changes = self.evidence.dump.between(self.dumped, start, end)
        for time, value in zip(changes.times, changes.values, strict=True):
            if time > start and (bits := self.part(from_dump(value))) != held:
                yield time, (held := bits)


class _Placing:
    def __init__(self, subject: _Subject, statement: Statement) -> None:
        self._subject, self._said, self._dump = subject, statement, subject.evidence.dump
        self._last = self._dump.end_time or max(self._dump.changes(subject.dumped).times, default=0)
        self._start, self._end = self._ticks(statement.after, 0), self._ticks(statement.before, self._last)

    def run(self) -> tuple[Mismatch, str]:
        said = self._said
        if not (said.actual or said.expected or said.denied or said.is_still or (said.is_wrong and said.at)):
            raise IccoderError(f"The symptom {said.text!r} does not say what is wrong with {said.signal}. {EXAMPLES}")
        if said.is_still and not said.denied:
            return self._still()
        wanted = said.expected or said.denied
        if said.at or said.actual or said.expected_throughout:
            return self._wrong_value(wanted)
        return self._never(self._value(wanted, 10))

    def _wrong_value(self, wanted: str) -> tuple[Mismatch, str]:
        """A bare number is decimal, unless only another radix fits the dump."""
        said, subject = self._said, self._subject
        for radix in _RADIXES if said.actual else (10,):
            stated = self._bits(said.actual, radix) if said.actual else None
            if (stated is not None or not said.actual) and (found := self._moment(stated, wanted)):
                break
        else:
            raise self._contradiction(self._instead())
        time, is_before = found
        actual, expected = subject.at(time - is_before), self._value(wanted, radix) if wanted else None
        if expected is not None and not differing(actual, expected):
            raise self._contradiction(f"at {self._dump.time(time)} it is {self._shown(actual)}, as expected")
        if expected is None and subject.width == 1 and not unknown_mask(actual):
            expected = 1 - actual
        when = f"{'just before' if is_before else 'at'} {self._dump.time(time)}"
        reading = f"{subject.label} is {self._shown(actual)} {when}, and should "
        reading += "not be" if expected is None else f"be {self._shown(expected)}"
        inferred = "" if said.at else "the symptom gives no time, so this is the first at which the dump shows it"
        notation = "" if radix == 10 else f", taking the numbers as {_RADIXES[radix]}"
        return self._mismatch(time, expected, is_before, None, inferred), reading + notation

    def _moment(self, stated: Bits | None, wanted: str) -> tuple[int, bool] | None:
        """The time, and whether the value is the one just before it."""
        said, subject = self._said, self._subject
        if said.at:
            time = self._ticks(said.at, 0)
            fitting = (it for it in (False, time > 0) if stated is None or _fits(subject.at(time - it), stated))
            return next(((time, it) for it in fitting), None)
        history = list(subject.history(self._start, self._end))
        if stated is None:
            expected = self._value(wanted, 10)
            return next(
                ((time, False) for time, value in history if not unknown_mask(value) and value != expected), None
            )
        times = [time for time, value in history if _fits(value, stated)]
        if unknown_mask(stated) and times == [0]:  # Every register is X at first, so its last moment says more.
            return (history[1][0], True) if history[1:] else (self._end, False)
        return next(
            ((time, False) for time in (times[1:] if unknown_mask(stated) and times[:1] == [0] else times)), None
        )

    def _instead(self) -> str:
        said = self._said
        self._value(said.actual or "0", 16)
        if not said.at:
            return f"it is never {said.actual}" if said.actual else f"it is {said.expected} throughout"
        time = self._ticks(said.at, 0)
        return f"at {self._dump.time(time)} it is {self._shown(self._subject.at(time))}"

    def _never(self, wanted: Bits) -> tuple[Mismatch, str]:
        """The value that it starts with, as after a reset, does not count."""
        known = self._known()
        if again := [time for time, value in known[1:] if value == wanted]:
            last = f"; if you mean later, add `after {self._dump.time(again[-1])}`"
            raise self._contradiction(f"it becomes {self._shown(wanted)} at {self._dump.time(again[0])}{last}")
        if self._subject.at(self._end) == wanted:
            raise self._contradiction(f"it is {self._shown(wanted)} from {self._dump.time(known[0][0])} on")
        since = known[1][0] if known[1:] and known[0][1] == wanted else known[0][0] if known else self._start
        reading = f"{self._subject.label} should become {self._shown(wanted)} {self._between(since)}, and does not"
        return self._mismatch(self._end, wanted, False, since, ""), reading

    def _still(self) -> tuple[Mismatch, str]:
        said, subject = self._said, self._subject
        self._start = self._ticks(said.at, self._start)
        known, held = self._known(), subject.at(self._end)
        since = known[-1][0] if known else self._start
        longest = max((later[0] - earlier[0] for earlier, later in pairwise(known[1:])), default=0)
        has_stopped = said.from_some_time_on and not said.at and self._end - since > 2 * longest
        if known[1:] and not has_stopped:
            last = f"; if you mean later, add `after {self._dump.time(since)}`"
            raise self._contradiction(
                f"it changes to {self._shown(known[1][1])} at {self._dump.time(known[1][0])}{last}"
            )
        if said.actual and not any(
            _fits(held, it) for radix in _RADIXES if (it := self._bits(said.actual, radix)) is not None
        ):
            raise self._contradiction(f"it stays at {self._shown(held)}")
        if said.expected:
            self._start = since
            return self._never(self._value(said.expected, 10))
        reading = f"{subject.label} stays at {self._shown(held)} {self._between(since)}, and should not"
        return self._mismatch(self._end, None, False, None if unknown_mask(held) else since, ""), reading

    def _known(self) -> list[tuple[int, Bits]]:
        history = list(self._subject.history(self._start, self._end))
        return history[1:] if unknown_mask(history[0][1]) else history

    def _mismatch(self, time: int, expected: Bits | None, before: bool, since: int | None, inferred: str) -> Mismatch:
        subject = self._subject
        actual, mask = subject.evidence.at(subject.name, time - before), (1 << subject.width) - 1 << subject.low
        whole = None if expected is None else actual & ~mask | expected << subject.low
        checked = -1 if subject.width == subject.whole else mask
        return Mismatch(subject.name, subject.whole, time, actual, whole, checked, before, since, inferred)

    def _bits(self, text: str, radix: int) -> Bits | None:
        if text in self._subject.codes:
            return self._subject.codes[text] & (1 << self._subject.width) - 1
        return parse_value(text[0] if re.fullmatch("(?i)x+|z+", text) else text, self._subject.width, radix, True)

    def _value(self, text: str, radix: int) -> Bits:
        readings = (self._bits(text, it) for it in (radix, *([] if text.isdecimal() and radix == 10 else _RADIXES)))
        if (bits := next((it for it in readings if it is not None), None)) is None:
            size = f"{self._subject.width} bit{'' if self._subject.width == 1 else 's'}"
            raise IccoderError(
                f"{text} is no value of {self._subject.label}, which has {size}; write one like 4'b1010."
            )
        return bits

    def _ticks(self, text: str, otherwise: int) -> int:
        time = to_ticks(text, self._dump.tick) if text else otherwise
        if time > self._last:
            raise IccoderError(f"The run ends at {self._dump.time(self._last)}, before {text}; correct the symptom.")
        return time

    def _between(self, since: int) -> str:
        return f"between {self._dump.time(since)} and {self._dump.time(self._end)}"

    def _shown(self, value: Bits) -> str:
        return "z" if floating_mask(value) == (1 << self._subject.width) - 1 else show(value, self._subject.width)

    def _contradiction(self, fact: str) -> IccoderError:
        return IccoderError(
            f"The dump contradicts the symptom {self._said.text!r} about {self._subject.label}: {fact}."
        )


def _fits(value: Bits, stated: Bits) -> bool:
    """A value with any X in it may be called X."""
    return bool(unknown_mask(value)) if unknown_mask(stated) else not differing(value, stated)
