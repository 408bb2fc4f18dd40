"""Compiles and links what Verilator generated.

The compiler is called directly, not through Verilator's makefiles: those would build the runtime, which is nine tenths
of a small design's cost, again for each design, and a file's name could steer them.
"""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import Finished, run_confined
from iccoder_agent.process.confine import Grants
from iccoder_agent.process.cores import usable_cores
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.verilator.cache import Cache
from iccoder_agent.sim.verilator.install import Verilator
from iccoder_agent.workspace.settings import Limits, Settings
from iccoder_agent.workspace.text import decode_loosely

_FLAGS = (
    "-std=gnu++20",
    "-w",
    "-pipe",
    "-fpermissive",
    "-faligned-new",
    "-DVM_SC=0",
    "-DVM_COVERAGE=0",
    "-DVM_TRACE=1",
)
_OPTIMISED = "-O1"  # -O2 doubles the build for a few percent, and GCC 12 has crashed with it and a precompiled header.
_HEADERS = ("verilated.h", "verilated_timing.h", "verilated_vcd_c.h")
_RUNTIME_SECONDS = 900
# For code that runs only once. As a unit of its own, it could not use the precompiled header.
_UNOPTIMISED = '#pragma GCC optimize("O0")\n#pragma clang optimize off\n'


class CompilerFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        self.output, self.stopped_by = decode_loosely(finished.output), finished.stopped_by


class Toolchain:
    def __init__(self, verilator: Verilator, cache: Cache, settings: Settings, cancel: Cancel) -> None:
        self._verilator, self._cache, self._settings, self._cancel = verilator, cache, settings, cancel
        self._flags = [*_FLAGS, *(f"-I{folder}" for folder in verilator.include_folders)]
        self.seconds = max(settings.limits.timeout, Limits.timeout)  # A short --timeout is meant for simulations.

    def run(
        self, command: Sequence[str], cwd: Path, folder: Path, reads: Sequence[str] = (), seconds: float = 0
    ) -> str:
        verilator = self._verilator
        path = f"{os.path.dirname(verilator.compiler)}:/usr/bin:/bin"
        finished = run_confined(
            command, cwd=cwd, folder=folder, grants=Grants([*verilator.readable, *reads]), settings=self._settings,
            cancel=self._cancel, timeout=seconds or self.seconds,
            environment={"VERILATOR_ROOT": verilator.root, "PATH": path},
        )  # fmt: skip
        if finished.status or finished.stopped_by:
            raise CompilerFailed(finished)
        return decode_loosely(finished.output)

    def link(self, folder: Path, linkage: Linkage, ours: str, theirs: Sequence[str]) -> Path:
        """`folder` has the sources in src/ and Verilator's output in obj/. `ours` is C++ to go with the model."""
        lists = _lists((folder / "obj" / f"{linkage.model}_classes.mk").read_text())
        fast, slow = (
            _including(f"{name}.cpp" for name in (*lists[f"CLASSES_{speed}"], *lists[f"SUPPORT_{speed}"]))
            for speed in ("FAST", "SLOW")
        )
        (folder / "obj/model.cpp").write_text(linkage.prelude + fast + ours + _UNOPTIMISED + slow)
        parts = dict.fromkeys([*lists["GLOBAL_FAST"], *lists["GLOBAL_SLOW"], "verilated_vcd_c"])
        header, *runtime = _together([self._header, *(partial(self._runtime, part) for part in parts)])
        includes = ["-I../obj", *dict.fromkeys(f"-I./{os.path.dirname(path)}" for path in theirs)]
        units = [["-include", header, _OPTIMISED, "../obj/model.cpp"]]
        units += [[_OPTIMISED, *lists["defines"], "-xc++", f"./{path}"] for path in theirs if _is_unit(path)]
        objects = [f"../obj/unit{number}.o" for number in range(len(units))]
        reads = [*linkage.installation, os.path.dirname(header), *runtime]
        call = partial(self.run, cwd=folder / "src", folder=folder, reads=reads)
        compiler = [self._verilator.compiler, *self._flags, *includes, "-c"]
        _together([partial(call, [*compiler, *unit, "-o", made]) for unit, made in zip(units, objects, strict=True)])
        libraries = ["-pthread", "-latomic", *(["-lz"] if "verilated_fst_c" in parts else []), *linkage.link_options]
        call([self._verilator.compiler, "-s", *objects, *runtime, *libraries, "-o", "../program"])
        (folder / "program").chmod(0o755)  # The linker's own chmod does nothing in the sandbox.
        return folder / "program"

    def _runtime(self, part: str) -> str:
        source = f"{self._verilator.root}/include/{part}.cpp"
        return str(self._cached(part, ["-c", source, "-o", "part.o"]) / "part.o")

    def _header(self) -> str:
        return str(self._cached("header", ["-xc++-header", "all.h", "-o", "all.h.gch"]) / "all.h")

    def _cached(self, name: str, arguments: list[str]) -> Path:
        """Made from Verilator's own files and our own flags, and from nothing of the user's."""
        command = [self._verilator.compiler, *self._flags, _OPTIMISED, *arguments]

        def make(folder: Path) -> None:
            (folder / "all.h").write_text(_including(_HEADERS))
            try:
                self.run(command, folder, folder, seconds=_RUNTIME_SECONDS)
            except CompilerFailed as failure:
                raise EnvironmentFault(
                    f"{command[0]} cannot compile Verilator's runtime ({failure.output[-300:].strip()}); "
                    "it needs C++20, as in GCC 11 or later."
                ) from None

        digest = hashlib.sha256(repr((self._verilator.identity, command, _HEADERS)).encode()).hexdigest()[:16]
        return self._cache.entry(f"{name}-{digest}", make)


def _lists(makefile: str) -> dict[str, list[str]]:
    """The files of each kind, and the macros by which a C++ bench may ask how the model was built."""
    found = re.findall(r"^VM_((?:CLASSES|SUPPORT|GLOBAL)_\w+) \+=((?:.*\\\n)*)", makefile, re.MULTILINE)
    switches = re.findall(r"^(VM_TRACE\w*|VM_TIMING|VM_VPI) = (\d)", makefile, re.MULTILINE)
    lists = {kind: re.findall(r"\w+", names) for kind, names in found}
    return lists | {"defines": [f"-D{name}={value}" for name, value in switches]}


def _including(names: Iterable[str]) -> str:
    return "".join(f'#include "{name}"\n' for name in names)


def _is_unit(path: str) -> bool:
    return path.lower().endswith((".cpp", ".cc", ".cxx", ".c"))


def _together(steps: Sequence[Callable[[], str]]) -> list[str]:
    with ThreadPoolExecutor(usable_cores(), "verilator") as pool:
        return list(pool.map(lambda step: step(), steps))
