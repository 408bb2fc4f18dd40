"""Icarus behind the simulator interface."""

from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.harness import SEED_PLUSARG, harness
from iccoder_agent.sim.icarus.compiler import CompileOptions, compile_design
from iccoder_agent.sim.icarus.install import find_icarus
from iccoder_agent.sim.icarus.messages import compile_diagnostics
from iccoder_agent.sim.icarus.program import file_use
from iccoder_agent.sim.simulator import BuildFailure, BuildOptions, Program
from iccoder_agent.workspace.settings import Settings


class IcarusSimulator:
    name = "icarus"

    def build(
        self, case: TestCase, folder: Path, options: BuildOptions, settings: Settings, cancel: Cancel
    ) -> Program | BuildFailure:
        sources, icarus = case.sources, find_icarus()
        ours = harness(sources, case.duration, dump=options.dump, words=case.dumped_words)
        wanted = CompileOptions(ours, timeout=options.timeout)
        compiled = compile_design(sources, folder, wanted, settings, cancel)
        # Icarus may only warn, and the test would then pass without testing what it says it does.
        for name in (item.subject for item in compiled.diagnostics if item.kind == "bad parameter"):
            raise IccoderError(
                f"{sources.tops[0]} has no parameter {name} that can be set to {sources.parameters.get(name)}. "
                "Check its name, that it is no localparam, and that the value is a string or a number with no X or Z."
            )
        if compiled.program is None:
            return BuildFailure(compiled.diagnostics, compiled.timed_out)
        modules = ["-m", options.linkage.vpi_module] if options.linkage else []
        command = [icarus.vvp, "-n", "-i", *modules, str(compiled.program), "-vcd" if options.dump else "-none"]
        notes = [f"Not used, since only Verilator takes them: {', '.join(sources.native)}."] if sources.native else []
        use = file_use(compiled.program)
        return Program(compiled.program, command, icarus.readable, use, compiled.diagnostics, notes=notes)

    def seed_plusarg(self, seed: int) -> str:
        return f"{SEED_PLUSARG}={seed}"

    def refusal(self, program: Program, output: str, case: TestCase) -> BuildFailure | None:
        """Only vvp knows which system tasks exist."""
        before, refused, _ = output.rpartition(f"\n{program.path}: Program not runnable")
        return BuildFailure(compile_diagnostics(before, case.sources.files)) if refused else None
