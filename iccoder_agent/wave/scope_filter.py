"""Cuts one scope out of a VCD that Icarus wrote, since a run can have only one dump."""

import difflib
from typing import BinaryIO

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.vcd_header import Header, read_header


def find_scope(header: Header, typed: str) -> str:
    """A full path, or the end of one."""
    scopes = {
        ".".join(declaration.scope[:depth])
        for declaration in header.declarations()
        for depth in range(1, len(declaration.scope) + 1)
    }
    wanted = typed.replace("/", ".").strip(".")
    matches = [wanted] if wanted in scopes else sorted(scope for scope in scopes if scope.endswith("." + wanted))
    if len(matches) != 1:
        close = matches or difflib.get_close_matches(wanted, scopes, 5, 0)
        raise IccoderError(f"{typed!r} is not one scope of the design; use one of {', '.join(close[:5])}.")
    return matches[0]


def copy_scope(source: BinaryIO, target: BinaryIO, typed: str) -> None:
    header = read_header(source, "the dump")
    prefix = find_scope(header, typed) + "."
    codes: set[bytes] = set()
    path: list[str] = []
    for line in header.text.splitlines():
        words = line.split() or [""]
        if words[0] == "$scope":
            path.append(words[2])
        here = "".join(name + "." for name in path)
        inside = here.startswith(prefix)
        if words[0] == "$var" and inside:
            codes.add(words[3].encode())
        if inside or (words[0] != "$var" and prefix.startswith(here)):
            target.write(line.encode() + b"\n")
        if words[0] == "$upscope":
            path.pop()
    source.seek(header.body_offset)
    target.writelines(
        line
        for line in source
        if line[0] in b"#$" or (line[1:-1] if line[0] in b"01xz" else line[:-1].rpartition(b" ")[2]) in codes
    )
