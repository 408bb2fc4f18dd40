"""Runs a project's own flow in the sandbox, up to the point where it would start a simulator.

A Makefile or a runner script is a program, and only running it tells what it says. It runs in a scratch mirror of the
workspace, in which it may generate sources. What it leaves is as untrusted as it is.
"""

import os
import posixpath
import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from iccoder_agent.design.filelist import read_words
from iccoder_agent.design.index import SOURCE_SUFFIXES
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import run_confined
from iccoder_agent.process.confine import Grants
from iccoder_agent.process.leftovers import remove
from iccoder_agent.process.system_files import installed_files
from iccoder_agent.sim.cocotb.install import Cocotb
from iccoder_agent.sim.cocotb.modules import MAKEFILE_NAMES
from iccoder_agent.sim.cocotb.recipe import ROOT_MARK, Recipe
from iccoder_agent.sim.cocotb.results import missing_package
from iccoder_agent.sim.overlay import Overlay
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace

_MAKEFILES = (*MAKEFILE_NAMES, ".mk")
_INCIDENTAL = re.compile(r"MAKE\w*|MFLAGS|(?:OLD)?PWD|SHLVL|SHELL|_|PATH|TMP|TMPDIR|LC_\w+|LD_LIBRARY_PATH|PYTEST_\w+")
_ONLY_ABOUT_WAVES = ("-fst", "-vcd", "-lxt", "-lxt2", "-none", "-n", "-N", "--trace", "--trace-fst", "--trace-structs")
# One script stands in for each of these commands.
_COMMANDS = ("cocotb-config", "python", "python3", "git")
_STAND_IN = """#!/bin/sh
case "${{0##*/}} $*" in
  *--makefiles) echo {tools} ;;
  "git rev-parse --show-toplevel") echo {root} ;;
  git*) exit 128 ;;
  cocotb-config*) exec {python} -m {config} "$@" ;;
  *) exec {python} "$@" ;;
esac
"""


@contextmanager
def rehearsal(workspace: Workspace, cocotb: Cocotb) -> Iterator["Rehearsal"]:
    # Not under the workspace, whose path may have a space: make cannot work with one.
    folder = Path(tempfile.mkdtemp(prefix="iccoder-")).resolve()
    try:
        yield Rehearsal(workspace, cocotb, folder)
    finally:
        remove(folder)


class Rehearsal:
    def __init__(self, workspace: Workspace, cocotb: Cocotb, folder: Path) -> None:
        self._workspace, self._cocotb = workspace, cocotb
        self.tools, self.scratch = folder / "tools", folder / "scratch"  # Only the second can be written.
        self.root = self.scratch / "workspace"
        self._left = Workspace(folder, workspace.settings)
        self.root.mkdir(parents=True)
        self.tools.mkdir()
        (self.scratch / "pytest.ini").touch()  # Or pytest would look for its settings further up.
        self._readable = self._lay_out()
        words = {"tools": self.tools, "root": self.root, "python": cocotb.python}
        config = "cocotb.config" if cocotb.is_legacy else "cocotb_tools.config"
        for name in _COMMANDS:
            script = _STAND_IN.format(config=config, **{key: shlex.quote(str(it)) for key, it in words.items()})
            (self.tools / name).write_bytes(os.fsencode(script))
            (self.tools / name).chmod(0o700)
        self._environment = cocotb.python_environment(workspace, str(self.root)) | {
            "PATH": f"{self.tools}:/usr/bin:/bin",
            "HOME": str(self.scratch),
        }

    def run(self, command: Sequence[str], origin: str, report: str, simulator: str, own: Sequence[str] = ()) -> bytes:
        """Starts `command` in the folder of the file `origin`, and gives the file `report` that it leaves.

        `own` is what the command needs besides the system's files and Python.
        """
        programs = [
            *installed_files("/usr/bin/env"),
            *filter(os.path.exists, ["/etc/alternatives"]),
            str(self.tools),
            *own,
        ]
        cwd, workspace = self.root / posixpath.dirname(origin), self._workspace
        finished = run_confined(
            command, cwd=cwd, folder=self.scratch, settings=workspace.settings, cancel=Cancel(),
            grants=Grants([*programs, *self._cocotb.readable, *self._scripts()], self._readable),
            environment={**self._environment, "PWD": str(cwd), **({"SIM": simulator} if simulator else {})},
        )  # fmt: skip
        if not finished.stopped_by and (found := self._left.read_if_present(f"scratch/{report}")) not in (None, b"[]"):
            return found or b""
        said = text.decode_loosely(finished.output).replace(f"{self.root}/", "").replace(str(self.tools), "")
        why = missing_package(said, self._cocotb) or " | ".join(said.strip().splitlines()[-4:])[-600:]
        if finished.stopped_by:
            why = f"it was stopped at {workspace.limits.cite(finished.stopped_by)}"
        raise IccoderError(f"{origin} could not be evaluated: {why.removesuffix('.') or 'it starts no simulation'}.")

    def place(self, spelled: str, folder: str) -> str | None:
        """The workspace's own path for one that the flow spelled in `folder`; None if it is outside."""
        with suppress(IccoderError):
            return self._workspace.resolve(posixpath.join(folder, self._unmirrored(spelled)))
        return None

    def has_folder(self, path: str) -> bool:
        """In the workspace itself, and not only because the flow made it."""
        return self._workspace.is_folder(path) and "sim_build" not in path.split("/")

    def add_sources(self, recipe: Recipe, spellings: Iterable[str], folder: str) -> None:
        for spelled in spellings:
            if spelled.lower().endswith((".vhd", ".vhdl")):
                recipe.vhdl.append(posixpath.basename(spelled))
                continue
            places = [path for base in (folder, "") if (path := self.place(spelled, base))]
            if not (path := next((it for it in places if os.path.lexists(self.root / it)), None)):
                raise IccoderError(
                    f"{recipe.origin} names the source {self._unmirrored(spelled)}, which is not in the workspace; "
                    "correct the path, or use a --workspace that holds it."
                )
            if not path.lower().endswith((*SOURCE_SUFFIXES, ".vh", ".svh")):
                self.add_options(recipe, [str(self.root / path)])
                continue
            recipe.listing.files.append(path)
            if not os.path.islink(self.root / path):
                made = self._left.read_bytes(f"scratch/workspace/{path}")
                if made != self._workspace.read_if_present(path):
                    recipe.generated[path] = text.decode(made, path)

    def add_options(self, recipe: Recipe, words: Iterable[str]) -> None:
        """Those for the compiler."""
        read_words(self._workspace, recipe.origin, [self._unmirrored(word) for word in words], recipe.listing)

    def add_arguments(self, recipe: Recipe, words: Iterable[str]) -> None:
        """Those for the run."""
        for word in words:
            if word.startswith("+"):
                recipe.plusargs.append(self._relative(word, recipe.folder)[1:])
            elif word not in _ONLY_ABOUT_WAVES:
                recipe.listing.unused.append(f"{self._unmirrored(word)} ({recipe.origin})")

    def add_environment(self, recipe: Recipe, variables: Mapping[str, str]) -> None:
        for name, value in variables.items():
            if name == "PYTHONPATH":
                self.add_import_folders(recipe, value.split(os.pathsep), recipe.folder)
            elif name in ("RANDOM_SEED", "COCOTB_RANDOM_SEED"):
                if not re.fullmatch(r"-?\d{1,30}", value):
                    raise IccoderError(f"{recipe.origin} gives the seed {value!r}; make it a whole number.")
                recipe.seed = int(value)
            elif name in ("TESTCASE", "COCOTB_TESTCASE"):
                recipe.cases = value.replace(",", " ").split()
            elif not _INCIDENTAL.fullmatch(name) and value != self._environment.get(name) and name != "SIM":
                recipe.environment[name] = value.replace(str(self.root), ROOT_MARK)

    def add_import_folders(self, recipe: Recipe, spellings: Iterable[str], folder: str) -> None:
        own = self._environment["PYTHONPATH"].split(os.pathsep)
        for spelled in spellings:
            if spelled and spelled not in own:
                if path := self.place(spelled, folder):
                    recipe.import_folders.append(path)
                else:
                    recipe.listing.unused.append(f"the import folder {spelled} (not in the workspace)")

    def _unmirrored(self, word: str) -> str:
        return word.replace(str(self.root), str(self._workspace.root))

    def _relative(self, word: str, folder: str) -> str:
        climb = posixpath.relpath(".", folder or ".")
        return self._unmirrored(word).replace(str(self._workspace.root), climb)

    def _lay_out(self) -> list[str]:
        """Sources are copies, so that a rule can make one again. They keep their times, by which make decides."""
        overlay = Overlay(self._workspace, Cancel(), with_files=True, copied_suffixes=SOURCE_SUFFIXES + _MAKEFILES)
        overlay.lay("", self.root, 0, reserved="")
        for copy in map(Path, overlay.copies):
            if copy.name.endswith(_MAKEFILES):
                copy.write_text(text.to_lf(text.decode_loosely(copy.read_bytes())), "utf-8", "replace")
            with suppress(OSError):
                status = (self._workspace.root / copy.relative_to(self.root)).stat()
                os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        return overlay.readable

    def _scripts(self) -> Iterator[str]:
        """The workspace's generators, which a rule may run."""
        for path in self._workspace.walk():
            if os.access(place := self._workspace.root / path, os.X_OK):
                with suppress(IccoderError), self._workspace.open(path) as file:
                    if file.read(2) == b"#!":
                        yield str(place)
