"""The UTF-8 copies that Icarus compiles. They keep their paths and line numbers, so its messages still fit."""

import functools
import os
import re
from pathlib import Path

from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import calls, mask
from iccoder_agent.design.sources import Sources

# A run has one dump, and it must be ours and whole. `$dumpflush` is a harmless statement to leave in their place.
_DUMP_TASKS = (
    r"dump(?:file|vars|off|on|limit|all|ports\w*)|fsdb\w+|vcdplus\w*|shm_\w+|wlfdump\w+|"
    r"record(?:file|vars|on|off|setup)"
)
_ALIAS_PREFIX = "iccoder-file-"


def write_copies(sources: Sources, folder: Path) -> None:
    for path, source in sources.files.items():
        includes = tuple((name, found) for (origin, name), found in sources.includes.items() if origin == path)
        target = folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(_rewritten(source, includes).encode("utf-8", "surrogateescape"))


def real_name(literal: str) -> str:
    """The file name that a string in the compiled program stands for."""
    if re.fullmatch(rf"{_ALIAS_PREFIX}(?:[0-9a-f]{{2}})+", literal):
        return os.fsdecode(bytes.fromhex(literal.removeprefix(_ALIAS_PREFIX)))
    return literal


@functools.lru_cache(maxsize=32)
def _rewritten(source: SourceFile, includes: tuple[tuple[str, str], ...]) -> str:
    text, found = source.text, dict(includes)
    edits = [(item.start, item.end, found[item.name]) for item in source.facts.includes if item.name in found]
    if "$" in text or source.facts.macro_strings:
        masked = mask(text)
        for start, end in calls(masked, _DUMP_TASKS):
            if not re.match(r"\$dumpvars.*\[", masked[start:end], re.DOTALL):  # Those add a memory's words to ours.
                edits.append((start, end, "$dumpflush" + "".join(re.findall(r"\\?\n", masked[start:end]))))
        for start, _ in calls(masked, r"fopen\w?|readmem[hb]|writemem[hb]"):
            if literal := re.compile(r'\S+?\s*\(\s*"( +)"').match(masked, start):
                edits += _aliased(text, *literal.span(1))
        for literal in re.finditer(r'`define[ \t]+\w+[ \t]+"( +)"', masked):
            if (name := text[literal.start(1) : literal.end(1)]) in found:
                edits.append((*literal.span(1), found[name]))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text + "\n"


def _aliased(text: str, start: int, end: int) -> list[tuple[int, int, str]]:
    """vvp refuses names that are not ASCII, and would take absolute and Windows paths at face value."""
    name = re.sub(r"\\+", "/", text[start:end])
    if (name.isascii() and name == text[start:end] and name[0] != "/") or len(name.encode()) > 120:
        return []
    return [(start, end, _ALIAS_PREFIX + name.encode().hex())]
