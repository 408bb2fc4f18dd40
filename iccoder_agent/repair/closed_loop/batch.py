"""One Verilator program that holds a few hundred mutants, and trials of them."""

import functools
import itertools
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.mutate.schemata import Switch, build_schemata
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.repair.closed_loop.draws import has_own_generator
from iccoder_agent.repair.closed_loop.floating import without_stored_z
from iccoder_agent.repair.closed_loop.idioms import forcing_options
from iccoder_agent.repair.closed_loop.outlining import is_outlined, outlining_options
from iccoder_agent.repair.closed_loop.output_delays import has_output_delays
from iccoder_agent.repair.closed_loop.refusals import (
    ARRAY_IN_A_LOOP,
    OUTLINING,
    STORED_Z,
    Refusal,
    is_reported_alone,
    refusals_in,
)
from iccoder_agent.repair.closed_loop.stand_in import with_schemata
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.log.notices import read_report
from iccoder_agent.sim.log.reader import Log, count_passes, read_log
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.sim.result import RunResult
from iccoder_agent.sim.run import Build
from iccoder_agent.sim.simulator import BuildOptions
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.text import decode_loosely

_MAIN = ("speed.h", "delays.h", "progress.h", "trials.cpp")
_PLAN, _RESULTS = "plan.txt", "trials.out"
_ENDED, _STOPPED_AT_FAILURE = 0, 1  # As in trials.cpp.
_WHOLE_LOG = 48 << 10  # Likewise: a longer one may have lost its middle.
_MOST_REBUILDS = 6
_QUICK_REBUILD = 0.25
_LAST_LINES = 8
_NUMBER_OR_SPACE = re.compile(r"(?<![A-Za-z0-9])[0-9a-fxzA-FXZ]+(?![A-Za-z0-9])|\s")
_DRAW = re.compile(r"random|\$dist_")
_OPTIONS = ("--timing", "-Wno-ENUMVALUE", "-Wno-BLKANDNBLK", "-Wno-IMPURE", "--error-limit", "10000")
_NO_MOTION = "-fno-merge-cond-motion"  # Verilator 5.006 moves assignments past a `disable` or a `return`.
_UNROLLING = ("--unroll-count", "4096", "--unroll-stmts", "1000000")


class NotBuilt(IccoderError):
    pass


@dataclass(frozen=True)
class Trial:
    mutants: tuple[int, ...] = ()  # By their numbers. They are on together.
    salt: int = 0  # Any but 0 gives the testbench other random numbers.
    start: float = 0  # The simulated second until which the mutants change nothing, and so need not be run.


@dataclass(frozen=True)
class TrialResult:
    passes: bool
    log: Log
    time: int  # At which it ended, or first failed.
    seconds: float  # Of CPU.
    is_cut_wrongly: bool = False  # It was stopped at a line that only looked like a failure,
    last_shapes: tuple[str, ...] = ()  # which is one of these.
    checks_passed: int | None = None  # If all of its log was kept.
    last_progress: int = 0  # The time; see progress.h.
    longest_pause: int = 0
    tick: float = 0  # The unit of these times, in simulated seconds.
    printed: bytes = b""


@dataclass(frozen=True)
class Watch:
    """A trial has hung once a stall that began before the time `until` outlasts `pause`."""

    pause: int = 0
    until: int = 0


_UNWATCHED = Watch()


@dataclass(frozen=True)
class _Forker:
    """The driver that runs a plan of trials."""

    options: tuple[str, ...]
    path: str = "The fix search's program"
    simulators: tuple[str, ...] = ("verilator",)

    def linkage(self, simulator: str, workspace: Workspace, cancel: Cancel) -> Linkage:
        # In the model's unit, which saves two seconds.
        main = "".join(Path(__file__).with_name(name).read_text() for name in _MAIN)
        return Linkage(FileUse(), model="Vtop", verilator_options=self.options, prelude=main)

    def environment(self, seed: int | None, folder: Path) -> Mapping[str, str]:
        return {"ICCODER_PLAN": str(folder / _PLAN), "ICCODER_RESULTS": _RESULTS}

    def judge(self, result: RunResult, status: int | None, folder: Path) -> RunResult:
        return result


class Batch:
    """Mutants that do not compile are left out of `numbers`. `refusals` gains those that the test itself meets."""

    def __init__(
        self,
        workspace: Workspace,
        case: TestCase,
        mutants: Mapping[int, Sequence[Switch]],
        folder: Path,
        cancel: Cancel,
        *,
        keeps_delays: bool,
        refusals: set[Refusal],
    ) -> None:
        self._case, self._folder, self._runs = case, folder, itertools.count()
        rebuilds = 0.0
        while rebuilds < _MOST_REBUILDS:
            met = set(refusals)  # Another batch may add to them meanwhile.
            self._schemata = schemata = build_schemata(case.sources, mutants)
            sources = with_schemata(
                case.sources,
                schemata.texts,
                schemata.selectors,
                case.seed,
                keeps_delays=keeps_delays,
                refused=met,
            )
            texts = [source.text for source in sources.files.values()]
            self.is_outlined = OUTLINING not in met and any(map(is_outlined, texts))
            stands_in = case.stands_in_for_icarus or case.simulator == "icarus"
            options = (
                *(_UNROLLING if ARRAY_IN_A_LOOP in met else ()),
                *outlining_options(texts),
                *forcing_options(texts),
            )
            forking = replace(
                case,
                sources=without_stored_z(sources) if STORED_Z in met else sources,
                simulator="verilator",
                driver=_Forker((*_OPTIONS, _NO_MOTION, *options)),
                stands_in_for_icarus=stands_in,
                timeout=None,
            )
            self._build = Build(workspace, forking, folder, cancel, BuildOptions(runs_once=True))
            if not (errors := self._build.errors):
                self.numbers = list(mutants)
                self.draws_random_numbers = any(_DRAW.search(it.text) for it in case.sources.files.values())
                self.lost_delays = not keeps_delays and has_output_delays(case.sources)
                return
            rebuilds += _QUICK_REBUILD if is_reported_alone(errors[0]) else 1
            blamed = {schemata.mutant_on(error.file, error.line) for error in errors}
            own = [error for error in errors if schemata.mutant_on(error.file, error.line) is None]
            if new := {it for error in own for it in refusals_in(error, sources, met)} - met:
                refusals |= new
            elif self.is_outlined and any(error.file not in schemata.texts for error in own):
                refusals.add(OUTLINING)
            else:
                blamed.update(number for error in own for number in schemata.switched_at(error.file, error.line))
                if blamed == {None}:
                    break
            mutants = {number: switches for number, switches in mutants.items() if number not in blamed}
        raise NotBuilt(f"Verilator cannot build the test ({errors[0].message})")

    @property
    def may_draw_otherwise(self) -> bool:
        sources = self._case.sources
        return self.draws_random_numbers or has_own_generator(sources.files[path].text for path in sources.bench_files)

    def can_combine(self, numbers: Sequence[int]) -> bool:
        selectors = [selector for number in numbers for selector, _ in self._schemata.settings[number]]
        return len(selectors) == len(set(selectors))

    def run(
        self,
        trials: Sequence[Trial],
        cpu_seconds: float,
        failing_lines: Sequence[str],
        end: int = 0,
        watch: Watch = _UNWATCHED,
    ) -> list[TrialResult]:
        """Each trial may take `cpu_seconds`, and stops at a line like one of `failing_lines`, or at the time `end`."""
        if not trials:
            return []
        folder = self._folder / f"run-{next(self._runs)}"
        folder.mkdir()
        shapes = [*filter(str.strip, failing_lines), "(no such line)"]
        lines = [f"{int(cpu_seconds * 1e6)} {end} {watch.pause} {watch.until} {len(shapes)}", *shapes]
        order = sorted(range(len(trials)), key=lambda position: trials[position].start)
        for trial in map(trials.__getitem__, order):
            settings = [pair for number in trial.mutants for pair in self._schemata.settings[number]]
            lines.append(" ".join(map(str, (trial.start, trial.salt, len(settings), *itertools.chain(*settings)))))
        (folder / _PLAN).write_text("\n".join([*lines, ""]), "utf-8", "replace")
        try:
            written = self._build.run(self._case.seed, folder).written
            data = next((path.read_bytes() for path in written if path.name == _RESULTS), b"")
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        lost = itertools.repeat(TrialResult(False, Log(), 0, cpu_seconds))  # If the program itself was stopped.
        results = dict(zip(order, itertools.chain(self._results(data), lost), strict=False))
        return [results[position] for position in range(len(trials))]

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _results(self, data: bytes) -> Iterator[TrialResult]:
        read = functools.cache(lambda log: read_log(decode_loosely(log), self._case.patterns, most_failures=0))
        count = functools.cache(lambda log: count_passes(decode_loosely(log), self._case.patterns))
        position = 0
        while (end := data.find(b"\n", position)) >= 0:
            header = data[position:end].split()
            if len(header) != 7 or not all(map(bytes.isdigit, header)):
                return
            status, time, last_progress, longest_pause, microseconds, femtoseconds, length = map(int, header)
            position = end + 1 + length
            log = read(printed := data[end + 1 : position])
            result = TrialResult(
                status == _ENDED and log.verdict == "pass", log, time, microseconds / 1e6, printed=printed
            )
            result = replace(result, last_progress=last_progress, longest_pause=longest_pause, tick=femtoseconds / 1e15)
            if status == _ENDED and length < _WHOLE_LOG:
                result = replace(result, checks_passed=count(printed))
            if status == _STOPPED_AT_FAILURE and log.verdict != "fail":
                shapes = map(shape_of, decode_loosely(printed).split("\n")[-_LAST_LINES:])
                result = replace(result, is_cut_wrongly=True, last_shapes=tuple(shapes))
            yield result


def shape_of(line: str) -> str:
    """A line without its spaces and numbers, as trials.cpp compares them, and without a simulator's own prefix."""
    report = read_report(line)
    return _NUMBER_OR_SPACE.sub("", report.message if report else line)
