"""A digest of everything that a run depends on, apart from its data files."""

import functools
import hashlib
from dataclasses import replace
from pathlib import Path

from iccoder_agent import __version__
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.icarus.install import icarus_stamp
from iccoder_agent.sim.verilator.install import verilator_stamp
from iccoder_agent.workspace.settings import Settings


class Fingerprints:
    def __init__(self, settings: Settings) -> None:
        limits = settings.limits
        tools = (__version__, _own_code(), simulators_stamp(), settings.sandbox)
        self._base = (tools, limits.timeout, limits.max_log, limits.max_memory, limits.max_dump)
        self._of_text = functools.cache(_digest)  # Many tests share their design.

    def of(self, case: TestCase) -> str:
        """Of the whole case, less what is known not to matter, so that a new field cannot be forgotten."""
        files = [(path, self._of_text(source.text)) for path, source in case.sources.files.items()]
        sources = replace(case.sources, files={}, notes=(), bench_modules=frozenset(), bench_files=frozenset())
        rest = replace(case, name="", sources=sources, seed=None, expect_fail=False, notes=())
        return _digest(repr((self._base, files, rest)))


def simulators_stamp() -> str:
    return f"{icarus_stamp()} {verilator_stamp()}"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


@functools.cache
def _own_code() -> str:
    """An install from a checkout can judge logs differently under the same version number."""
    package = Path(__file__).parents[1]
    judging = ("sim/**/*.py", "sim/**/*.cpp", "trace/own_wording.py", "trace/failures/*.py")
    paths = sorted(path for pattern in judging for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
