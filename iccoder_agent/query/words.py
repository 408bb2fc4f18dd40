"""Which words of memories a question names, where its dump lacks them. Runs in the worker."""

import re

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.scan import is_plain_path
from iccoder_agent.errors import IccoderError
from iccoder_agent.query.naming import Naming
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.origins import changed_since
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.wave.names import NAME, name_prefixes
from iccoder_agent.workspace.paths import Workspace

_MOST_WORDS = 256


def missing_words(workspace: Workspace, path: str, text: str) -> tuple[TestCase, list[str]] | None:
    """With the test that made the dump. `mem[*]` stands for every word."""
    dump = open_dump(workspace, path)
    endings = [f".{name}" for name in dump.variables]
    wanted: list[tuple[str, str]] = []
    for match in re.finditer(rf"({NAME})(\[\*\])?", text):
        prefixes = name_prefixes(match[1])
        if (prefixes[1:] or match[2]) and not any(
            it.endswith(tuple(f".{name}" for name in prefixes)) for it in endings
        ):
            wanted.append((prefixes[-1], "*" if match[2] else prefixes[-2][len(prefixes[-1]) + 1 : -1]))
    naming = Naming(workspace, dump)
    if not wanted or not naming.case or not naming.model:
        return None
    memories = [it for it in naming.model.signals if it.dimensions and is_plain_path(it.name)]
    words = [
        word
        for name, index in wanted
        for memory in memories
        if f".{memory.name}".endswith(f".{name}")
        and not any(it.startswith(f"{memory.name}[") for it in dump.variables if index == "*")
        for word in _words_of(memory, index)
    ]
    if words and (newer := changed_since(workspace, naming.case.sources, dump.path)):
        raise IccoderError(
            f"{newer[0]} changed after the dump was made, so {words[0]} cannot be added; simulate again."
        )
    if words and naming.case.simulator != "icarus":
        raise IccoderError(
            f"{words[0]} is not in the dump: Verilator dumps only small arrays. Copy the word to a wire."
        )
    return (naming.case, list(dict.fromkeys(words))) if words else None


def _words_of(memory: Signal, index: str) -> list[str]:
    addresses = sorted(memory.dimensions[0]) if index == "*" and len(memory.dimensions[0]) <= _MOST_WORDS else None
    bounds = sorted((memory.dimensions[0][0], memory.dimensions[0][-1]))
    if memory.dimensions[1:]:
        raise IccoderError(f"{memory.name} has several dimensions, which Icarus cannot dump; copy the word to a wire.")
    if not addresses and (index == "*" or int(index) not in memory.dimensions[0]):
        raise IccoderError(f"{memory.name} has the words {bounds[0]} to {bounds[1]}; name some, at most {_MOST_WORDS}.")
    return [f"{memory.name}[{address}]" for address in addresses or [int(index)]]
