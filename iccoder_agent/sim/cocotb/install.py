"""Finds the cocotb to use, and the files that it needs in order to run.

A virtual environment in the workspace is as untrusted as the test, so nothing in it is run here and nothing that it
says is granted as it stands. It can only point at a Python installation, of which we grant the parts that have
Python's own names: the interpreter, `lib/python3.N` and the shared libraries.
"""

import importlib.util
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.text import decode_loosely

INSIDE = Path(__file__).resolve().with_name("inside")
_OLDEST = (1, 9)


@dataclass(frozen=True)
class Cocotb:
    version: str
    folder: Path  # Of the package.
    python: Path
    libpython: Path
    packages: tuple[Path, ...]
    readable: tuple[str, ...]
    origin: str  # For people.
    pip: str  # The command that installs a package beside it.
    notes: tuple[str, ...] = ()

    @property
    def is_legacy(self) -> bool:
        return self.version.startswith("1.")

    def __str__(self) -> str:
        return f"cocotb {self.version} of {self.origin}"

    def read(self, path: Path) -> str:
        """A file of the installation, never by way of a symlink."""
        packages = self.folder.parent
        return decode_loosely(Workspace(packages).read_bytes(path.relative_to(packages).as_posix()))

    def python_environment(self, workspace: Workspace, mirror: str) -> dict[str, str]:
        """`mirror` is where the child sees the workspace."""
        return {
            "PYTHONPATH": os.pathsep.join(map(str, (INSIDE, *self.packages))), "PYTHONUTF8": "1", "LC_ALL": "C.UTF-8",
            "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONHASHSEED": "0",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "ICCODER_REAL_ROOT": str(workspace.root), "ICCODER_ROOT": mirror,
        }  # fmt: skip


def find_cocotb(workspace: Workspace, folder: str = "") -> Cocotb:
    """That of the nearest virtual environment at or above `folder`, else ours, else that on PATH."""
    notes: list[str] = []
    for environment in _environments(workspace, folder):
        name = environment.relative_to(workspace.root).as_posix()
        try:
            if workspace.resolve(name) != name:
                raise IccoderError("it is a symlink")
            packages = [path for path in environment.glob("lib/python3.*/site-packages") if path.resolve() == path]
            if found := _of(workspace, environment / "bin/python", packages, name, f"{shlex.quote(name)}/bin/python"):
                return replace(found, notes=tuple(notes))
            notes.append(f"The virtual environment {name} was not used: it has no cocotb.")
        except EnvironmentFault:
            raise
        except IccoderError:
            notes.append(f"The virtual environment {name} was not used: it is a symlink, or its name is protected.")
    found = _ours(workspace) or _on_path(workspace)
    if not found:
        raise EnvironmentFault(
            "cocotb is not installed. Install it in the project's own virtual environment, with `python3 -m venv .venv"
            " && .venv/bin/pip install cocotb`, or beside iccoder-agent, with "
            f"`{shlex.quote(sys.executable)} -m pip install cocotb`."
        )
    return replace(found, notes=tuple(f"{note} The test ran with {found}." for note in notes))


def _environments(workspace: Workspace, folder: str) -> Iterator[Path]:
    for parent in (Path(folder), *Path(folder).parents):
        found = [path.parent for path in (workspace.root / parent).glob("*/pyvenv.cfg")]
        yield from sorted(found, key=lambda path: (path.name not in (".venv", "venv"), path.name))


def _ours(workspace: Workspace) -> Cocotb | None:
    spec = importlib.util.find_spec("cocotb")
    if not spec or not spec.origin:
        return None
    # Never the rest of sys.path, which can hold the current folder or a checkout.
    packages = [Path(it).resolve() for it in sys.path if it.endswith(("site-packages", "dist-packages"))]
    packages = [path for path in packages if path.is_dir()]
    return _of(workspace, Path(sys.executable), packages, "iccoder-agent's own Python", shlex.quote(sys.executable))


def _on_path(workspace: Workspace) -> Cocotb | None:
    if not (found := shutil.which("cocotb-config")):
        return None
    script = Path(found).resolve()
    with script.open("rb") as file:
        named = re.match(rb"#!(/\S+/python[\d.]*)\s", file.readline(4096))
    python = Path(os.fsdecode(named[1])) if named else script.with_name("python")
    packages = [path for path in script.parents[1].glob("lib/python3*/*-packages") if path.resolve() == path]
    return _of(workspace, python, packages, str(script.parents[1]), shlex.quote(str(python)))


def _of(workspace: Workspace, python: Path, packages: list[Path], origin: str, command: str) -> Cocotb | None:
    records = (record for path in packages for record in sorted(path.glob("cocotb-[0-9]*.*-info")))
    if not (record := next(records, None)):
        return None
    version, pip = record.stem.split("-")[1], f"{command} -m pip install"
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST:
        raise EnvironmentFault(f"{origin} has cocotb {version}, which is too old; run `{pip} 'cocotb>=1.9,<2'`.")
    base = next(filter(None, (_base(workspace, home, record.parent) for home in _homes(python))), None)
    if not base:
        raise EnvironmentFault(
            f"The Python of {origin} is gone, or is not an installation outside the workspace; make the virtual "
            "environment again, with `python3 -m venv`."
        )
    libpython, granted = base
    real = {path.resolve() for path in granted}
    configuration = python.parents[1] / "pyvenv.cfg"
    granted += [path for path in (python, configuration) if path.exists() and path.resolve() in (path, *real)]
    readable = tuple(dict.fromkeys(map(str, (*granted, *packages, INSIDE))))
    return Cocotb(version, record.with_name("cocotb"), python, libpython, tuple(packages), readable, origin, pip)


def _homes(python: Path) -> Iterator[Path]:
    """The folders that may hold the real interpreter."""
    with suppress(IccoderError):
        configuration = decode_loosely(Workspace(python.parents[1]).read_bytes("pyvenv.cfg"))
        if home := re.search(r"^home\s*=\s*(/[^\0]*?)\s*$", configuration, re.MULTILINE):
            yield Path(os.path.normpath(home[1]))
    yield Path(os.path.realpath(python)).parent


def _base(workspace: Workspace, home: Path, packages: Path) -> tuple[Path, list[Path]] | None:
    """Its libpython, and all that is granted of the Python installation whose programs are in `home`."""
    prefix = Path(os.path.realpath(home.parent))
    is_ours = prefix == Path(sys.base_prefix).resolve()
    if not is_ours and any(path.is_relative_to(workspace.root) for path in (home, prefix)):
        return None
    name = packages.parent.name if "." in packages.parent.name else "python3.*"
    marker = next(prefix.glob(f"lib*/{name}/os.py"), None)
    if not marker or not (prefix / "bin" / (name := marker.parent.name)).is_file():
        return None
    shared = (path for under in ("lib*", "lib/*-linux-*") for path in sorted(prefix.glob(f"{under}/lib{name}*.so*")))
    if not (libpython := next(shared, None)):
        raise EnvironmentFault(
            f"cocotb needs lib{name}.so, which {prefix} lacks; run `sudo apt-get install lib{name}`, or use a Python "
            "built with --enable-shared."
        )
    patterns = ("bin/python", "bin/python3", f"bin/{name}", f"lib*/{name}", "lib*/lib*.so*")
    parts = [path for pattern in patterns for path in prefix.glob(pattern)] if prefix != Path("/usr") else []
    parts = [path for path in (*parts, prefix / "bin" / name) if path.resolve().is_relative_to(prefix)]
    # Under bubblewrap only what is granted exists, so the spelling that the environment uses is granted too.
    return libpython, [top / path.relative_to(prefix) for top in (prefix, home.parent) for path in sorted(parts)]
