"""The UTF-8 copies that a simulator compiles. They keep their paths and line numbers, so its messages still fit."""

import functools
import os
import re
from collections.abc import Mapping
from pathlib import Path

from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import calls, mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.sim.fence import fenced

# A run has one dump, and it must be ours and whole. Only a call that adds a memory's words to it can stay.
_DUMP_TASKS = (
    r"dump(?:file|vars|off|on|limit|all|ports\w*)|fsdb\w+|vcdplus\w*|shm_\w+|wlfdump\w+|"
    r"record(?:file|vars|on|off|setup)"
)
_NOTHING = '$write("")'
_ALIAS = re.compile(r"iccoder-file-((?:[0-9a-f]{2})+)\.dat")
_FILE_TASK_LITERAL = re.compile(r'\$(?:fopen\w?|readmem[hb]|writemem[hb])\s*\(\s*"( +)"')
# A macro, a parameter or a string variable: each takes a value of any length.
_NAMED_LITERAL = re.compile(
    r'(?:`define[ \t]+\w+[ \t]+|\b(?:parameter|localparam|string)\s+\w+\s*=\s*|\.\w+\s*\(\s*)"( +)"'
)
_DATA_FILE_NAME = re.compile(r"[^%]+\.(?:hex|mem|txt|dat|data|bin|mif|coe|csv|log|vec|tv|rom)", re.IGNORECASE)


def staged_texts(sources: Sources, *, keeps_memory_dumps: bool = True, stop: str = "") -> dict[str, str]:
    """`stop` takes the place of each `$stop`."""
    includes: dict[str, list[tuple[str, str]]] = {path: [] for path in sources.files}
    for (origin, name), found in sources.includes.items():
        includes[origin].append((name, found))
    return {
        path: _rewritten(source, tuple(includes[path]), keeps_memory_dumps, stop)
        for path, source in sources.files.items()
    }


def write_texts(texts: Mapping[str, str], folder: Path) -> None:
    for path, text in texts.items():
        target = Path(os.path.normpath(folder / path))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode("utf-8", "surrogateescape"))


def as_argument(path: str) -> str:
    return f"./{path}" if path[0] in "-+ " else path


def real_name(literal: str) -> str:
    """The file name that a string in the compiled program stands for."""
    alias = _ALIAS.fullmatch(literal)
    return os.fsdecode(bytes.fromhex(alias[1])) if alias else literal


def with_real_names(output: str) -> str:
    return _ALIAS.sub(lambda alias: bytes.fromhex(alias[1]).decode("utf-8", "replace"), output)


@functools.lru_cache(maxsize=32)
def _rewritten(source: SourceFile, includes: tuple[tuple[str, str], ...], keeps_memory_dumps: bool, stop: str) -> str:
    text, found = source.text, dict(includes)
    edits = [(item.start, item.end, found[item.name]) for item in source.facts.includes if item.name in found]
    masked = mask(text)
    for literal in _FILE_TASK_LITERAL.finditer(masked):
        edits += _aliased(text, *literal.span(1))
    for literal in _NAMED_LITERAL.finditer(masked):
        name = text[literal.start(1) : literal.end(1)]
        if name in found and literal[0][0] == "`":
            edits.append((*literal.span(1), found[name]))
        elif _DATA_FILE_NAME.fullmatch(name):
            edits += _aliased(text, *literal.span(1))
    for start, end in calls(masked, _DUMP_TASKS):
        if keeps_memory_dumps and re.match(r"\$dumpvars.*\[", masked[start:end], re.DOTALL):
            edits.append((start, end, f"if (1) begin {fenced(text[start:end] + ';')} end else {_NOTHING}"))
        else:
            edits.append((start, end, _NOTHING + _line_ends(masked[start:end])))
    if stop:
        edits += [(start, end, stop + _line_ends(masked[start:end])) for start, end in calls(masked, "stop")]
    pieces, position = [], 0
    for start, end, new in sorted(edits):
        if start >= position:
            pieces += [text[position:start], new]
            position = end
    return "".join([*pieces, text[position:], "\n"])


def _line_ends(text: str) -> str:
    return "".join(re.findall(r"\\?\n", text))


def _aliased(text: str, start: int, end: int) -> list[tuple[int, int, str]]:
    """vvp refuses names that are not ASCII, and would take absolute and Windows paths at face value."""
    name = re.sub(r"\\+", "/", text[start:end])
    if (name.isascii() and name == text[start:end] and name[0] != "/") or len(name.encode()) > 118:
        return []
    return [(start, end, f"iccoder-file-{name.encode().hex()}.dat")]
