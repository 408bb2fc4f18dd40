"""Which `ifdef branches enclose a place in a file."""

import re
from collections.abc import Collection

_DIRECTIVE = re.compile(r"`(?:(ifdef|ifndef|elsif)\s+(\w+)|(else|endif)\b)")
_SIMULATORS_OWN = frozenset({"__ICARUS__", "VERILATOR", "verilator", "SYSTEMVERILOG", "COCOTB_SIM"})

Condition = tuple[str, bool]  # A macro, and whether it must be defined.


def conditions_at(masked: str, offset: int) -> list[Condition]:
    """Outermost first."""
    levels: list[list[Condition]] = []
    for match in _DIRECTIVE.finditer(masked, 0, offset):
        if match[1] in ("ifdef", "ifndef"):
            levels.append([(match[2], match[1] == "ifdef")])
        elif levels and match[3] == "endif":
            levels.pop()
        elif levels:
            macro, needed = levels[-1].pop()
            levels[-1] += [(macro, not needed), *([(match[2], True)] if match[2] else [])]
    return [condition for level in levels for condition in level]


def unmet(conditions: list[Condition], defined: Collection[str]) -> list[str]:
    """The macros that must be defined, and that nothing defines."""
    return [macro for macro, needed in conditions if needed and macro not in defined and macro not in _SIMULATORS_OWN]


def are_certain(conditions: list[Condition], defined: Collection[str]) -> bool:
    """Whether they only ask for the absence of macros that nothing defines."""
    return not any(needed or macro in defined or macro in _SIMULATORS_OWN for macro, needed in conditions)
