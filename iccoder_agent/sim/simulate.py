"""One whole simulation: compile with our harness, run, judge."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.compiler import Compiled, CompileOptions, compile_design
from iccoder_agent.sim.execute import DURATION_MARK, Outcome, RunOptions, execute
from iccoder_agent.wave.times import UNITS, parse_time
from iccoder_agent.workspace.paths import Workspace


def harness(sources: Sources, duration: str = "", *, dump: bool = True) -> str:
    lines = [f"initial $dumpvars(0, {top});" for top in sources.tops if dump]
    if duration.strip():
        number, unit = parse_time(duration)
        ticks = math.ceil(number * (unit or UNITS["ns"]) / Fraction(10) ** sources.precision)
        if not 0 < ticks < 1 << 63:
            raise IccoderError(f"The duration {duration!r} is out of range; give one such as 500ns, or none.")
        # The toggles let everything else that happens at that time go first.
        lines.append(
            f"reg turn = 0; initial begin #(64'd{ticks}); repeat (8) begin turn <= !turn; @(turn); end "
            f'$display("{DURATION_MARK}"); $finish(0); end'
        )
    return "\n".join(lines)


def failed_compile(compiled: Compiled) -> Outcome:
    first = next(item for item in compiled.diagnostics if item.severity == "error")
    return Outcome("timeout" if compiled.timed_out else "compile_error", str(first), diagnostics=compiled.diagnostics)


def simulate(
    workspace: Workspace,
    sources: Sources,
    folder: Path,
    options: RunOptions,
    cancel: Cancel,
    duration: str = "",
    parameters: Mapping[str, str] | None = None,
) -> Outcome:
    if not sources.tops:
        raise IccoderError("The testbench defines no module; name the file that holds its top module.")
    build = CompileOptions(harness(sources, duration, dump=options.dump), parameters or {}, timeout=options.timeout)
    compiled = compile_design(sources, folder, build, workspace.settings, cancel)
    if compiled.program is None:
        return failed_compile(compiled)
    outcome = execute(workspace, sources, compiled.program, folder, options, cancel)
    return replace(outcome, diagnostics=[*compiled.diagnostics, *outcome.diagnostics])
