"""A passing design, the bugs that can be put into a copy of it, and plain Icarus runs of such copies."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A bug can send the compiler or the simulation into a loop that fills the memory or the disk.
_LIMITED = ["sh", "-c", 'ulimit -v 4000000; ulimit -f 200000; exec "$@"', "sh"]


class BenchmarkError(Exception):
    pass


@dataclass(frozen=True)
class Edit:
    file: str
    line: int
    old: str
    new: str
    column: int = 0  # Where the search for `old` starts.

    def apply(self, root: Path) -> None:
        lines = read_source(root / self.file).split("\n")
        text = lines[self.line - 1] if 0 < self.line <= len(lines) else ""
        if self.old not in text[self.column :]:
            raise BenchmarkError(f"{self.file}:{self.line} does not hold {self.old!r}; correct the bug list.")
        lines[self.line - 1] = text[: self.column] + text[self.column :].replace(self.old, self.new, 1)
        (root / self.file).write_bytes("\n".join(lines).encode("utf-8", "surrogateescape"))


@dataclass(frozen=True)
class Patch:
    lines: tuple[str, ...]  # A unified diff.

    def apply(self, root: Path) -> None:
        diff = "\n".join([*self.lines, ""]).encode()
        if (done := subprocess.run(["git", "apply"], cwd=root, input=diff, capture_output=True)).returncode:
            raise BenchmarkError(f"A patch does not apply ({done.stderr.decode().strip()}); correct the bug list.")


@dataclass(frozen=True)
class Bug:
    name: str
    kind: str
    edits: tuple[Edit | Patch, ...]
    accepted: frozenset[tuple[str, int]]  # The places that count as naming it.


@dataclass(frozen=True)
class PlainRun:
    exit_code: int
    log: bytes


@dataclass(frozen=True)
class Design:
    root: Path
    rtl: str  # A file or a folder, under `root`.
    testbench: str

    def rtl_files(self) -> list[str]:
        """Packages first, as Icarus needs them."""
        rtl = self.root / self.rtl
        paths = [rtl] if rtl.is_file() else sorted([*rtl.rglob("*.v"), *rtl.rglob("*.sv")])
        names = [path.relative_to(self.root).as_posix() for path in paths if path != self.root / self.testbench]
        return sorted((name for name in names if ".iccoder/" not in name), key=lambda name: "pkg" not in name)

    @contextmanager
    def copy(self, bug: Bug | None = None) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder) / "workspace"
            ignored = shutil.ignore_patterns(".git", ".iccoder", "bugs.json")
            shutil.copytree(self.root, root, ignore=ignored, copy_function=shutil.copyfile)
            for path in [root, *filter(Path.is_dir, root.rglob("*"))]:
                path.chmod(0o700)  # The original may be read-only.
            for edit in bug.edits if bug else ():
                edit.apply(root)
            yield root

    def run_plainly(self, root: Path, seconds: float) -> PlainRun | None:
        """None if the copy at `root` does not compile or does not end."""
        files = [*self.rtl_files(), self.testbench]
        includes = [f"-I{folder}" for folder in dict.fromkeys(str(Path(name).parent) for name in files)]
        program = str(root.parent / "plain.vvp")
        built = _run(["iverilog", "-g2012", *includes, "-o", program, *files], root, seconds)
        return _run(["vvp", "-n", program, "-none"], root, seconds) if built and not built.exit_code else None


def read_source(path: Path) -> str:
    return path.read_bytes().decode("utf-8", "surrogateescape")


def labelled_bugs(folder: Path, pattern: str) -> Iterator[tuple[Design, Bug]]:
    for listing in sorted(folder.resolve().glob(f"{pattern}/bugs.json")):
        try:
            design = Design(listing.parent, "rtl", f"tb/{next(listing.parent.glob('tb/tb.*')).name}")
            yield from ((design, _bug(entry)) for entry in json.loads(listing.read_text("utf-8")))
        except (StopIteration, KeyError, TypeError, ValueError) as problem:
            raise BenchmarkError(f"{listing} is not laid out as fixtures/bugs/README.md says: {problem!r}") from None


def _bug(entry: dict[str, Any]) -> Bug:
    if "patch" in entry:
        accepted = {(file, line) for file, lines in entry["accept"].items() for line in lines}
        return Bug(entry["id"], entry["kind"], (Patch(tuple(entry["patch"])),), frozenset(accepted))
    parts = (entry, *entry.get("also", ()))
    edits = tuple(Edit(part.get("file", entry["file"]), part["line"], part["old"], part["new"]) for part in parts)
    accepted = {(entry["file"], line) for line in entry["accept"]} | {(it.file, it.line) for it in edits}
    return Bug(entry["id"], entry["kind"], edits, frozenset(accepted))


def _run(command: list[str], root: Path, seconds: float) -> PlainRun | None:
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [*_LIMITED, *command],
            cwd=root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return None
        log.seek(0)
        return PlainRun(process.returncode, log.read()) if process.returncode >= 0 else None
