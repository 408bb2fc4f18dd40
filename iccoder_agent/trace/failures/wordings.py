"""What one `$display` can say, where it prints a word or a code that was chosen just before.

`$display("audit %s", ok ? "GREEN" : "RED")` is then read like an `if` with a message in each arm. So is one that prints
a variable that each arm of an `if` or a `case` has set, or the argument of a task that ends the run.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Const, Expr, Opaque, Ref, is_op
from iccoder_agent.design.model import Guards, Site
from iccoder_agent.trace.failures.printed_lines import SPECIFIER, literal_text

_DIGITS = {"h": ("x", 4), "x": ("x", 4), "b": ("b", 1), "d": ("d", 0)}  # Python's letter, and the bits of a digit.
_MOST_WORDINGS = 16


class _Choice(NamedTuple):
    guards: Guards  # Besides the message's own.
    value: Const


def format_of(site: Site) -> str:
    texts = map(literal_text, site.value.operands if site.value else ())
    return next((text for text in texts if text is not None), "")


def open_guards(guards: Guards) -> Guards | None:
    """Less those that a task's constant argument decides. None if one of them keeps the statement from running."""
    known = [constant_value(test.value) if test.value else None for test, _ in guards]
    if any(value is not None and bool(value) != taken for value, (_, taken) in zip(known, guards, strict=True)):
        return None
    return tuple(guard for value, guard in zip(known, guards, strict=True) if value is None)


def wordings(report: Site) -> list[Site]:
    if (guards := open_guards(report.guards)) is None:
        return []
    form, ends_the_run = format_of(report), _ends_the_run(report)
    found = [(form, guards, report.span)]
    for specifier, argument in reversed(list(_arguments(report, form))):
        kind = specifier["kind"].lower()
        is_a_code = kind in _DIGITS and ends_the_run and not (isinstance(argument, Const) and not report.calls)
        choices = _choices(argument, report) if kind == "s" or is_a_code else []
        if 0 < len(choices) * len(found) <= _MOST_WORDINGS:
            found = [
                (
                    text[: specifier.start()] + _printed(it.value, specifier, argument.width) + text[specifier.end() :],
                    own + it.guards,
                    it.value.span or span,
                )
                for text, own, span in found
                for it in choices
            ]
    if found[0][0] == form or not report.value:
        return [replace(report, guards=found[0][1])]
    value, others = report.value, tuple(it for it in report.value.operands if literal_text(it) is None)
    return [
        replace(report, guards=own, span=span, value=replace(value, operands=(Const(0, name=f'"{text}"'), *others)))
        for text, own, span in found
    ]


def _ends_the_run(report: Site) -> bool:
    sites = report.process.sites
    return any(at and sites[at - 1] is report and guards == report.guards for at, guards in report.process.ends)


def _arguments(report: Site, form: str) -> Iterator[tuple[re.Match[str], Expr]]:
    operands = report.value.operands if report.value else ()
    first = next((at + 1 for at, it in enumerate(operands) if literal_text(it) is not None), len(operands))
    taking = (it for it in SPECIFIER.finditer(form) if it["kind"] not in "%mMlL")
    return zip(taking, operands[first:], strict=False)


def _choices(node: Expr, report: Site) -> list[_Choice]:
    """Empty unless all its values are known."""
    if isinstance(node, Const):
        return [] if node.unknown else [_Choice((), node)]
    if is_op(node, "?:"):
        condition, *arms = node.operands
        test = Site("test", condition.span or report.span, report.process, report.scope, (), condition)
        first, second = (_choices(arm, report) for arm in arms)
        both = [_Choice(((test, arm is first), *it.guards), it.value) for arm in (first, second) for it in arm]
        return both if first and second else []
    return _assigned(node, report) if isinstance(node, Ref | Opaque) else []


def _assigned(variable: Expr, report: Site) -> list[_Choice]:
    """The constants that it was given since the last wait."""
    before = report.process.sites[: report.process.sites.index(report)]
    writes = [it for it in before if it.epoch == report.epoch and it.target and _is_same(it.target, variable)]
    choices: list[_Choice] = []
    for write in writes:
        guards = tuple(it for it in write.guards if it not in report.guards)
        values = _choices(write.value, write) if write.value and not isinstance(write.value, Ref | Opaque) else []
        if not values:
            return []
        choices = [_unless_overridden(it, guards) for it in choices] if guards else []
        choices += [_Choice(guards + it.guards, it.value) for it in values]
    return choices if len(choices) > 1 else []


def _unless_overridden(earlier: _Choice, later: Guards) -> _Choice:
    """A default only stands if the later write is not made."""
    if any((test, not taken) in earlier.guards for test, taken in later):
        return earlier
    test, taken = later[-1]
    return earlier._replace(guards=(*earlier.guards, (test, not taken)))


def _is_same(target: Expr, variable: Expr) -> bool:
    if isinstance(target, Ref) and isinstance(variable, Ref):
        return target.signal is variable.signal
    return isinstance(target, Opaque) and isinstance(variable, Opaque) and target.what == variable.what


def _printed(value: Const, specifier: re.Match[str], width: int) -> str:
    """As a format. The spaces stand for any padding."""
    if specifier["kind"].lower() == "s":
        text = value.bits.to_bytes((value.width + 7) // 8, "big").lstrip(b"\0").decode("utf-8", "replace")
        return " " + re.sub(r"[%\\\n]", "%s", text) + " "
    letter, bits = _DIGITS[specifier["kind"].lower()]
    if specifier["field"] not in ("", "0") and bits:
        return specifier[0]
    return f" {value.bits:0{-(-width // bits) if bits and not specifier['field'] else 1}{letter}} "
