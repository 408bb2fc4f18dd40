"""Verilator behind the simulator interface."""

import hashlib
import json
import re
import shutil
from dataclasses import astuple, replace
from pathlib import Path

from iccoder_agent.design.scan import format_exponent, inserted, mask, procedures
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.confine import require_strong_sandbox
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.fence import DURATION_REACHED, FENCE
from iccoder_agent.sim.harness import duration_ticks
from iccoder_agent.sim.mirror import DUMP_NAME, FileUse
from iccoder_agent.sim.simulator import BuildFailure, BuildOptions, Program
from iccoder_agent.sim.staging import as_argument, staged_texts, write_texts
from iccoder_agent.sim.verilator.cache import Cache
from iccoder_agent.sim.verilator.file_use import file_use
from iccoder_agent.sim.verilator.install import Verilator, find_verilator
from iccoder_agent.sim.verilator.messages import build_diagnostics, cpp_diagnostics
from iccoder_agent.sim.verilator.toolchain import CompilerFailed, Toolchain
from iccoder_agent.workspace.settings import Settings

_OPTIONS = ("--cc", "--assert", "-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-ZERODLY", "--relative-includes")
_TRACING = ("--trace", "--trace-underscore", "--trace-max-width", "65536")
_OLD_VERILOG = "+1364-2005ext+v"  # Where `bit` and `logic` are names.
_OWN_MAIN = Linkage(FileUse(), model="Vtop", verilator_options=("--timing",))
_EVAL = re.compile(r"void eval\(\) \{ eval_step\(\);")
_FINISH = re.compile(r"\$finish\s*(?:\([^();]*\)\s*)?;")
_MOST_WARNINGS = 20


class VerilatorSimulator:
    name = "verilator"

    def build(
        self, case: TestCase, folder: Path, options: BuildOptions, settings: Settings, cancel: Cancel
    ) -> Program | BuildFailure:
        require_strong_sandbox(settings.sandbox, "What Verilator builds")
        verilator, cache, linkage = find_verilator(), Cache(folder / "cache"), options.linkage or _OWN_MAIN
        # One program serves runs with and without a dump, unless it is to run only once.
        recipe = _Recipe(case, linkage, can_dump=options.dump or not options.runs_once)
        key = recipe.digest(verilator)
        if not (built := cache.find(key)):
            if failure := recipe.make(verilator, Toolchain(verilator, cache, settings, cancel), built := folder):
                return failure
            if not options.runs_once:
                built = cache.entry(key, lambda entry: _keep(folder, entry))
        warnings = [Diagnostic(*item) for item in json.loads((built / "warnings.json").read_text())]
        environment, notes = {}, []
        if options.dump and not linkage.dump_arguments:
            environment["ICCODER_DUMP"] = DUMP_NAME
        if case.duration and options.linkage:
            notes.append(f"The duration was not used: on Verilator, {case.testbench} keeps the time itself.")
        elif case.duration:
            ticks, tick = duration_ticks(case.sources, case.duration)
            reached = f"{FENCE.decode()}{DURATION_REACHED}{FENCE.decode()}"
            environment |= {"ICCODER_TICKS": str(ticks), "ICCODER_TICK": str(tick), "ICCODER_DURATION_REACHED": reached}
        program = str(built / "program")
        return Program(
            Path(program), [program, *(linkage.dump_arguments if options.dump else ())], [*verilator.readable, program],
            file_use(recipe.verilog), warnings, environment, notes,
        )  # fmt: skip

    def seed_plusarg(self, seed: int) -> str:
        return f"verilator+seed+{seed % (2**31 - 1) or 2**31 - 1}"  # It takes 31 bits, and 0 means any.

    def refusal(self, program: Program, output: str, case: TestCase) -> BuildFailure | None:
        return None


class _Recipe:
    """Everything that goes into a program, so that its digest can name the result."""

    def __init__(self, case: TestCase, linkage: Linkage, *, can_dump: bool) -> None:
        sources, self._linkage = case.sources, linkage
        self._tops, self._parameters = sources.tops, sources.parameters
        # Our `main` goes on after `$error`, and Verilator would then pass over `$stop` too.
        stop = "$finish" if case.stands_in_for_icarus else '$fatal(1, "$stop")' if linkage is _OWN_MAIN else ""
        texts = staged_texts(sources, keeps_memory_dumps=False, stop=stop)
        if "--timing" in linkage.verilator_options:
            texts = {path: _halting_at_finish(text) for path, text in texts.items()}
        self.verilog, self._cpp = list(texts.values()), [*{**sources.native, **linkage.code}]
        top, *others = sources.tops
        bindings = "".join(f"bind {top} {name} {name}();\n" for name in others)  # It can have only one top.
        self._files = {**texts, **sources.native, **linkage.code, "../last.sv": bindings}
        own = linkage.verilator_options
        can_dump = can_dump or "--trace" in own
        self._arguments = [
            *_OPTIONS, *(_TRACING if can_dump and "--trace-fst" not in own else ()),
            *(() if "--timing" in own else ("--no-timing",)), *own, "--prefix", linkage.model, "--Mdir", "../obj",
            "--top-module", top, "--timescale", "/".join(map(format_exponent, sources.timescale)),
            "-I.", *(f"-I./{name}" for name in sources.include_folders),
            *(f"-D{name}={value}".replace("\n", " ") for name, value in sources.defines.items()),
            *(f"-G{name}={value}" for name, value in sources.parameters.items()),
            *map(as_argument, (*(path for path in sources.native if path.endswith(".vlt")), *sources.order)),
            "../last.sv",
        ]  # fmt: skip
        macros = {
            "MODEL": linkage.model,
            "ICCODER_MAIN": int(linkage is _OWN_MAIN),
            "ICCODER_CAN_DUMP": int(_TRACING[0] in self._arguments and "--trace-fst" not in own),
        }
        self._ours = "".join(f"#define {name} {value}\n" for name, value in macros.items())
        self._ours += Path(__file__).with_name("harness.cpp").read_text()

    def digest(self, verilator: Verilator) -> str:
        method = [Path(__file__).with_name(name).read_text() for name in ("simulator.py", "toolchain.py")]
        linkage = self._linkage.link_options, self._linkage.dump_arguments, self._linkage.prelude
        inputs = verilator.identity, method, self._files, self._arguments, self._ours, linkage
        return hashlib.sha256(repr(inputs).encode("utf-8", "surrogatepass")).hexdigest()[:32]

    def make(self, verilator: Verilator, toolchain: Toolchain, folder: Path) -> BuildFailure | None:
        write_texts(self._files, folder / "src")
        linkage = self._linkage
        warnings = self._verilate(verilator, toolchain, folder)
        if isinstance(warnings, BuildFailure):
            return warnings
        if linkage is not _OWN_MAIN and not linkage.dump_arguments:
            header = folder / "obj" / f"{linkage.model}.h"
            hook = f" extern void iccoder_evaluated({linkage.model}*); iccoder_evaluated(this);"
            header.write_text(_EVAL.sub(lambda found: found[0] + hook, header.read_text("latin-1")), "latin-1")
        try:
            toolchain.link(folder, linkage, self._ours, self._cpp)
        except CompilerFailed as failure:
            return _stopped(failure, toolchain) or BuildFailure(cpp_diagnostics(failure.output, self._files))
        finally:
            shutil.rmtree(folder / "obj", ignore_errors=True)
        (folder / "warnings.json").write_text(json.dumps([astuple(item) for item in warnings[:_MOST_WARNINGS]]))
        return None

    def _verilate(self, verilator: Verilator, toolchain: Toolchain, folder: Path) -> list[Diagnostic] | BuildFailure:
        failures = []
        for dialect in ([], [_OLD_VERILOG]):
            try:
                output = toolchain.run([verilator.program, *dialect, *self._arguments], folder / "src", folder)
                return [replace(item, severity="warning") for item in build_diagnostics(output, self._files)]
            except CompilerFailed as failure:
                errors = [item for item in build_diagnostics(failure.output, self._files) if item.severity == "error"]
                crash = Diagnostic("error", "", 0, f"Verilator failed: {failure.output[-300:].strip()}")
                failures.append(_stopped(failure, toolchain) or BuildFailure(errors or [crash]))
            for name in (item.subject for item in errors if item.kind == "bad parameter"):
                raise IccoderError(f"{self._tops[0]} has no parameter {name} that can be set; check its name.")
            if not any(item.kind == "syntax" and item.file.endswith(".v") for item in errors):
                break
        return min(failures, key=lambda failure: failure.diagnostics[0].kind == "syntax")


def _halting_at_finish(text: str) -> str:
    """Verilator runs on after `$finish` until the process waits, and so would print the verdict that was skipped."""
    masked = mask(text) if "$finish" in text else ""
    ends = (found for it in procedures(masked, "initial") for found in _FINISH.finditer(masked, it.start, it.stop))
    wraps = (((found.start(), (1, 0), "begin "), (found.end(), (0, 0), " #1; end ")) for found in ends)
    return inserted(text, list(dict.fromkeys(addition for pair in wraps for addition in pair)))


def _stopped(failure: CompilerFailed, toolchain: Toolchain) -> BuildFailure | None:
    if failure.stopped_by != "timeout":
        return None
    message = f"The build was stopped after {toolchain.seconds:g} s; give a large design a longer --timeout."
    return BuildFailure([Diagnostic("error", "", 0, message)], timed_out=True)


def _keep(folder: Path, entry: Path) -> None:
    for name in ("program", "warnings.json"):
        shutil.move(folder / name, entry / name)
