"""What an edit must show, beyond one passing run, before it is offered as a fix."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from iccoder_agent.design.index import Index, distance
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.testplan import find_tests, sources_of
from iccoder_agent.sim.log.reader import evidence_lines
from iccoder_agent.trace.fix.bench import Bench
from iccoder_agent.trace.fix.model import Candidate
from iccoder_agent.workspace.project import Project, Test

_MOST_OTHER_TESTS = 12
_SEED = re.compile(r"(\b\w*seed\w*\s*=\s*)(\d+)\b", re.IGNORECASE)
_OTHER_SEEDS = 3


@dataclass(frozen=True)
class Proved:
    candidate: Candidate
    also_passes: tuple[str, ...]


class Prover:
    def __init__(
        self, bench: Bench, original: Sources, project: Project, failing: Collection[str], in_worker: Callable[..., Any]
    ) -> None:
        self._bench, self.original, self._project, self._failing = bench, original, project, failing
        self._in_worker = in_worker
        self._passed_before: dict[int, bool] = {}
        self.rejections: list[str] = []

    def prove(self, candidate: Candidate) -> Proved | None:
        problem = self._silences(candidate)
        passes = []
        for number, (test, sources) in enumerate(self._other_tests):
            if problem or not candidate.texts.keys() & sources.files.keys():
                continue
            edited = sources.with_texts({path: text for path, text in candidate.texts.items() if path in sources.files})
            if self._bench.patient(edited, test).verdict == "pass":
                passes.append(test.name or test.testbench)
                continue
            if number not in self._passed_before:
                self._passed_before[number] = self._bench.patient(sources, test).verdict == "pass"
            problem = f"it breaks {test.name or test.testbench}" if self._passed_before[number] else None
        if problem:
            file, line = candidate.places()[0]
            self.rejections.append(f"{file}:{line}: {candidate.summary} passes but is no fix: {problem}.")
        return None if problem else Proved(candidate, tuple(passes))

    def other_seeds_failed(self, candidate: Candidate) -> int:
        """Only to choose among fixes: a scratch copy of the testbench gets other random seeds."""
        path = self.original.testbench or ""
        text = self.original.files[path].text
        reseeded = (_SEED.sub(rf"\g<1>{7919 * number}", text) for number in range(1, _OTHER_SEEDS + 1))
        runs = (self._bench.quick(candidate.sources.with_texts({path: other})) for other in reseeded if other != text)
        return sum(run.verdict != "pass" for run in runs)

    def _silences(self, candidate: Candidate) -> str | None:
        bench, root = self._bench, self._bench.workspace.root
        run = bench.dumped(candidate.sources)
        try:
            if run.verdict != "pass" or not run.dump or not bench.baseline.dump:
                return "it does not pass when the run is repeated"
            if self._passing_lines(run.output) < self._passing_lines(bench.baseline.output):
                return "fewer checks report a pass than before"
            dumps = (dump.relative_to(root).as_posix() for dump in (bench.baseline.dump, run.dump))
            problem: str | None = self._in_worker(
                "trace.fix.silencing:how_it_silences", *dumps, self._failing, bench.baseline_gave_up
            )
            return problem
        finally:
            bench.discard(run)

    def _passing_lines(self, log: str) -> int:
        return sum(evidence == "pass" for _, evidence in evidence_lines(log, self._project.patterns))

    @cached_property
    def _other_tests(self) -> list[tuple[Test, Sources]]:
        index, own = Index(self._bench.workspace), self.original.testbench or ""
        design = self.original.files.keys() - self.original.bench_files
        found: list[tuple[Test, Sources]] = []
        for test in sorted(find_tests(index, self._project), key=lambda test: distance(own, test.testbench)):
            is_own = test.testbench == own and not (test.parameters or test.defines or test.plusargs)
            if len(found) < _MOST_OTHER_TESTS and not is_own and not test.expect_fail:
                with suppress(IccoderError):
                    if design & (sources := sources_of(index, self._project, test)).files.keys():
                        found.append((test, sources))
        return found
