"""Splits a function whose value has over 64 bits, which Verilator will not outline. No line moves.

The body leaves the value in a variable, and can be outlined. A short function of the old name calls it.
"""

import re
from collections.abc import Collection

from iccoder_agent.design.scan import FUNCTION, inserted, mask, on_one_line
from iccoder_agent.repair.closed_loop.call_graph import PORT, SUBROUTINE, variable_type

_RANGE_OR_DEFAULT = re.compile(r"\[[^]]*\]|=[^,;)]*")
_ARGUMENT = re.compile(r"(\w+)\s*[,;)]")
_RETURN = re.compile(r"\b(return)\b[^;]*;")


def with_values_set_aside(text: str, names: Collection[str]) -> str:
    masked, additions, removed = mask(text), [], []
    for found in (it for it in SUBROUTINE.finditer(masked) if it[2] in names):
        if not (typed := FUNCTION.match(masked, found.start())):
            continue
        name, ports = found[2], " ".join(PORT.findall(found[3]))
        body, value = f"iccoder_body_{name}", f"iccoder_value_{name}"
        arguments = _ARGUMENT.findall(_RANGE_OR_DEFAULT.sub("", masked[found.end(2) : found.start(3)] + ports))
        call = f"begin {name} = {body}({', '.join(arguments)}); {name} = {value}; end endfunction"
        caller = f"{variable_type(typed[1])} {value}; {masked[found.start() : found.start(3)]} {ports} {call} "
        additions += [(found.start(), (0, 0), on_one_line(caller)), (typed.start(2), (0, 0), f" bit {body}")]
        removed.append((typed.start(1), typed.end(2)))
        for own in re.compile(rf"(?<![\w$.]){name}\b").finditer(masked, *found.span(3)):
            additions.append((own.start(), (1, 0), "iccoder_value_"))
        for leaving in _RETURN.finditer(masked, *found.span(3)):
            additions += [(leaving.start(), (1, 0), f"begin {value} ="), (leaving.end(), (0, 0), " return 0; end ")]
            removed.append(leaving.span(1))
        if label := re.compile(r"\s*:\s*\w+").match(masked, found.end()):
            removed.append(label.span())
    return inserted(text, additions, removed)
