"""Finds the `$display` or `$error` that printed a log line, and which value each of its arguments had."""

import re
from dataclasses import dataclass, field

from iccoder_agent.design.expressions import Const, Expr
from iccoder_agent.design.model import Model, Site
from iccoder_agent.trace.log_clues import Clue

_SPECIFIER = re.compile(r"%-?\d*(?:\.\d+)?([a-zA-Z%])")
_CAPTURES = {
    "d": r"(-?\d+|[xz])", "h": "([0-9a-fxz]+)", "x": "([0-9a-fxz]+)", "b": "([01xz]+)", "o": "([0-7xz]+)",
    "t": r"(\d+(?:\.\d+)?(?:\s*[munpf]?s)??)", "f": r"(-?[\d.]+)", "g": r"([-+\d.e]+)", "e": r"([-+\d.e]+)",
}  # fmt: skip
BASES = {"d": 10, "h": 16, "x": 16, "b": 2, "o": 8}


@dataclass(frozen=True)
class Printed:
    argument: Expr
    specifier: str
    text: str


@dataclass
class Template:
    site: Site
    parts: list[str] = field(default_factory=list)
    captured: list[tuple[Expr, str]] = field(default_factory=list)
    literal_length: int = 0

    def match(self, clue: Clue) -> list[Printed] | None:
        if clue.place and clue.place[1] != self.site.span.line:
            return None
        # Field widths pad with spaces, so spaces count for nothing.
        found = re.fullmatch(r"\s*" + r"\s*".join(self.parts) + r"\s*", clue.line, re.IGNORECASE)
        if not found or (self.literal_length < 2 and not clue.place):
            return None
        return [
            Printed(argument, kind, text) for (argument, kind), text in zip(self.captured, found.groups(), strict=True)
        ]

    def add_text(self, text: str) -> None:
        words = re.sub(r"\\033\[[0-9;]*m|\\[nt]", " ", text).replace('\\"', '"').split()
        self.parts += map(re.escape, words)
        self.literal_length += sum(map(len, words))

    def add_value(self, argument: Expr, kind: str) -> None:
        if kind == "s" and (text := _string(argument)) is not None:
            self.add_text(text)
        elif kind in _CAPTURES:
            self.parts.append(_CAPTURES[kind])
            self.captured.append((argument, kind))
        else:
            self.parts.append(".{0,200}?")


def templates(model: Model) -> list[Template]:
    return [_template(site) for site in model.sites if site.kind == "report" and site.value]


def _template(site: Site) -> Template:
    template = Template(site)
    arguments = list(site.value.operands if site.value else ())
    if (
        getattr(site.value, "what", "") in ("$fatal", "$fdisplay", "$fwrite")
        and arguments
        and _string(arguments[0]) is None
    ):
        del arguments[0]
    while arguments:
        argument = arguments.pop(0)
        if (text := _string(argument)) is None:
            template.add_value(argument, "d")
            continue
        for position, piece in enumerate(_SPECIFIER.split(text)):
            if position % 2 == 0 or piece == "%":
                template.add_text(piece)
            elif piece == "m" or not arguments:
                template.parts.append(r"\S*")
            else:
                template.add_value(arguments.pop(0), piece.lower())
    return template


def _string(argument: Expr) -> str | None:
    return argument.name[1:-1] if isinstance(argument, Const) and argument.name.startswith('"') else None
