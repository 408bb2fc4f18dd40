"""What a design can do to files, read from its text. A Verilator program, unlike one of Icarus, does not list it."""

import re

from iccoder_agent.design.scan import mask
from iccoder_agent.sim.mirror import FileUse

_CALL = re.compile(r'\$(readmem[hb]|writemem[hb]|fopen)\s*\(\s*(?:"( *)"\s*(?=[,)])(?:,\s*"( +)")?)?')
# Each of these can open any file, or make a call that this reading would miss.
_ANYTHING = re.compile(r'\$(?:system|c\d*)\b|\bimport\s+"|`systemc_|\$\w*``')


def file_use(texts: list[str]) -> FileUse:
    """`texts` is the staged copies."""
    use, strings = FileUse(), set[str]()
    for text in texts:
        masked = mask(text)
        strings |= {text[found.start(1) : found.end(1)] for found in re.finditer(r'"( +)"', masked)}
        if anything := _ANYTHING.search(masked):
            use |= FileUse(computed=(anything[0],), may_open=True, may_write=True)
        for call in _CALL.finditer(masked):
            name, mode = (text[call.start(group) : call.end(group)] for group in (2, 3))
            loads, opens = call[1].startswith("readmem"), call[1] == "fopen"
            if not name:
                use |= FileUse(computed=(f"${call[1]}",), may_load=loads, may_open=opens, may_write=not loads)
            elif loads:
                use |= FileUse(loaded=(name,))
            else:
                use |= FileUse(opened=(name,)) if mode in ("r", "rb") else FileUse(written=(name,))
    names = sorted(found for found in strings if "." in found or "/" in found) if use.computed else []
    return use | FileUse(strings=tuple(names))
