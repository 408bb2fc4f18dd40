"""Tells the testbench's modules from the design's."""

import posixpath
import re

from iccoder_agent.design.sources import Sources

_BENCH_FILE = re.compile(r"^(?:tb|testbench|test)(?:$|[_-])|[_-](?:tb|test|testbench)$", re.IGNORECASE)
_HELPER_NAME = re.compile(
    r"(?:^|_)(?:ref|reference|golden|gold|model|stim|stimulus|checker|monitor|scoreboard|bfm)(?:$|_)"
)


def bench_modules(sources: Sources) -> set[str]:
    if sources.testbench is None:
        return set()
    units = {unit.name: (path, unit) for path, source in sources.files.items() for unit in source.facts.units}
    used = {name for _, unit in units.values() for name in unit.uses if name in units}
    in_bench_files = {name for name in used if units[name][0] in sources.bench_files}
    named_as_helpers = {name for name in used if _HELPER_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower())}
    # Something must be left to test, as when the design shares the testbench's file.
    for helpers in (in_bench_files | named_as_helpers, in_bench_files, named_as_helpers):
        if used - helpers:
            return {*sources.tops, *helpers}
    return set(sources.tops)


def design_roots(sources: Sources) -> list[str]:
    """The design's modules that the testbench instantiates, or the tops if there is no testbench."""
    bench = bench_modules(sources)
    units = {unit.name: unit for source in sources.files.values() for unit in source.facts.units}
    used = {name for module in bench if module in units for name in units[module].uses}
    return sorted(used & units.keys() - bench) if bench else list(sources.tops)


def is_testbench_path(path: str) -> bool:
    return bool(_BENCH_FILE.search(posixpath.splitext(posixpath.basename(path))[0]))
