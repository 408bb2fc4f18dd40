"""Finds the `$display` or `$error` that printed a log line, and which value each of its arguments had."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from iccoder_agent.design.expressions import Const, Expr
from iccoder_agent.design.model import Model, Site
from iccoder_agent.sim.log.failures import Failure

SPECIFIER = re.compile(r"%(?P<field>-?\d*(?:\.\d+)?)(?P<kind>[a-zA-Z%])")
_CAPTURES = {
    "d": r"(-?\d+|[xz])", "h": "([0-9a-fxz]+)", "x": "([0-9a-fxz]+)", "b": "([01xz]+)", "o": "([0-7xz]+)",
    "t": r"(\d+(?:\.\d+)?(?:\s*[munpf]?s)??)", "f": r"(-?[\d.]+)", "g": r"([-+\d.e]+)", "e": r"([-+\d.e]+)",
}  # fmt: skip
BASES = {"d": 10, "h": 16, "x": 16, "b": 2, "o": 8}
_ANYTHING = ".{0,200}?"
_MOST_WILDCARDS = 3  # More would make a failing match take too long.
_DISTINCTIVE_LENGTH = 8


@dataclass(frozen=True)
class Printed:
    """One argument of a `$display`, with the text that it came out as."""

    argument: Expr
    specifier: str
    text: str


@dataclass
class _Line:
    """A pattern for one line of output, built from the formats that print it."""

    site: Site
    parts: list[str] = field(default_factory=list)
    captured: list[tuple[Expr, str]] = field(default_factory=list)
    literal_length: int = 0

    def match(self, text: str, whole: bool = True) -> list[Printed] | None:
        # Field widths pad with spaces, so spaces count for nothing.
        pattern = re.compile(r"\s*".join(self.parts), re.IGNORECASE)
        text = " ".join(text.split())
        if self.parts.count(_ANYTHING) > _MOST_WILDCARDS or not (
            found := (pattern.fullmatch if whole else pattern.search)(text)
        ):
            return None
        return [Printed(*argument, value) for argument, value in zip(self.captured, found.groups(), strict=True)]


class Message:
    """The lines that neighbouring statements print together."""

    def __init__(self, sites: Sequence[Site]) -> None:
        self._lines = [_Line(sites[0])]
        for site in sites:
            task = getattr(site.value, "what", "")
            arguments = list(site.value.operands if site.value else ())
            if task in ("$fatal", "$fdisplay", "$fwrite") and arguments and literal_text(arguments[0]) is None:
                del arguments[0]
            self._lines[-1].site = site
            self._add(arguments, task[-1] if task[:-1] in ("$display", "$write") else "d")
            if "write" not in task:
                self._lines.append(_Line(site))

    def match(self, failure: Failure, whole: bool) -> tuple[Site, list[Printed]] | None:
        """Unless `whole`, other statements may have written to the same line."""
        for index, line in enumerate(self._lines):
            if failure.place:
                is_candidate = failure.place[1] == line.site.span.line
            else:
                is_candidate = line.literal_length >= (2 if whole else _DISTINCTIVE_LENGTH)
            if is_candidate and (values := line.match(failure.line, whole)) is not None:
                below = _run_on(self._lines[index + 1 :], failure.below)
                return line.site, [*values, *below, *_run_on(self._lines[:index][::-1], failure.above[::-1])]
        return None

    def _add(self, arguments: list[Expr], default: str) -> None:
        while arguments:
            argument = arguments.pop(0)
            if (text := literal_text(argument)) is None:
                self._add_value(argument, default)
                continue
            first, *pieces = SPECIFIER.split(text)
            self._add_text(first)
            for kind, words in zip(pieces[1::3], pieces[2::3], strict=True):
                if kind == "%":
                    self._add_text(kind)
                elif kind in "mMlL" or not arguments:
                    self._lines[-1].parts.append(r"\S*")
                else:
                    self._add_value(arguments.pop(0), kind.lower())
                self._add_text(words)

    def _add_text(self, text: str) -> None:
        for index, piece in enumerate(text.split("\\n")):
            if index:
                self._lines.append(_Line(self._lines[-1].site))
            words = re.sub(r"\\(?:033|x1[bB])\[[0-9;]*m|\\t", " ", piece).replace('\\"', '"').split()
            self._lines[-1].parts += map(re.escape, words)
            self._lines[-1].literal_length += sum(map(len, words))

    def _add_value(self, argument: Expr, kind: str) -> None:
        line = self._lines[-1]
        if kind == "s" and (text := literal_text(argument)) is not None:
            self._add_text(text)
        elif getattr(argument, "what", "") == "$sformatf":
            self._add(list(argument.operands), "d")
        elif kind in _CAPTURES:
            line.parts.append(_CAPTURES[kind])
            line.captured.append((argument, kind))
        elif line.parts[-1:] != [_ANYTHING]:
            line.parts.append(_ANYTHING)


def messages(model: Model) -> list[Message]:
    reports = (site for site in model.sites if site.kind == "report" and site.value)
    return [Message(list(sites)) for _, sites in groupby(reports, lambda it: (it.process, it.guards, it.epoch))]


def _run_on(lines: Sequence[_Line], texts: Sequence[str]) -> Iterator[Printed]:
    for line, text in zip((line for line in lines if line.parts), texts, strict=False):
        if (values := line.match(text)) is None:
            return
        yield from values


def literal_text(argument: Expr) -> str | None:
    return argument.name[1:-1] if isinstance(argument, Const) and argument.name.startswith('"') else None
