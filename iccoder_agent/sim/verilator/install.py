"""Finds Verilator and a C++ compiler, and the files that they need in order to run."""

import functools
import hashlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.process.system_files import installed_files, private_programs

HOW_TO_INSTALL = "`sudo apt-get install verilator g++` or `conda install -c conda-forge verilator`"
_COMPILERS = ("g++", "clang++", "c++", f"{os.uname().machine}-conda-linux-gnu-g++")
_COMPILER_PARTS = ("include", "lib*/gcc", "lib*/clang", "lib*/llvm*", "libexec/gcc", "*-linux-gnu", "bin/*-linux-gnu-*")


@dataclass(frozen=True)
class Verilator:
    program: str  # The binary itself, without the Perl script in front of it.
    root: str
    version: str
    compiler: str
    readable: tuple[str, ...]

    @property
    def include_folders(self) -> tuple[str, str]:
        return f"{self.root}/include", f"{self.root}/include/vltstd"

    @property
    def identity(self) -> str:
        stamps = [(path, os.path.getsize(path), os.path.getmtime(path)) for path in (self.program, self.compiler)]
        return f"{self.version}-{hashlib.sha256(repr(stamps).encode()).hexdigest()[:12]}"


def find_verilator() -> Verilator:
    return _locate(_search_path())


def verilator_stamp() -> str:
    """Changes with the installation, and costs no process."""
    found = filter(None, (shutil.which(name, path=_search_path()) for name in ("verilator", "verilator_bin")))
    return repr([os.path.getsize(path) for path in found])


def _search_path() -> str:
    return f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{private_programs('verilator')}"


@functools.cache
def _locate(search_path: str) -> Verilator:
    script = shutil.which("verilator", path=search_path)
    if not script:
        raise EnvironmentFault(f"Verilator is not on PATH; install it with {HOW_TO_INSTALL}.")
    folder = os.path.dirname(os.path.realpath(script))
    program = shutil.which("verilator_bin", path=f"{folder}{os.pathsep}{search_path}") or script
    version = re.search(r"Verilator (\d+\.\d+)", _ask(program, "--version"))
    if not version or float(version[1]) < 5:
        found = f"is version {version[1]}" if version else "does not run"
        raise EnvironmentFault(f"{script} {found}, and 5 or later is needed; install it with {HOW_TO_INSTALL}.")
    # An unpacked or moved install still names the place that it was built for.
    root = f"{os.path.dirname(folder)}/share/verilator"
    if not os.path.isdir(root):
        root = _ask(script, "--getenv", "VERILATOR_ROOT").strip()
    if not os.path.isfile(f"{root}/include/verilated.h"):
        raise EnvironmentFault(f"Verilator's include folder is missing; reinstall it with {HOW_TO_INSTALL}.")
    compiler = next(filter(None, (shutil.which(name, path=search_path) for name in _COMPILERS)), None)
    if compiler is None:
        raise EnvironmentFault("Verilator needs a C++ compiler; install one with `sudo apt-get install g++`.")
    if "ccache" in os.path.realpath(compiler):  # Its cache could not be reached from the sandbox, nor trusted.
        compiler = shutil.which(os.path.basename(compiler), path=os.defpath) or compiler
    compiler = os.path.join(os.path.realpath(os.path.dirname(compiler)), os.path.basename(compiler))
    program = os.path.realpath(program)
    extras = [path for path in (f"{root}/include", "/usr/include", "/etc/alternatives") if os.path.exists(path)]
    readable = (*installed_files(program), *installed_files(compiler, _COMPILER_PARTS), *extras)
    return Verilator(program, root, version[1], compiler, tuple(dict.fromkeys(readable)))


def _ask(*command: str) -> str:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=20, text=True).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
