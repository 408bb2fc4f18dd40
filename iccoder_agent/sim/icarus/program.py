"""What a compiled program can do to files, read from the system calls that it lists."""

import os
import re
from pathlib import Path

from iccoder_agent.sim.mirror import FileUse

_CALL = re.compile(rb'(?:%vpi_call|%vpi_func|\.sfunc)\S* \d+ \d+ "(\$[^"]*)"(?=(.*))')
_FIRST_LITERAL = re.compile(rb'(?: \d+)?, "([^"]*)"(?:, "([^"]*)")?')
_PARAMETER = re.compile(rb'^(P_\w+) \.param/str "[^"\n]*"[ \d]+, ("[^"/\\][^"\\\n]*");$', re.MULTILINE)
_FILE_TASK = re.compile(
    rb"\$(?:fopen\w*|readmem\w*|writemem\w*|dumpfile|dumpports\w*|sdf_annotate|table_model|ivlh_file_open|input|log|key|"
    rb"save|restart|incsave|system)"
)
_STRING = re.compile(rb'"([^"\n]{1,1024})"')


def file_use(program: Path) -> FileUse:
    code = program.read_bytes()
    loaded, opened, written, computed = [], [], [], []
    abilities: set[str] = set()
    parameters: dict[bytes, bytes] | None = None
    for call in _CALL.finditer(code):
        if not _FILE_TASK.fullmatch(call[1]):
            continue
        if parameters is None:  # One that holds a plain relative name is as good as a literal.
            parameters = dict(_PARAMETER.findall(code))
        arguments = b", ".join(parameters.get(item, item) for item in call[2].rpartition(b" {")[0].split(b", "))
        # In a continuous assignment (.sfunc) the first string is a type signature, not an argument.
        literal = None if call[0].startswith(b".sfunc") else _FIRST_LITERAL.match(arguments)
        if not literal or call[1] in (b"$table_model", b"$ivlh_file_open", b"$readmempath", b"$system"):
            computed.append(call[1].decode())
            abilities |= _abilities(call[1], arguments)
        elif call[1].startswith(b"$readmem"):
            loaded.append(_unescaped(literal[1]))
        elif call[1].startswith((b"$fopenr", b"$sdf")) or literal[2] in (b"r", b"rb"):
            opened.append(_unescaped(literal[1]))
        else:
            written.append(_unescaped(literal[1]))
    strings = (
        {_unescaped(found) for found in _STRING.findall(code) if b"." in found or b"/" in found} if computed else ()
    )
    return FileUse(
        tuple(loaded), tuple(opened), tuple(written), tuple(computed), "load" in abilities, "open" in abilities,
        "write" in abilities, tuple(sorted(strings)),
    )  # fmt: skip


def _abilities(task: bytes, arguments: bytes) -> set[str]:
    if task.startswith(b"$readmem"):
        return {"load"}
    if task.startswith(b"$writemem") or (task == b"$fopen" and arguments.endswith((b', "w"', b', "wb"'))):
        return {"write"}
    return {"open"} if task == b"$fopen" and arguments.endswith((b', "r"', b', "rb"')) else {"open", "write"}


def _unescaped(literal: bytes) -> str:
    return os.fsdecode(re.sub(rb"\\([0-3][0-7]{2})", lambda match: bytes([int(match[1], 8)]), literal))
