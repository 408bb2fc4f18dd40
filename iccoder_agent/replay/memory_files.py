"""What `$readmemh` and `$readmemb` put into memories, which a dump seldom holds."""

import re

from iccoder_agent.design.model import MemoryLoad, Model
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.data_files import data_file
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.text import decode

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def load_memories(workspace: Workspace, sources: Sources, model: Model) -> list[str]:
    """Sets `model.contents`. Gives a note for each file that could not be used."""
    model.contents, notes = {}, []
    for load in model.loads:
        try:
            if not (path := data_file(workspace, sources, load.file) if load.file else None):
                raise ValueError
            words = _words(decode(workspace.read_bytes(path), path), load)
            model.contents.setdefault(load.memory.name, {}).update(words)
        except (IccoderError, ValueError):
            if load.memory.in_bench:  # Only the replay of a mutant misses it.
                continue
            notes.append(
                f"{load.span.file}:{load.span.line} fills {load.memory.leaf} from {load.file or 'a file'}, "
                "which could not be read, so its words are unknown."
            )
    return notes


def _words(text: str, load: MemoryLoad) -> dict[int, str]:
    """By position from the memory's low end, the bits of each word."""
    found, address, width = {}, load.first, load.memory.word
    step = 1 if load.last >= load.first else -1
    for token in _COMMENT.sub(" ", text).lower().replace("_", "").split():
        if token.startswith("@"):
            address = int(token[1:], 16)
            continue
        position = abs(address - load.lowest_word)
        if min(load.first, load.last) <= address <= max(load.first, load.last):
            found[position] = "".join(_bits(digit, load.digit_bits) for digit in token)[-width:].zfill(width)
        address += step
    return found


def _bits(digit: str, count: int) -> str:
    return "x" * count if digit in "xz?" else f"{int(digit, 1 << count):0{count}b}"
