"""Whether a design is legal SystemVerilog, by slang. Runs in the worker."""

from dataclasses import dataclass
from importlib.util import find_spec

from iccoder_agent.design.sources import Sources

_MOST_ERRORS = 20


@dataclass(frozen=True)
class Legality:
    parses: bool
    errors: list[tuple[str, int, str]]  # File, line and message.


def legality(sources: Sources) -> Legality | None:
    """None on a platform without pyslang."""
    if not find_spec("pyslang"):
        return None
    from iccoder_agent.design.slang_parse import parse

    parsed = parse(sources)
    errors = [(span.file, span.line, message) for span, message in parsed.errors()]
    return Legality(not parsed.syntax_errors, list(dict.fromkeys(errors))[:_MOST_ERRORS])
