"""The top module for a cocotb module that nothing describes, by the names that it looks up in `dut`."""

import posixpath
import re
from collections.abc import Iterable

from iccoder_agent.design import connections
from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import mask
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.protection import PROJECT_FILE

_ADVICE = f"name it with --top, or as `top` in a [[test]] of {PROJECT_FILE}"
_MOST_NAMED = 6


def guess_top(path: str, names: set[str], sources: Iterable[SourceFile], favourite: str = "") -> str:
    """`favourite` wins a tie, and after it the module that the file at `path` is named for."""
    subject = re.sub(r"^(?:tests?|tb)_|_(?:tests?|tb)$", "", posixpath.basename(path).removesuffix(".py"))
    fits: dict[str, tuple[int, bool, bool, int]] = {}
    for source in sources:
        for unit in (unit for unit in source.facts.units if unit.is_module):
            text = mask(source.text[unit.start : unit.end])
            own = names.intersection(re.findall(r"(?<![\w$.])[A-Za-z_][\w$]*", text))
            if 2 * len(own) > len(names) or not names:
                ports = len(own & connections.ports(text).keys())
                fit = len(own), unit.name == favourite, unit.name == subject, ports
                fits[unit.name] = max(fit, fits.get(unit.name, fit))
    best = sorted(name for name, fit in fits.items() if fit == max(fits.values()))
    if not best:
        wanted = f"has the names that it uses ({_some(sorted(names))})" if names else "was found"
        raise IccoderError(f"Nothing says which module {path} drives, and no Verilog module {wanted}; {_ADVICE}.")
    if len(best) > 1:
        raise IccoderError(f"Nothing says which module {path} drives, and {_some(best)} fit equally well; {_ADVICE}.")
    return best[0]


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
