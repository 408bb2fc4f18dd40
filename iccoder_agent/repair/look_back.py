"""What a revision at which the test passed says about the failure: the lines that broke it, and where the runs part."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from iccoder_agent.process.worker import Worker
from iccoder_agent.repair.budget import Budget
from iccoder_agent.repair.runner import Runner
from iccoder_agent.repair.since import Bisection
from iccoder_agent.sim.result import RunResult
from iccoder_agent.trace.result import Debugged, Suspect
from iccoder_agent.wave.times import format_time
from iccoder_agent.wave.worker_calls import difference
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.revisions import Revision

if TYPE_CHECKING:
    from iccoder_agent.wave.difference import Difference

_SHARE = 0.5  # Of the budget.
_MOST_SUSPECTS = 20
_MOST_NAMED = 3
_OBSERVED = 1.0  # Added to the score of a line whose undoing passes, which makes its evidence strong.


class LookBack:
    def __init__(self, workspace: Workspace, revision: Revision, found: Debugged) -> None:
        self._workspace, self._revision, self._found = workspace, revision, found
        self._old = revision.texts(found.sources.files)
        self._differences: list[Difference] = []
        self._is_complete = False

    def run(self, worker: Worker, baseline: RunResult, folder: Path, budget: Budget) -> Bisection:
        found, root = self._found, self._workspace.root
        design = {path: old for path, old in self._old.items() if path not in found.sources.bench_files}
        budget.report(f"taking back the changes since {self._revision.name}")
        with budget.share(_SHARE, baseline.seconds) as stop:
            runner = Runner(self._workspace, found.case, baseline, folder, stop)
            bisection = self._bisection = Bisection(runner, self._revision.name, design)
            bisection.run()
            self._is_complete = True
            if bisection.culprits and (good := runner.dumped(bisection.undone(bisection.culprits).sources)).dump:
                dumps = found.dump or "", good.dump.relative_to(root).as_posix()
                compared = worker.call(difference.compare, self._workspace, *dumps, "", cancel=stop)
                self._differences = compared.differences
                runner.discard(good)
        return bisection

    def tell(self) -> None:
        """Puts the lines first among the suspects, after any that a fix edits, and adds the notes."""
        found, bisection, name = self._found, self._bisection, self._revision.name
        assert found.trace
        known = {(it.file, it.line): it for it in found.trace.suspects}
        if bisection.culprits:
            places = [place for place in bisection.places if found.sources.line(*place).strip()] or bisection.places
            reason = f"changed since {name}, and the test passes with that change taken back"
            lines = (known.get(it) or Suspect(*it, "", found.sources.line(*it).strip()) for it in places)
            first = [replace(it, reason=reason, score=it.score + _OBSERVED) for it in lines]
        else:  # Only a hint, then.
            changed = {(change.file, line) for change in bisection.changes for line in change.lines}
            first = [
                replace(known[it], reason=f"{known[it].reason}; changed since {name}") for it in known if it in changed
            ]
        taken = {it.place for it in first}
        fixed = {f"{fix.file}:{fix.line}" for fix in found.fixes}
        ordered = [*sorted(first, key=lambda it: -it.score), *(it for it in known.values() if it.place not in taken)]
        found.trace.suspects = sorted(ordered, key=lambda it: it.place not in fixed)[:_MOST_SUSPECTS]
        found.trace.notes[:0] = [self._outcome(), *self._parting()]

    def _outcome(self) -> str:
        bisection, name, sources = self._bisection, self._revision.name, self._found.sources
        if bisection.culprits:
            unsure = "" if self._is_complete else " Time ran out, so fewer may do."
            counts = f"{len(bisection.culprits)} of the design's {len(bisection.changes)} changes"
            return f"Taking back {counts} since {name} makes the test pass.{unsure}"
        if not self._is_complete:
            return f"Time ran out before the design of {name} was simulated."
        others = [path for path in sources.files if path not in self._old or path in sources.bench_files]
        others = [path for path in others if self._old.get(path) != sources.files[path].text]
        where = (
            f"in {', '.join(others[:_MOST_NAMED])} (new or changed since)" if others else "in a data file or a setting"
        )
        if not bisection.changes:
            return f"No line of the design has changed since {name}, so the cause may be {where}."
        return (
            f"With the design's files as at {name}, the verdict is {bisection.verdict_then!r}. "
            f"Name an earlier revision, or look {where}."
        )

    def _parting(self) -> list[str]:
        if not self._differences or not self._found.trace:
            return []
        time = self._differences[0].time
        named = [f"{it.signal} is {it.value}, not {it.other}" for it in self._differences if it.time == time]
        when = format_time(time, self._found.trace.tick)
        return [f"The two runs first differ at {when}: {'; '.join(named[:_MOST_NAMED])}."]
