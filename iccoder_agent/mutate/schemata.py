"""Many mutants in one design, each behind a switch that is set when the run starts (mutant schemata).

A switch stands at a region of the text: a right-hand side, a condition, a case label or a statement. Its selector is 0
for the original, or the number of one alternative. Only whole regions are switched, and each value is cast to its
target's width, so that every alternative is sized and signed as it would be alone. The original text is never moved:
a switch only adds text before and after it, so switches nest, and mutants at different regions can be on together.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from iccoder_agent.design.expressions import Const, Ref, Span, is_op
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.scan import inserted, mask, on_one_line
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import Mutant, Splice

PACKAGE = "iccoder_mutants"
_ASSIGNED = re.compile(r"(?:(?<![-+*/%&|^<>=!])<?=)\s*(?:#\s*[\w.`]+\s*)?$")
_SELECTOR = re.compile(rf"{PACKAGE}::s(\d+)")
_MARK = re.compile(r"/\*mutant (\d+)\*/")


class Region(NamedTuple):
    file: str
    start: int
    end: int
    kind: Literal["statement", "insertion", "value", "condition", "label"]
    width: str = ""  # Of a value's target.


class Switch(NamedTuple):
    region: Region
    text: str  # In its place.
    role: Literal["instead", "before", "guard"] = "instead"


class Regions:
    def __init__(self, model: Model, sources: Sources) -> None:
        self._texts = {path: source.text for path, source in sources.files.items()}
        self._masked = {path: mask(text) for path, text in self._texts.items()}
        copies: dict[tuple[Span, str], list[Site]] = defaultdict(list)
        for site in model.sites:
            if not site.process.in_bench and site.process.kind != "initial" and site.span.file:
                copies[site.insert_at or site.span, site.kind].append(site)
        self._by_file: dict[str, list[Region]] = defaultdict(list)
        for region in {region for sites in copies.values() for region in self._of_site(sites)}:
            self._by_file[region.file].append(region)
        self._around: dict[tuple[str, int, int], Region | None] = {}

    def switches(self, mutant: Mutant) -> tuple[Switch, ...] | None:
        """None if some part of it cannot be switched, as a declaration cannot."""
        groups: dict[Region, list[Splice]] = defaultdict(list)
        for splice in mutant.splices:
            if splice.start == splice.end and mutant.operator.startswith("missing statement"):
                groups[Region(mutant.file, splice.start, splice.end, "insertion")].append(splice)
            elif region := self._smallest(mutant.file, splice.start, splice.end):
                groups[region].append(splice)
            else:
                return None
        return tuple(self._switch(region, splices) for region, splices in groups.items())

    def _smallest(self, file: str, start: int, end: int) -> Region | None:
        if (file, start, end) not in self._around:
            holding = (it for it in self._by_file[file] if it.start <= start and end <= it.end)
            self._around[file, start, end] = min(holding, key=lambda it: (it.end - it.start, it), default=None)
        return self._around[file, start, end]

    def _switch(self, region: Region, splices: list[Splice]) -> Switch:
        old = new = self._texts[region.file][region.start : region.end]
        for start, end, text in sorted(splices, reverse=True):
            new = new[: start - region.start] + text + new[end - region.start :]
        if region.kind == "insertion":
            return Switch(region, on_one_line(new), "before")
        if region.kind == "statement" and new.startswith("begin ") and new.endswith(f" {old} end"):
            return Switch(region, on_one_line(new[len("begin ") : -len(f" {old} end")]), "before")
        if region.kind == "statement" and new.startswith("if (") and new.endswith(f") {old}"):
            return Switch(region, on_one_line(new[len("if (") : -len(f") {old}")]), "guard")
        return Switch(region, on_one_line(new))

    def _of_site(self, copies: list[Site]) -> Iterator[Region]:
        site = copies[0]
        span, masked, value = site.insert_at or site.span, self._masked[site.span.file], site.value
        is_procedural = site.process.kind != "continuous"
        if site.kind == "gap" or (site.kind == "assign" and is_procedural and masked[span.end - 1] == ";"):
            if not span.in_macro and not re.search(r"\bbegin\s*:", masked[span.start : span.end]):
                yield Region(span.file, span.start, span.end, "statement")
        elif site.kind == "assign" and is_procedural:
            return  # A loop's own counter, which must stay constant for the loop to be unrolled.
        if value and is_op(value, "case", "casez", "casex"):
            labels = value.operands if is_op(value, "case") else value.operands[:1]
            spans = (it.span for it in labels if it.span and not (isinstance(it, Const) and it.unknown))
            yield from (Region(it.file, it.start, it.end, "label") for it in spans)
        elif value and (at := value.span) and at.file == span.file and "'{" not in masked[at.start : at.end]:
            before, after = masked[max(0, at.start - 40) : at.start], masked[at.end : at.end + 40].lstrip()
            if site.kind == "test" and re.search(r"\bif\s*\(\s*$", before) and after.startswith(")"):
                yield Region(at.file, at.start, at.end, "condition")
            is_input = site.kind == "port" and site.target and not site.target.span and not before.endswith(".")
            is_whole = is_input and masked[at.start] != "." if site.kind == "port" else _ASSIGNED.search(before)
            is_passed = site.kind == "argument" and at == span and not at.in_macro
            if (is_passed or (site.kind in ("assign", "port") and is_whole)) and (width := self._width(copies)):
                yield Region(at.file, at.start, at.end, "value", width)

    def _width(self, copies: list[Site]) -> str:
        target = copies[0].target
        if target is None or (isinstance(target, Ref) and target.signal.dimensions):
            return ""
        if len({site.target.width for site in copies if site.target}) == 1:
            return str(target.width)
        if copies[0].kind != "assign":
            return ""
        name = self._texts[target.span.file][target.span.start : target.span.end] if target.span else ""
        return f"($bits({on_one_line(name) or copies[0].writes[0].leaf}))"


@dataclass(frozen=True)
class Schemata:
    texts: dict[str, str]  # The files that have switches.
    selectors: int
    settings: dict[int, list[tuple[int, int]]]  # A mutant's number → each selector that it sets, and to what.

    def mutant_on(self, file: str, line: int) -> int | None:
        """Each alternative has a line of its own, so that a compiler's error says which is to blame."""
        found = _MARK.match(self._line(file, line))
        return int(found[1]) if found else None

    def switched_at(self, file: str, line: int) -> list[int]:
        """The mutants of the regions that begin on that line."""
        selectors = set(map(int, _SELECTOR.findall(self._line(file, line))))
        return [number for number, pairs in self.settings.items() if any(pair[0] in selectors for pair in pairs)]

    def _line(self, file: str, line: int) -> str:
        return "".join(self.texts.get(file, "").split("\n", line)[line - 1 : line]) if line else ""


def build_schemata(sources: Sources, mutants: Mapping[int, Sequence[Switch]]) -> Schemata:
    alternatives: dict[Region, list[tuple[int, Switch]]] = defaultdict(list)
    for number, switches in mutants.items():
        for switch in switches:
            alternatives[switch.region].append((number, switch))
    settings: dict[int, list[tuple[int, int]]] = defaultdict(list)
    additions: dict[str, list[tuple[int, tuple[int, int], str]]] = defaultdict(list)
    for selector, (region, choices) in enumerate(alternatives.items()):
        for choice, (number, _) in enumerate(choices, 1):
            settings[number].append((selector, choice))
        before, after = _wrapping(region, f"{PACKAGE}::s{selector}", choices)
        size = region.end - region.start
        # At one place: the inner region ends first, then comes an insertion, then the outer region begins first.
        additions[region.file] += [
            (region.start, (2, -size) if size else (1, 0), before),
            (region.end, (0, size), after),
        ]
    texts = {path: inserted(sources.files[path].text, added) for path, added in additions.items()}
    return Schemata(texts, len(alternatives), settings)


def _wrapping(region: Region, selector: str, choices: list[tuple[int, Switch]]) -> tuple[str, str]:
    def lines(form: str, role: str = "instead") -> str:
        chosen = ((choice, number, it.text) for choice, (number, it) in enumerate(choices, 1) if it.role == role)
        return "".join(
            f"\n/*mutant {number}*/ {form.format(selector, choice, text)}" for choice, number, text in chosen
        )

    if region.kind in ("statement", "insertion"):
        added = lines("if ({} == {}) begin {} end", "before")
        added = f" if ({selector} != 0) begin {added}\nend " if added else ""
        if region.kind == "insertion":
            return added, ""
        replaced = lines("if ({} == {}) begin {} end else") + lines("if ({} == {} && !({})) begin end else", "guard")
        return f" begin {added}{replaced}\nbegin ", " end end "
    opening = {"value": f"{region.width}'(", "condition": "|(", "label": "("}[region.kind]
    others = lines("{} == {} ? " + opening.replace("{", "{{").replace("}", "}}") + "{}) :")
    return f" ({selector} == 0 ? {opening}", f") :{others}\n'0) "
