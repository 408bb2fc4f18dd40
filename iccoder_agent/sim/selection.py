"""Which simulator builds a test case.

`auto` takes Icarus, which has four states and starts at once. Icarus reports what it does not support much as it
reports a mistake, often as a syntax error, so when it fails slang is asked whether the code is legal. If so, Verilator
takes over.
"""

import tempfile
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from iccoder_agent.errors import Cancelled, EnvironmentFault, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import require_strong_sandbox
from iccoder_agent.process.worker import Worker, module_in_worker
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.icarus.simulator import IcarusSimulator
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.sim.simulator import BuildFailure, BuildOptions, Program, Simulator
from iccoder_agent.workspace.paths import Workspace

if TYPE_CHECKING:
    from iccoder_agent.design import legality
else:
    legality = module_in_worker("iccoder_agent.design.legality")

_FOR_ANY_SIMULATOR = ("unknown module", "declared twice", "missing include")


@dataclass(frozen=True)
class Built:
    simulator: Simulator
    program: Program | BuildFailure
    linkage: Linkage
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Builder:
    workspace: Workspace
    case: TestCase
    folder: Path
    options: BuildOptions
    cancel: Cancel

    def build(self) -> Built:
        case = self.case
        if case.obstacle:
            return Built(IcarusSimulator(), BuildFailure([case.obstacle]), Linkage(FileUse()))
        able = case.driver.simulators if case.driver else ("icarus", "verilator")
        if case.simulator not in ("auto", *able):
            raise IccoderError(f"{case.testbench} runs only on {' or '.join(able)}; leave the simulator at auto.")
        built = self._build(case.as_run_by(able[0] if case.simulator == "auto" else case.simulator))
        return self.after_failure(built) if isinstance(built.program, BuildFailure) else built

    def after_failure(self, built: Built) -> Built:
        """Verilator's build, if the failure is only a limit of Icarus; otherwise the failure, better explained."""
        assert isinstance(built.program, BuildFailure)
        diagnostics, case = built.program.diagnostics, self.case.as_run_by("verilator")
        first = next((item for item in diagnostics if item.severity == "error"), None)
        if built.simulator.name != "icarus" or self.options.runs_once or built.program.timed_out or not first:
            return built
        if first.kind in _FOR_ANY_SIMULATOR or not (opinion := self._ask_slang(case)):
            return built
        objections = [Diagnostic("error", *error) for error in opinion.errors]
        if any((item.file, item.line) == (first.file, first.line) for item in objections):
            return built
        # slang is also stricter than simulators are, so code that it can parse is worth a try.
        if objections and not (opinion.parses and first.kind in ("syntax", "unsupported")):
            return replace(built, program=BuildFailure([*diagnostics, *objections]))
        limit = f"Icarus cannot build this ({str(first)[:200]})"
        if not objections:
            limit = f"The code is legal, but this is beyond Icarus ({str(first)[:200]})"
        try:
            if self.case.simulator != "auto":
                raise EnvironmentFault("Use --simulator auto, or verilator.")
            # A run may have had this folder, and a header that it planted would be compiled into the cache.
            other = replace(self, folder=Path(tempfile.mkdtemp(prefix="verilator-", dir=self.folder)))._build(case)
        except EnvironmentFault as fault:
            failure = BuildFailure([*objections, *diagnostics])
            return replace(built, program=failure, notes=(f"{limit}. {fault}",))
        return replace(other, notes=(f"{limit}, so Verilator was used.",))

    def _build(self, case: TestCase) -> Built:
        simulator: Simulator = IcarusSimulator()
        if case.simulator == "verilator":
            from iccoder_agent.sim.verilator.simulator import VerilatorSimulator

            simulator = VerilatorSimulator()
        options, settings = self.options, self.workspace.settings
        if case.driver:
            require_strong_sandbox(settings.sandbox, case.driver.path)
            options = replace(options, linkage=case.driver.linkage(simulator.name, self.workspace, self.cancel))
        program = simulator.build(case, self.folder, options, settings, self.cancel)
        return Built(simulator, program, options.linkage or Linkage(FileUse()))

    def _ask_slang(self, case: TestCase) -> "legality.Legality | None":
        with closing(Worker(self.workspace.limits)) as worker:
            try:
                return worker.call(legality.legality, case.sources, cancel=self.cancel)
            except Cancelled:
                raise
            except (IccoderError, RuntimeError):  # Icarus's own message must still be shown.
                return None
