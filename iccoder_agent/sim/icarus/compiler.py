"""Compiles a design with `iverilog`, confined to its own copies of the sources."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from iccoder_agent.design.scan import format_exponent, unclosed
from iccoder_agent.design.sources import Sources
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import run_confined
from iccoder_agent.process.confine import Grants
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.harness import HARNESS_MODULE, harness_module
from iccoder_agent.sim.icarus.install import find_icarus
from iccoder_agent.sim.icarus.messages import compile_diagnostics
from iccoder_agent.sim.staging import as_argument, staged_texts, write_texts
from iccoder_agent.workspace.settings import Settings
from iccoder_agent.workspace.text import decode_loosely

# A .v file may be SystemVerilog, or old Verilog that uses `bit` or `logic` as a name. Only trying tells.
DIALECTS = (("-g2012",), ("-g2005", "-gno-xtypes"))
_RAN_ON = re.compile(r"syntax error|timescale directive can ?not be inside|cannot nest")


@dataclass(frozen=True)
class CompileOptions:
    harness: str = harness_module()
    ignore_missing: bool = False
    dialects: tuple[tuple[str, ...], ...] = DIALECTS
    timeout: float | None = None


@dataclass(frozen=True)
class Compiled:
    program: Path | None  # None if it failed.
    diagnostics: list[Diagnostic]
    dialect: tuple[str, ...]
    timed_out: bool = False


def compile_design(
    sources: Sources, folder: Path, options: CompileOptions, settings: Settings, cancel: Cancel
) -> Compiled:
    copies = folder / "src"
    write_texts(staged_texts(sources), copies)
    unit, precision = map(format_exponent, sources.timescale)
    # Unlike a directive, this default outlives `resetall.
    (folder / "options.txt").write_text(f"+timescale+{unit}/{precision}\n")
    (folder / "last.v").write_text(options.harness)
    attempts = []
    for dialect in options.dialects:
        attempts.append(_attempt(sources, folder, dialect, options, settings, cancel))
        if attempts[-1].program or not any(item.kind == "syntax" for item in attempts[-1].diagnostics):
            break
    # The dialect that parsed furthest is the one that the author meant.
    return max(attempts, key=lambda attempt: _progress(attempt, sources))


def _progress(attempt: Compiled, sources: Sources) -> tuple[float, int]:
    first = next((item for item in attempt.diagnostics if item.kind == "syntax"), None)
    if first is None:
        return float("inf"), 0
    return sources.order.index(first.file) if first.file in sources.order else -1, first.line


def _attempt(
    sources: Sources,
    folder: Path,
    dialect: tuple[str, ...],
    options: CompileOptions,
    settings: Settings,
    cancel: Cancel,
) -> Compiled:
    icarus, copies, program = find_icarus(), folder / "src", folder / "program.vvp"
    program.unlink(missing_ok=True)
    command = [icarus.iverilog, *dialect, "-grelative-include", "-o", "../program.vvp", "-Minclude=../includes.txt"]
    command += ["-c../options.txt", "-I.", *(f"-I./{name}" for name in sources.include_folders)]
    command += [f"-D{name}={value}".replace("\n", " ") for name, value in sources.defines.items()]
    command += [f"-P{sources.tops[0]}.{name}={value}".replace("\n", " ") for name, value in sources.parameters.items()]
    command += ["-i"] if options.ignore_missing else []
    command += [f"-s{top}" for top in (HARNESS_MODULE, *sources.tops)]
    command += [*map(as_argument, sources.order), "../last.v"]
    finished = run_confined(
        command, cwd=copies, folder=folder, grants=Grants(icarus.readable), settings=settings, cancel=cancel,
        timeout=options.timeout,
    )  # fmt: skip
    if finished.stopped_by:
        limit = settings.limits.cite(finished.stopped_by)
        message = f"The compiler was stopped at {limit}; look for an endless generate loop or constant function."
        return Compiled(None, [Diagnostic("error", "", 0, message)], dialect, finished.stopped_by == "timeout")
    # Messages can quote the file, so with no kernel sandbox none may be shown before this check.
    if _included_from_outside(folder):
        message = "An `include leads outside the workspace or to a protected file; include only workspace files."
        return Compiled(None, [Diagnostic("error", "", 0, message)], dialect)
    output = decode_loosely(finished.output)
    diagnostics = [_placed(item, sources) for item in compile_diagnostics(output, sources.files)]
    diagnostics = _left_open(diagnostics, sources) or diagnostics
    if missing := [item for item in diagnostics if item.kind == "missing include"]:  # Icarus 11 and 12 exit 0.
        return Compiled(None, missing, dialect)
    if finished.status == 0 and program.is_file() and program.stat().st_size:
        return Compiled(program, [replace(item, severity="warning") for item in diagnostics], dialect)
    if "bad_alloc" in output or "out of memory" in output:
        diagnostics = [Diagnostic("error", "", 0, f"The compiler passed {settings.limits.cite('max_memory')}.")]
    elif not any(item.severity == "error" for item in diagnostics):
        diagnostics.append(Diagnostic("error", "", 0, f"iverilog failed with status {finished.status}."))
    return Compiled(None, diagnostics, dialect)


def _included_from_outside(folder: Path) -> bool:
    listing, copies = folder / "includes.txt", folder / "src"
    names = os.fsdecode(listing.read_bytes()).splitlines() if listing.exists() else []
    return any(not Path(os.path.normpath(copies / name)).is_relative_to(copies) for name in names)


def _left_open(diagnostics: list[Diagnostic], sources: Sources) -> list[Diagnostic]:
    """Icarus reads on past a missing `endmodule`, and blames whichever file comes next."""
    first = next((item for item in diagnostics if item.severity == "error"), None)
    if first is None or not _RAN_ON.search(first.message) or (first.file and first.file not in sources.order):
        return []
    for path in sources.order:
        text = sources.files[path].text
        last_line = text.rstrip().count("\n") + 1
        if path == first.file and first.line < last_line:
            break
        if opening := unclosed(text):
            message = f"syntax error at the end of the file; line {opening[0]} has no matching {opening[1]}"
            return [Diagnostic("error", path, last_line, message, "syntax")]
        if path == first.file:
            break
    return []


def _placed(item: Diagnostic, sources: Sources) -> Diagnostic:
    """Mends the two places that Icarus gets wrong."""
    if item.kind == "missing include" and item.subject:
        advice = "It must be in the workspace; check the name, or add its folder with +incdir+."
        message = f"Include file {item.subject} not found. {advice}"
        item = replace(item, severity="error", message=message)
        source = sources.files.get(item.file)
        for include in source.facts.includes if source else ():
            if source and include.name == item.subject:  # Icarus names the line after.
                return replace(item, line=source.text.count("\n", 0, include.start) + 1)
    elif not item.file and (item.kind == "syntax" or HARNESS_MODULE in item.message):
        last = sources.files[sources.order[-1]]
        message = "syntax error at the end of the file; an `end` or `endmodule` is missing"
        return Diagnostic("error", last.path, last.text.rstrip().count("\n") + 1, message, "syntax")
    return item
