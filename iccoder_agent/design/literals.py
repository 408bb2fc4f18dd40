"""Values from outside Verilog, such as a test's parameters, as Verilog literals."""

import re

from iccoder_agent.errors import UsageError
from iccoder_agent.workspace.project import Scalar

_BASED = re.compile(r"-?(?:\d[\d_]*)? ?'[sS]?[bodhBODH] ?[0-9a-fA-FxXzZ?_]+")
_DECIMAL = re.compile(r"-?\d[\d_]*(?:\.\d+)?(?:[eE][-+]?\d+)?")
_HEXADECIMAL = re.compile(r"0[xX]([0-9a-fA-F_]+)")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\t": "\\t"})


def literal(value: Scalar) -> str:
    """For a typed value, as TOML has: text is a string unless it is a based number, such as 8'hff."""
    if not isinstance(value, str):
        return str(int(value) if isinstance(value, bool) else value)
    if _BASED.fullmatch(value):
        return value.replace("_", "").replace(" ", "")
    return f'"{value.translate(_ESCAPES)}"'


def typed_literal(value: Scalar) -> str:
    """For what a person types, where 8 is a number and quotes make a string."""
    if not isinstance(value, str):
        return literal(value)
    if _DECIMAL.fullmatch(value):
        return value.replace("_", "")
    if digits := _HEXADECIMAL.fullmatch(value):
        return literal(f"'h{digits[1]}")
    if len(value) > 1 and value[0] == value[-1] == '"':
        return f'"{value[1:-1].translate(_ESCAPES)}"'
    return literal(value)


def require_name(name: str, kind: str) -> str:
    """A name goes onto a simulator's command line, where anything else would be dropped or misread."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]*", name):
        hint = "; only the top module's own can be set" if "." in name and kind == "parameter" else ""
        raise UsageError(f"{name!r} is not the name of a {kind}{hint}. Write it like WIDTH=8.")
    return name
