"""Tests that are certain not to build, and for which a simulator would say only "syntax error" or the like."""

import re
from collections.abc import Iterator, Sequence

from iccoder_agent.design.conditions import are_certain, conditions_at
from iccoder_agent.design.foreign import MYHDL_STEP, MYHDL_TASK
from iccoder_agent.design.index import Index, SourceFile
from iccoder_agent.design.projects.target import Target
from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.sim.advice import about_package, macros_of, missing_packages
from iccoder_agent.sim.diagnostic import Diagnostic


def obstacle(index: Index, sources: Sources, targets: Sequence[Target]) -> Diagnostic | None:
    for source in (sources.files[path] for path in sources.order):
        for line, task in _certain(sources, source, MYHDL_TASK) if "_myhdl" in source.text else ():
            return Diagnostic("error", source.path, line, f"It calls {task}, so MyHDL must drive it. {MYHDL_STEP}")
    # The package could be in the missing file, of which the simulator's own message is the better one.
    includes = ((path, it) for path, source in sources.files.items() for it in source.facts.includes)
    if any((path, it.name) not in sources.includes and not it.conditions for path, it in includes):
        return None
    for name, source in missing_packages(sources):
        pattern = re.compile(rf"(?<![\w$`]){re.escape(name)}\s*::")
        for line, _ in _certain(sources, source, pattern) if source.path in sources.order else ():
            absent = [reason for target in targets for reason in target.absent]
            return Diagnostic("error", source.path, line, about_package(index, name, absent))
    return None


def _certain(sources: Sources, source: SourceFile, pattern: re.Pattern[str]) -> Iterator[tuple[int, str]]:
    """The line and text of each match that no `ifdef can skip."""
    masked = re.sub(r"`define(?:\\\n|[^\n])*", lambda found: re.sub(".", " ", found[0]), mask(source.text))
    for match in pattern.finditer(masked):
        if are_certain(conditions_at(masked, match.start()), macros_of(sources)):
            yield masked.count("\n", 0, match.start()) + 1, match[0]
