"""A GTKWave save file. Runs in the worker."""

import math
import os
import re
from collections.abc import Sequence

from iccoder_agent.wave.dump import open_dump
from iccoder_agent.wave.model import Variable
from iccoder_agent.wave.names import plain_name
from iccoder_agent.wave.tidy import tidy
from iccoder_agent.wave.times import UNITS, to_ticks
from iccoder_agent.workspace.paths import Workspace

_FORMATS = {"bit": "@28", "bits": "@22", "real": "@40020", "string": "@20", "event": "@28"}
_LAST_INDEX = re.compile(r"\[-?\d+(?::-?\d+)?\]$")


def save_file(workspace: Workspace, path: str, names: Sequence[str], start: int, end: int, marker: str) -> str:
    """`marker` is a time as typed, or empty for none."""
    dump = open_dump(workspace, path)
    # GTKWave counts whole units, so a tick of 10 ps is 10 to it.
    scale = int(next((dump.tick / unit for unit in UNITS.values() if dump.tick and dump.tick >= unit), 1))
    zoom = -math.log2(max(1, (end - start) * scale / 4))  # A frame of 200 pixels holds 2 ** -zoom units.
    lines = [
        "[*] Written by iccoder-agent",
        f'[dumpfile] "{workspace.root / dump.path}"',
        f"[timestart] {start * scale}",
        "[size] 1400 700",
        f"*{zoom:f} {to_ticks(marker, dump.tick) * scale if marker else -1}" + " -1" * 26,
        "[signals_width] 280",
    ]
    declared = _declared_names(workspace, dump.path)
    for variable in (dump.variables[name] for name in names):
        kind = "bit" if variable.kind == "bits" and variable.width == 1 else variable.kind
        lines += [_FORMATS[kind], *(declared.get(variable.name) or [_usual_name(variable)])]
    return "\n".join(lines) + "\n"


def _declared_names(workspace: Workspace, path: str) -> dict[str, list[str]]:
    """GTKWave finds a signal only under its declared bit range. A vector dumped in parts has several."""
    with workspace.open(path) as file:
        source = tidy(os.fdopen(os.dup(file.fileno()), "rb"), path, workspace.limits)
    source.file.close()
    found: dict[str, list[str]] = {}
    for declaration in source.header.declarations() if source.header else ():
        full = ".".join((*declaration.scope, declaration.reference.replace(" ", "")))
        for name in {plain_name(full), plain_name(_LAST_INDEX.sub("", full))}:
            if full not in found.setdefault(name, []):
                found[name].append(full)
    return found


def _usual_name(variable: Variable) -> str:
    return variable.name + f"[{variable.width - 1}:0]" * (variable.width > 1)
