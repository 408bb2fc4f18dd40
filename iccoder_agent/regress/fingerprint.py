"""A digest of everything that a run depends on, apart from its data files."""

import functools
import hashlib
import os
from pathlib import Path

from iccoder_agent import __version__
from iccoder_agent.process.icarus import find_icarus, icarus_version
from iccoder_agent.regress.model import Job
from iccoder_agent.workspace.settings import Settings


class Fingerprints:
    def __init__(self, settings: Settings) -> None:
        icarus, limits = find_icarus(), settings.limits
        tools = (__version__, _own_code(), icarus_version(icarus), os.path.getsize(icarus.vvp), settings.sandbox)
        self._base = (tools, limits.timeout, limits.max_log, limits.max_memory, limits.max_dump)
        self._of_text = functools.cache(_digest)  # Many tests share their design.

    def of(self, job: Job) -> str:
        sources = job.sources
        files = [(path, self._of_text(source.text)) for path, source in sources.files.items()]
        design = (sources.order, files, sources.includes, sources.include_folders, sources.defines, sources.tops)
        options = (sources.testbench, job.parameters, job.plusargs, job.patterns, job.duration, job.timeout)
        return _digest(repr((self._base, design, options)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]


@functools.cache
def _own_code() -> str:
    """An install from a checkout can judge logs differently under the same version number."""
    package = Path(__file__).parents[1]
    paths = sorted([*package.glob("sim/**/*.py"), *package.glob("regress/running.py")])
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
