"""What else an expression might have said: the signals, constants and expressions around it."""

import functools
import itertools
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from iccoder_agent.design.constant_faults import only_value
from iccoder_agent.design.expressions import Const, Expr, Ref, Signal, Span, is_op, number
from iccoder_agent.design.model import Model, Scope, Site
from iccoder_agent.design.signal_roles import clocks
from iccoder_agent.design.sources import Sources
from iccoder_agent.design.states import unentered_states
from iccoder_agent.mutate.spelling import binding

_MOST_SIGNALS = 24
_MOST_CONDITIONS = 10
# A likeness of 1 needs the same name, the same width, and a use in the same process.
_SAME_WIDTH, _OTHER_WIDTH, _SAME_PROCESS = 0.8, 0.4, 0.2
_SIMILAR_NAME = 0.6  # A signal of another width is offered only above this.


@dataclass(frozen=True)
class Ingredient:
    """An expression from elsewhere in the module, which a mutant may reuse."""

    span: Span
    text: str
    binding: int


class Surroundings:
    """The names and expressions near each site, likeliest substitutes first."""

    def __init__(self, model: Model, sources: Sources) -> None:
        self.model, self.sources = model, sources
        self._nodes: dict[tuple[Scope, Span], Expr] = {}
        self._sites: dict[Scope, list[Site]] = defaultdict(list)
        self._alike: dict[tuple[Scope, str, int, bool], list[tuple[str, float]]] = {}
        self._named: dict[Span, Const] = {}
        self.clocks = clocks(model)
        self._conditions: dict[Site, list[Ingredient]] = {}
        self._neighbours: dict[Site, list[Site]] = {}
        for site in model.sites:
            if not site.process.in_bench:
                self._sites[site.scope].append(site)
                for node in (node for root in (site.value, site.target) if root for node in root.walk() if node.span):
                    self._nodes.setdefault((site.scope, node.span or site.span), node)
                    if isinstance(node, Const) and node.declared and node.name and not _is_local(node, site):
                        self._named.setdefault(node.declared, node)

    @functools.cached_property
    def never_given(self) -> dict[Signal, list[Const]]:
        """What the design is ready for and never does: a state that nothing enters, a flag that nothing sets."""
        found: dict[Signal, list[Const]] = defaultdict(list)
        for signal, state in unentered_states(self.model):
            found[signal].append(state)
        for flag in (it for it in self.model.signals if it.width == 1 and self.model.readers.get(it)):
            if (value := only_value(self.model, flag)) is not None:
                found[flag].append(number(1 - value, 1, signed=False))
        return dict(found)

    def is_count(self, signal: Signal) -> bool:
        """It comes of a sum or a difference, as a state or an opcode does not."""
        drivers = (site for alias in self.model.aliases[signal] for site in self.model.drivers.get(alias, ()))
        return any(is_op(node, "+", "-") for site in drivers if site.value for node in site.value.walk())

    def text(self, span: Span | None) -> str:
        return self.sources.files[span.file].text[span.start : span.end] if span else ""

    def node(self, scope: Scope, span: Span) -> Expr:
        """The copy of a borrowed expression that belongs to this instance."""
        return self._nodes[scope, span]

    def declared_range(self, signal: Signal) -> str:
        """As its declaration spells it, such as `[AW:0]`."""
        if declared := signal.declared:
            before = self.sources.files[declared.file].text[max(0, declared.start - 200) : declared.start]
            if found := re.search(r"(\[[^\[\]:;]+:\s*0\s*\])[\w\s,]*$", before):
                return found[1]
        return f"[{signal.word - 1}:0]"

    def borrow(self, node: Expr) -> Ingredient | None:
        if node.span is None or any(signal.temporary for signal in node.reads()):
            return None
        return Ingredient(node.span, " ".join(self.text(node.span).split()), binding(node))

    def signals_like(self, site: Site, name: str, width: int, *, also_near: bool = False) -> list[tuple[str, float]]:
        """Names in scope that have this width, each with how much it resembles `name`, from 0 to 1."""
        key = site.scope, name, width, also_near
        if key not in self._alike:
            self._alike[key] = found = []
            own = site.scope.signals.get(name) if also_near else None
            for other, signal in site.scope.signals.items():
                if other == name or signal in self.clocks or signal.temporary or not other.isidentifier():
                    continue
                if signal.dimensions and not (own and own.dimensions):  # A whole memory is no value.
                    continue
                if signal.width == width:
                    found.append((other, _SAME_WIDTH * likeness_of(name, other)))
                elif also_near and signal.word == signal.width and likeness_of(name, other) > _SIMILAR_NAME:
                    found.append((other, _OTHER_WIDTH * likeness_of(name, other)))
        nearby = {signal.leaf for signal in site.process.reads} if len(site.process.reads) < 60 else set()
        scored = ((other, likeness + (_SAME_PROCESS if other in nearby else 0)) for other, likeness in self._alike[key])
        return sorted(scored, key=lambda pair: -pair[1])[:_MOST_SIGNALS]

    def constants_like(self, site: Site, constant: Const) -> list[tuple[str, Const]]:
        """Its fellows: the other states, opcodes or macros declared near it."""
        fellows = {**{it.name: it for it in self._named.values() if _beside(it, constant)}, **site.scope.constants}
        found = [(name, it) for name, it in fellows.items() if it.bits != constant.bits and it.width == constant.width]
        return sorted(found, key=lambda pair: _lines_apart(pair[1], constant))[:_MOST_SIGNALS]

    def conditions(self, site: Site) -> list[Ingredient]:
        """One-bit expressions that the module uses elsewhere, nearest first."""
        if site in self._conditions:
            return self._conditions[site]
        found: dict[str, Ingredient] = {}
        for other in self.neighbours(site):
            for node in other.value.walk() if other.value else ():
                is_test = is_op(node, "==", "!=", "<", ">", "<=", ">=") or (
                    node.width == 1 and node.operands and not is_op(node, "!", "~")
                )
                if is_test and len(node.reads()) <= 2 and (borrowed := self.borrow(node)):
                    found.setdefault(borrowed.text, borrowed)
            if len(found) >= _MOST_CONDITIONS:
                break
        return self._conditions.setdefault(site, list(found.values()))

    def values_given(self, site: Site, target: str) -> Iterator[Ingredient]:
        """What the module assigns to the same target elsewhere."""
        seen: set[str] = set()
        signal = site.scope.signals.get(re.split(r"\W", target)[0])
        drivers = (other for other in self.model.drivers.get(signal, ()) if other.scope is site.scope) if signal else ()
        for other in sorted(drivers, key=lambda other: abs(other.span.line - site.span.line)):
            if other.kind == "assign" and other.target and other.value and self.text(other.target.span) == target:
                borrowed = self.borrow(other.value)
                if borrowed and borrowed.text not in seen and len(seen) < _MOST_CONDITIONS:
                    seen.add(borrowed.text)
                    yield borrowed

    def sibling_ports(self, site: Site) -> list[Site]:
        """Later connections of the same instance that have the same width and direction."""
        inner = port_of(site)
        return [
            other
            for other in self._sites[site.scope]
            if other.kind == "port" and other.number > site.number and (port := port_of(other)).width == inner.width
            if (port.direction, port.name.rpartition(".")[0]) == (inner.direction, inner.name.rpartition(".")[0])
            if port not in self.clocks and inner not in self.clocks
        ]

    def sibling_arguments(self, site: Site) -> list[Site]:
        """Later ones of the same call that have the same width."""
        later = (self.model.sites[number] for number in range(site.number + 1, len(self.model.sites)))
        own = itertools.takewhile(lambda it: it.kind == "argument" and it.span.start >= site.span.end, later)
        return [it for it in own if it.target and it.target.width == site.writes[0].width]

    def neighbours(self, site: Site) -> list[Site]:
        if site not in self._neighbours:
            sites = self._sites[site.scope]
            middle = bisect_left(sites, site.number, key=lambda other: other.number)
            near = sites[max(0, middle - 60) : middle + 60]
            self._neighbours[site] = sorted(near, key=lambda other: abs(other.span.line - site.span.line))
        return self._neighbours[site]


def port_of(site: Site) -> Signal:
    """The instance's own side of a port connection."""
    inner = site.target if isinstance(site.target, Ref) and site.target.span is None else site.value
    assert isinstance(inner, Ref)
    return inner.signal


def _is_local(constant: Const, site: Site) -> bool:
    """Unlike a macro or a package's constant, a parameter or a genvar cannot be named from another scope."""
    return constant.name in site.scope.constants


def likeness_of(name: str, other: str) -> float:
    ours, theirs = _letter_pairs(name), _letter_pairs(other)
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))


@functools.lru_cache(maxsize=8192)
def _letter_pairs(name: str) -> frozenset[tuple[str, str]]:
    return frozenset(itertools.pairwise(f" {name.lower()} "))


def _beside(one: Const, other: Const) -> bool:
    return _lines_apart(one, other) < 40


def _lines_apart(one: Const, other: Const) -> int:
    if one.declared and other.declared and one.declared.file == other.declared.file:
        return abs(one.declared.line - other.declared.line)
    return 1000
