"""Rewrites a variable that holds a Z, as a device's model has, which Verilator cannot keep. No line moves."""

import re

from iccoder_agent.design.scan import inserted, mask, on_one_line, substituted
from iccoder_agent.design.sources import Sources
from iccoder_agent.repair.closed_loop.call_graph import MODULE
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, TARGET

_FLOATING = re.compile(r"(?<=')(?:[bho]\s*[01z_]*z[01z_]*|z)\b", re.IGNORECASE)
_PROCEDURAL_ASSIGNMENT = re.compile(
    r"(?!.*\b(?:assign|wire|tri\w*|parameter|localparam)\b).*(?<![=!])=(?!=)", re.DOTALL
)
_DRIVER = re.compile(
    rf"\bassign\s*(?P<delay>#\s*(?:{BRACKETED}|[\w.`]++))?\s*(?P<net>[A-Za-z_]\w*)\s*=\s*(?P<variable>[A-Za-z_]\w*)\s*;"
)
_TWIN = "iccoder_high_"


def with_floating_twins(text: str) -> str:
    """A variable that drives a net gets 0 for each Z, and a twin that gets 1. The net floats where the two differ."""
    masked, additions, removed = mask(text), [], list[tuple[int, int]]()
    drivers = [(module, it) for module in MODULE.finditer(masked) for it in _DRIVER.finditer(masked, *module.span())]
    for unit, driver in drivers:
        name = driver["variable"]
        declaration = re.compile(rf"\b(?:reg|logic)\b[^;]*?\b{name}\b\s*(?:=(?P<value>[^,;]*))?[^;]*;")
        declared = declaration.search(masked, *unit.span())
        writing = re.compile(rf"(?<![\w$.])(?={name}\b){TARGET}\s*<?=(?!=)[^;]*;")
        writes = list(writing.finditer(masked, declared.end(), unit.end())) if declared else []
        is_in_braces = re.search(rf"\{{[^;]*\b{name}\b[^;]*\}}\s*<?=(?!=)", unit[0])
        if not declared or is_in_braces or not any(_FLOATING.search(it[0]) for it in writes):
            continue
        first = f" = {_as_twin(declared['value'], name)}" if declared["value"] else ""
        additions.append((declared.end(), (0, 0), f" reg [$bits({name})-1:0] {_TWIN}{name}{first};"))
        additions += ((it.start(), (1, 0), f"begin {_as_twin(it[0], name)} {_with_z('0', it[0])} end") for it in writes)
        additions.append((driver.start(), (1, 0), _driving(driver)))
        removed += (it.span() for it in (*writes, driver))
        if declared["value"]:
            additions.append((declared.start("value"), (1, 0), _with_z("0", declared["value"])))
            removed.append(declared.span("value"))
    return inserted(text, [(at, order, on_one_line(new)) for at, order, new in additions], removed)


def without_stored_z(sources: Sources) -> Sources:
    """For any other such variable. Verilator ORs a bus's drivers, so 0 serves unless the bus is pulled up."""

    def zero(found: re.Match[str]) -> str:
        statement = found.string[found.string.rfind(";", 0, found.start()) + 1 : found.start()]
        return re.sub("[zZ]", "0", found[0]) if _PROCEDURAL_ASSIGNMENT.match(statement) else found[0]

    texts = {path: source.text for path, source in sources.files.items()}
    return sources.with_texts({path: substituted(_FLOATING.finditer(mask(it)), zero, it) for path, it in texts.items()})


def _with_z(level: str, code: str) -> str:
    """A literal of Z alone fills its whole width."""

    def spelled(found: re.Match[str]) -> str:
        size, digits = found["size"], found["digits"]
        if re.fullmatch(r"[bho]?\s*z[z_]*", digits, re.IGNORECASE):
            return f"{{{size}{{1'b{level}}}}}" if size else f"'{level}"
        return f"{size}'{re.sub('[zZ]', level if digits[0] in 'bB' or level == '0' else 'f', digits)}"

    return re.sub(rf"(?P<size>\d*)\s*'(?P<digits>{_FLOATING.pattern})", spelled, code, flags=re.IGNORECASE)


def _as_twin(code: str, name: str) -> str:
    return re.sub(rf"(?<![\w$.']){name}\b", _TWIN + name, _with_z("1", code))


def _driving(driver: re.Match[str]) -> str:
    name, net = driver["variable"], driver["net"]
    both, width = f"iccoder_both_{net}", f"$bits({name})"
    low, high = f"{both}[{width}-1:0]", f"{both}[2*{width}-1:{width}]"
    return (
        f"wire [2*{width}-1:0] {both}; assign {driver['delay'] or ''} {both} = {{{_TWIN}{name}, {name}}};"
        f" bufif1 iccoder_pad_{net} [{width}-1:0] ({net}, {low}, {low} ~^ {high});"
    )
