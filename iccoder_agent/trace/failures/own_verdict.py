"""Which of a testbench's messages are its verdict, where the wording is its own, as in `audit REJECTED`.

The code shows it. A complaint is printed where a comparison fails, and ends the run or counts towards its verdict. The
pass banner is the other arm of the last complaint or, where each complaint ends the run, the last words before the end.
"""

import re
from collections.abc import Collection, Iterator
from itertools import takewhile
from typing import NamedTuple

from iccoder_agent.design.expressions import Const, Ref, Signal, is_op
from iccoder_agent.design.model import Guards, Model, Process, Site
from iccoder_agent.sim.log.lines import normalise, read_line
from iccoder_agent.sim.log.reader import Log, read_log
from iccoder_agent.sim.log.values import compares_values
from iccoder_agent.sim.log.vocabulary import FAIL_TAG, SHOUTED
from iccoder_agent.trace.failures.polarity import Polarity
from iccoder_agent.trace.failures.wordings import format_of, open_guards, wordings
from iccoder_agent.workspace.project import Patterns

_VALUE_OR_ESCAPE = re.compile(r"%[\d.-]*[a-zA-Z]|\\\d+|\\.|%%")
_WORDS = re.compile(r"[^\W\d_].*[^\W\d_]")
_SHORTEST = 4  # Bytes of the words by which a message is known.


class Message(NamedTuple):
    words: str
    pattern: str


class OwnVerdict(NamedTuple):
    """Only messages that the log's rules could misread."""

    banner: Message | None = None
    complaints: tuple[str, ...] = ()  # Patterns.
    watchdogs: tuple[str, ...] = ()  # Likewise.
    statistics: tuple[Message, ...] = ()  # Such as `3 bad frames sent`, which a passing run prints too.

    def read(self, log: str, patterns: Patterns, files: Collection[str] = ()) -> Log:
        found = read_log(log, self.added_to(patterns), files)
        for failure in found.failures:
            failure.is_from_a_watchdog = any(re.search(pattern, failure.line) for pattern in self.watchdogs)
        return found

    def added_to(self, patterns: Patterns) -> Patterns:
        return Patterns([*patterns.passes], [*patterns.fails, *self.complaints], patterns.ignores)


def own_verdict(model: Model, log: str) -> OwnVerdict:
    bench = _Bench(model)
    passing = bench.passing_arm() or bench.last_words()
    cut_off = list(bench.other_endings(passing)) if passing else []
    if any(_is_printed(site, log) for site in bench.both_arms(passing)):
        cut_off = [site for site in cut_off if not _is_printed(site, log)]  # These only closed a test that was over.
    decisive = [site for site in bench.reports if bench.is_decisive(site, passing)]
    complaints = [*cut_off, *decisive, *bench.earlier_arms(passing)]

    def patterns_of(sites: list[Site], fellows: list[Site]) -> tuple[str, ...]:
        others = set(map(format_of, bench.reports)) - set(map(format_of, fellows))
        known = filter(None, (_known_by(form, others) for form in sorted(set(map(format_of, sites)))))
        return tuple(map(_loosely, known))

    unread = [site for site in complaints if _reading(site) != "fail"]
    forms = dict.fromkeys(map(format_of, bench.statistics(passing)))
    statistics = tuple(Message(" ".join(form.split()), f"^ *{_pattern_of(form)} *$") for form in forms)
    timers = list(filter(bench.is_timed, cut_off))
    return OwnVerdict(bench.banner(passing), patterns_of(unread, complaints), patterns_of(timers, timers), statistics)


class _Bench:
    def __init__(self, model: Model) -> None:
        self._model, processes = model, [it for it in model.processes if it.in_bench]
        self._wordings = {site: wordings(site) for it in processes for site in it.sites if site.kind == "report"}
        self.reports = [site for found in self._wordings.values() for site in found]
        self._polarity = Polarity(model)
        self._endings = [
            (undecided, self._closing(it, at, guards))
            for it in processes
            for at, guards in it.ends
            if (undecided := open_guards(guards)) is not None
        ]
        # A test may also end by running out of events.
        self._tails = [self._closing(it, len(it.sites), ()) for it in processes if it.kind == "initial"]

    def passing_arm(self) -> list[Site]:
        for closings in ([closing for _, closing in self._endings], self._tails):
            if arms := {format_of(arm[0]): arm for closing in closings if (arm := self._last_clean_arm(closing))}:
                return next(iter(arms.values())) if len(arms) == 1 else []
        return []

    def last_words(self) -> list[Site]:
        """A watchdog alone does not show that a failed check would end the run too."""
        lasts = [(guards, [it for it in closing if it.guards == guards]) for guards, closing in self._endings]
        checks = {last[0].process for guards, last in lasts if guards and any(map(self._is_complaint, last))}
        closings = (closing for guards, closing in self._endings if not guards)
        ends = [list(takewhile(lambda it: not it.guards, closing[::-1]))[::-1] for closing in closings]
        ends = [[it for it in last if not self._is_a_harmless_count(it)] for last in ends]
        ends = [last for last in ends if not any(map(self._is_complaint, last))]
        beside = [last for last in ends if last and last[0].process in checks]
        found = beside or (ends if checks else [])
        return found[0] if len(found) == 1 else []

    def other_endings(self, passing: list[Site]) -> Iterator[Site]:
        """Such as a watchdog's, which cuts the test off before its verdict."""
        for guards, closing in self._endings:
            if passing[0].span not in (it.span for it in closing):
                yield from [it for it in closing if it.guards == guards and _reading(it) != "pass"][-1:]

    def both_arms(self, passing: list[Site]) -> list[Site]:
        """The verdict's messages, less those that are printed elsewhere too."""
        tests = {test.span for it in passing[:1] for test, _ in it.guards[-1:]}
        spans = {it.span for it in self.reports if it in passing or any(test.span in tests for test, _ in it.guards)}
        spans |= {it.span for it in self.earlier_arms(passing)}
        elsewhere = {format_of(it) for it in self.reports if it.span not in spans}
        return [it for it in self.reports if it.span in spans and format_of(it) not in elsewhere]

    def earlier_arms(self, passing: list[Site]) -> list[Site]:
        """The other ways to fail, where the pass is the last `else` of a chain."""
        chain = takewhile(lambda guard: not guard[1], passing[0].guards[::-1]) if passing else ()
        tests = {test for test, _ in chain if test.reads}
        arms = (it for it in self.reports if it.guards and it.guards[-1][0] in tests and it.guards[-1][1])
        return [it for it in arms if it.epoch == passing[0].epoch and _reading(it) != "pass"]

    def statistics(self, passing: list[Site]) -> list[Site]:
        """Those that read as a failure, but are printed on the way to the pass whatever the design does."""
        before = (it for last in passing[:1] for it in self.reports if it.process is last.process)
        always = (it for it in before if it.number < passing[0].number and not self._depends_on_the_design(it))
        found = [it for it in always if _reading(it) == "fail" and _is_a_measure(it) and not self._counts_failures(it)]
        others = {format_of(it) for it in self.reports if it not in found}
        return [it for it in found if format_of(it) not in others]

    def _depends_on_the_design(self, site: Site) -> bool:
        reads = (signal for test, _ in site.guards for signal in test.reads)
        return any(it in self._model.reactive or self._polarity.on_failure(it) for it in reads)

    def _is_a_harmless_count(self, site: Site) -> bool:
        return _reading(site) == "fail" != _reading(site, "0") and not self._counts_failures(site)

    def _counts_failures(self, site: Site) -> bool:
        """Also through a sum or a task's argument."""
        signals = list(site.reads)
        for signal in signals:
            drivers = self._model.drivers.get(signal, ()) if signal.in_bench else ()
            signals += {it for driver in drivers if driver.process.in_bench for it in driver.reads}.difference(signals)
        return any(map(self._polarity.on_failure, signals))

    def is_timed(self, site: Site) -> bool:
        """It runs when the testbench has counted long enough, and not for a value of the design or a failed check."""
        reads = (signal for test, _ in site.guards for signal in test.reads)
        return not self._polarity.follows_a_mismatch(site) and all(map(self._is_a_timer, reads))

    def _is_a_timer(self, signal: Signal) -> bool:
        values = [site.value for site in self._model.drivers.get(signal, ()) if site.value]
        counts = any(is_op(node, "+", "-") and signal in node.reads() for value in values for node in value.walk())
        is_copied = bool(values) and all(isinstance(it, Const | Ref) for it in values) and not signal.is_net
        is_own = counts or (is_copied and signal not in self._model.reactive)
        return signal.in_bench and is_own and not self._polarity.on_failure(signal)

    def is_decisive(self, site: Site, passing: list[Site]) -> bool:
        """A monitor also prints where two values differ, but nothing comes of it."""
        if not self._is_complaint(site):
            return False
        if any(guards == site.guards != () and site in closing for guards, closing in self._endings):
            return True
        verdict = [test for it in passing[:1] for test, _ in it.guards[-1:]]
        counters = {signal for test in verdict for signal in test.reads if self._polarity.on_failure(signal)}
        beside = (it for it in site.process.sites if it.guards and it.guards in (site.guards, site.guards[:-1]))
        return any(test.span == it.span for test, _ in site.guards[-2:] for it in verdict) or any(
            counters.intersection(it.writes) for it in beside
        )

    def banner(self, passing: list[Site]) -> Message | None:
        if any(_reading(site) == "pass" for site in passing):
            return None
        others = set(map(format_of, self.reports)) - set(map(format_of, passing))
        for site in passing[::-1]:
            if words := _known_by(form := format_of(site), others):
                if _reading(site) != "fail":
                    return Message(" ".join(words.split()), _loosely(words))
                # In `3 error frames` the number is no count of failed checks, so the whole line must match.
                if site.guards and not any(self._polarity.on_failure(it) for it in site.reads):
                    return Message(" ".join(words.split()), _pattern_of(form))
        return None

    def _closing(self, process: Process, position: int, guards: Guards) -> list[Site]:
        """What may be printed just before the run ends there."""

        def leads_there(site: Site) -> bool:
            in_a_loop = any(test in self._polarity.loop_tests for test, _ in site.guards[len(guards) :])
            return site.kind == "report" and site.guards[: len(guards)] == guards and not in_a_loop

        found = [it for site in filter(leads_there, process.sites[:position]) for it in self._wordings[site]]
        return [site for site in found if site.epoch == found[-1].epoch]

    def _last_clean_arm(self, closing: list[Site]) -> list[Site]:
        failing: Guards = ()  # Those of two arms that both complain. The pass can then only be their alternative.
        for site in closing[::-1]:
            for test, taken in site.guards[-1:]:
                if failing and (test, not taken) not in failing[:-1]:
                    continue
                other = [it for it in closing if (test, not taken) in it.guards]
                ends_there = any((test, not taken) in guards for guards, _ in self._endings)
                if (
                    any(map(self._is_complaint, other))
                    and not ends_there
                    and not self._polarity.is_mismatch(test, taken)
                ):
                    if self._polarity.is_mismatch(test, not taken) or not self._is_complaint(site):
                        return [it for it in closing if it.guards == site.guards]
                    failing = site.guards
        return []

    def _is_complaint(self, site: Site) -> bool:
        return reading == "fail" if (reading := _reading(site)) else self._polarity.follows_a_mismatch(site)


def _loosely(words: str) -> str:
    """A field's padding counts for nothing."""
    return r"\s*".join(map(re.escape, words.split()))


def _pattern_of(form: str) -> str:
    return r"\s*+\S*(?: [munpf]?s\b)?\s*+".join(map(_loosely, _VALUE_OR_ESCAPE.split(form)))


def _is_printed(site: Site, log: str) -> bool:
    has_words = _WORDS.search(_VALUE_OR_ESCAPE.sub("", form := format_of(site)))
    return bool(has_words and re.search(f"^ *{_pattern_of(form)} *$", log, re.MULTILINE))


def _reading(site: Site, value: str = "7") -> str | None:
    """By the log's rules."""
    if getattr(site.value, "what", "") in ("$error", "$fatal"):
        return "fail"
    return read_line(_as_printed(site, value))


def _as_printed(site: Site, value: str) -> str:
    return _VALUE_OR_ESCAPE.sub(lambda found: value if found[0][0] == "%" else " ", format_of(site))


def _is_a_measure(site: Site) -> bool:
    """Not a severity, which an early `return` may guard, nor two values that only the log's reader compares."""
    line = _as_printed(site, "7")
    is_severe = _reading(site, "0") == "fail" and (FAIL_TAG.search(normalise(line)) or SHOUTED.match(line))
    is_plain = getattr(site.value, "what", "") not in ("$error", "$fatal") and not compares_values(normalise(line))
    return bool(site.reads) and is_plain and not is_severe


def _known_by(form: str, others: set[str]) -> str:
    """Its longest run of words that none of the others has."""
    parts = (part.strip() for part in _VALUE_OR_ESCAPE.split(form) if _WORDS.search(part))
    own = (
        part
        for part in parts
        if len(part.encode()) >= _SHORTEST and not any(re.search(_loosely(part), it) for it in others)
    )
    return max(own, key=len, default="")
