"""Mutants of one statement.

Each is made twice: as splices of the text, for a simulator or a diff, and as new expressions for the model's sites, so
that the replay can run it without parsing again. One piece of text may be many sites, in instances and inlined calls.
Those are its copies, and the mutant changes them all. A node is addressed by its path of operand indices, which is the
same in every copy.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from iccoder_agent.design.expressions import Const, Expr, Ref, Select, Span, is_op, number, with_operands
from iccoder_agent.design.model import Site
from iccoder_agent.design.signal_roles import reset_branches
from iccoder_agent.mutate import builders as make
from iccoder_agent.mutate.builders import Build
from iccoder_agent.mutate.local_operators import local_mutations
from iccoder_agent.mutate.mutant import Mutant, Splice, Variant, brief, line_at, replacement
from iccoder_agent.mutate.point import Mutation, MutationPoint
from iccoder_agent.mutate.scope_operators import scope_mutations
from iccoder_agent.mutate.spelling import UNARY, binding, bracketed_if, is_bracketed
from iccoder_agent.mutate.surroundings import Surroundings

Path = tuple[int, ...]
_MOST_NODES = 80
_FORGOTTEN_RESET = 0.2  # Added to the prior of a constant put into a reset branch: the commonest missing statement.
_UNCONDITIONAL = 0.12  # Taken from that of a statement under no condition, whose lack would soon have been noticed.
_LOGIC_IN_A_PORT = 0.7  # Logic is seldom written into a port connection.


class StatementMutator:
    def __init__(self, around: Surroundings) -> None:
        self._around = around
        self._copies: dict[tuple[Span | None, str], list[Site]] = defaultdict(list)
        for site in around.model.sites:
            if is_mutable(site):
                self._copies[site.insert_at or site.span, site.kind].append(site)
                if site.value and is_op(site.value, "case", "casez", "casex"):
                    self._copies[site.value.operands[0].span, "subject"].append(site)

    def copies(self, site: Site) -> list[Site]:
        return self._copies[site.insert_at or site.span, site.kind]

    def local(self, site: Site) -> Iterator[Mutant]:
        if site.kind == "assign" and site.process.kind != "continuous" and self._text(site.span).endswith(";"):
            yield self._removal(site)
        yield from self.mutated(site, local_mutations)

    def from_scope(self, site: Site) -> Iterator[Mutant]:
        yield from self.mutated(site, scope_mutations)
        if site.kind == "port":
            yield from self._crossed(site, self._around.sibling_ports(site))
        if site.kind == "argument":
            yield from self._crossed(site, self._around.sibling_arguments(site))
        if isinstance(site.target, Ref) and site.target.span and self._is_spelled_out(site.target):
            yield from self._other_targets(site, site.target)

    def insertions(self, gap: Site, wanted: set[str], like_named: int = 0) -> Iterator[Mutant]:
        """An assignment to one of the `wanted` names, at the start of a branch that has none.

        Its values are those that it gets elsewhere, 0 and 1, and the `like_named` signals most like it.
        """
        assigned = [site for site in gap.process.sites if site.kind == "assign" and site.target and site.target.span]
        here = {self._text(site.target.span) for site in assigned if site.target and site.guards == gap.guards}
        examples = {
            self._text(site.target.span): site for site in assigned if site.target and site.writes[0].leaf in wanted
        }
        in_reset = any(branch.holds(gap) for branch in reset_branches(gap.process))
        for name, example in examples.items():
            target = example.target and self._around.borrow(example.target)
            if name in here or not target:
                continue
            values: dict[str, tuple[float, Build]] = {}
            for other in self._around.values_given(gap, name):
                is_constant = not self._around.node(gap.scope, other.span).reads()
                values[other.text] = 0.62 if is_constant else 0.52, make.borrowed(self._around, other)
            for value in (0, 1):
                text = f"1'b{value}" if example.writes[0].width == 1 else str(value)
                values.setdefault(text, (0.58 - 0.08 * value, make.fixed(number(value))))
            for other_name, likeness in self._around.signals_like(gap, name, example.writes[0].width)[:like_named]:
                values.setdefault(other_name, (0.35 + 0.25 * likeness, make.named(other_name)))
            for text, (prior, build) in values.items():
                statement = f"{name} {'=' if example.blocking else '<='} {text};"
                if in_reset and prior > 0.55:
                    prior += _FORGOTTEN_RESET
                elif not gap.guards:
                    prior -= _UNCONDITIONAL
                yield self.insertion(gap, statement, prior, make.borrowed(self._around, target), build)

    def _text(self, span: Span | None) -> str:
        return self._around.text(span)

    def _source(self, site: Site) -> str:
        return self._around.sources.files[site.span.file].text

    def _is_spelled_out(self, node: Expr) -> bool:
        """Not so for the `.name` and `.*` forms of a port connection."""
        span = node.span
        return bool(
            span and not self._text(span._replace(start=span.start - 1)).startswith(".") and self._text(span) != ".*"
        )

    def mutated(self, site: Site, operators: Callable[[MutationPoint], Iterator[Mutation]]) -> Iterator[Mutant]:
        from_scope = operators is not local_mutations
        for in_target, root in ((False, site.value), (True, site.target)):
            for path, node, parent in list(_nodes(root, (), None))[:_MOST_NODES] if root else ():
                span = node.span
                if (
                    not span
                    or span.file != site.span.file
                    or (in_target and not _is_mutable_in_target(root, path, from_scope))
                ):
                    continue
                is_subject = root is not None and is_op(root, "case", "casez", "casex") and path[:1] == (0,)
                if not in_target and site.target and span == site.target.span:  # The `x` that `x += y` reads.
                    continue
                if (span.in_macro and parent and parent.span == span) or not self._is_spelled_out(node):
                    continue
                copies = self._copies[root.operands[0].span, "subject"] if root and is_subject else self.copies(site)
                point, old = MutationPoint(node, parent, site, self._around), self._text(span)
                for mutation in operators(point):
                    if in_target and not any(path) and mutation.operator != "bit range":
                        continue
                    new = _fitted(mutation, old, parent, path)
                    if new != old:
                        if site.kind == "port" and mutation.operator in ("missing term", "inversion"):
                            mutation = mutation._replace(prior=mutation.prior * _LOGIC_IN_A_PORT)
                        mutant = self._mutant(mutation, span, new, copies, in_target, path)
                        is_bare = isinstance(node, Const) and not node.name
                        yield self._in_context(mutant, parent.span if parent else site.span) if is_bare else mutant

    def _in_context(self, mutant: Mutant, context: Span | None) -> Mutant:
        """`1` for `0` says little; `vld[1]` for `vld[0]` says more."""
        (start, end, text), old = mutant.splices[0], self._text(context)
        if context is None or not context.start <= start <= end <= context.end:
            return mutant
        new = old[: start - context.start] + text + old[end - context.start :]
        return replace(mutant, summary=f"`{brief(new)}` for `{brief(old)}`")

    def _mutant(
        self, mutation: Mutation, span: Span, new: str, copies: list[Site], in_target: bool, path: Path
    ) -> Mutant:
        def variants() -> list[Variant]:
            def rebuilt(site: Site, root: Expr | None) -> Expr | None:
                return root and _replaced(root, path, lambda node, _: mutation.build(node, site.scope), site)

            return [
                (site, rebuilt(site, site.target), site.value)
                if in_target
                else (site, site.target, rebuilt(site, site.value))
                for site in copies
            ]

        source = self._around.sources.files[span.file].text
        return replacement(
            mutation.operator, mutation.prior, span.file, source, [Splice(span.start, span.end, new)], variants
        )

    def _removal(self, site: Site) -> Mutant:
        source, span = self._source(site), site.span
        splice = Splice(span.start, span.end, "" if stands_alone(source, span) else ";")
        mutant = replacement(
            "extra statement", 0.42, span.file, source, [splice], lambda: [(it, None, None) for it in self.copies(site)]
        )
        return replace(mutant, summary=f"removing `{brief(self._text(span))}`")

    def _other_targets(self, site: Site, target: Ref) -> Iterator[Mutant]:
        assert target.span
        own = {signal.leaf for signal in site.process.writes}
        # Verilator refuses a variable that is assigned with both `=` and `<=`.
        own -= {signal.leaf for it in site.process.sites if it.blocking != site.blocking for signal in it.writes}
        for name, likeness in self._around.signals_like(site, target.signal.leaf, target.width):
            other = site.scope.signals[name]
            if name in own or not (self._around.model.drivers.get(other) or other.direction == "input"):
                mutation = Mutation("target", 0.5 + 0.35 * likeness, name, UNARY, make.named(name))
                yield self._mutant(mutation, target.span, name, self.copies(site), True, ())

    def _crossed(self, site: Site, siblings: list[Site]) -> Iterator[Mutant]:
        def crossing(other: Site) -> Mutant:
            def variants() -> list[Variant]:
                pairs = [*zip(self.copies(site), self.copies(other), strict=True)]
                return [(one, one.target, two.value) for pair in pairs for one, two in (pair, pair[::-1])]

            first, second = site.span, other.span
            splices = [
                Splice(first.start, first.end, self._text(second)),
                Splice(second.start, second.end, self._text(first)),
            ]
            mutant = replacement(f"crossed {site.kind}s", 0.75, first.file, self._source(site), splices, variants)
            return replace(mutant, summary=f"swapping `{brief(self._text(first))}` and `{brief(self._text(second))}`")

        for other in filter(is_mutable, siblings[:8]):
            if all(self._is_spelled_out(Expr(span=it.span)) for it in (site, other)):
                yield crossing(other)

    def insertion(self, gap: Site, statement: str, prior: float, target: Build, value: Build) -> Mutant:
        assert gap.insert_at
        source, span = self._source(gap), gap.insert_at
        old = self._text(span)
        if opening := re.match(
            r"begin(?:\s*:\s*\w+)?(?:\s*(?:integer|reg|logic|int)\b[^;]*;)*([^\S\n]*(?://[^\n]*)?\n)?\s*?([^\S\n]*)(?=\S)",
            old,
        ):
            at = span.start + (opening.end(1) if opening[1] else opening.end())
            indent = opening[2] + ("    " if old[opening.end() :].startswith("end") else "")
            splice = Splice(at, at, f"{indent}{statement}\n" if opening[1] else f"{statement} ")
        else:
            splice = Splice(span.start, span.end, f"begin {statement} {old.removeprefix(';')} end")
        line = line_at(source, span.start)

        def variants() -> list[Variant]:
            return [(site, target(Expr(), site.scope), value(Expr(), site.scope)) for site in self.copies(gap)]

        return Mutant(
            "missing statement",
            prior,
            span.file,
            (splice,),
            line,
            f"adding `{brief(statement)}` to this branch",
            variants,
        )


def stands_alone(source: str, span: Span) -> bool:
    """Whether a statement is one of a sequence, rather than the whole of a branch."""
    return bool(re.search(r"(?:;|\bbegin|\bend)\s*(?://[^\n]*\s*)*$", source[max(0, span.start - 400) : span.start]))


def is_mutable(site: Site) -> bool:
    is_design = not site.process.in_bench and not site.guards_a_check and bool(site.span.file)
    is_an_input = site.kind == "argument" and site.value is not None and site.value.span == site.span
    return is_design and (is_an_input or site.kind in ("assign", "port", "test", "gap"))


def _nodes(node: Expr, path: Path, parent: Expr | None) -> Iterator[tuple[Path, Expr, Expr | None]]:
    yield path, node, parent
    is_range = isinstance(node, Select) and len(node.operands) == 3  # Its bounds change only as a pair.
    for index, operand in enumerate(node.operands[:1] if is_range else node.operands):
        yield from _nodes(operand, (*path, index), node)


def _is_mutable_in_target(target: Expr | None, path: Path, from_scope: bool) -> bool:
    """Only an index or a range: anything else must stay something that can be assigned."""
    return isinstance(target, Select) and (path[:1] == (1,) or (not path and not from_scope))


def _replaced(node: Expr, path: Path, build: Build, site: Site) -> Expr:
    if not path:
        return build(node, site.scope)
    operands = list(node.operands)
    operands[path[0]] = _replaced(operands[path[0]], path[1:], build, site)
    return with_operands(node, tuple(operands))


def _fitted(mutation: Mutation, old: str, parent: Expr | None, path: Path) -> str:
    if is_bracketed(old) and not (parent is None and old in mutation.text):
        return bracketed_if(mutation.text, mutation.binding, UNARY)
    is_enclosed = parent is None or isinstance(parent, Select) or binding(parent) > UNARY
    return (
        mutation.text
        if parent is None or is_enclosed
        else bracketed_if(
            mutation.text, mutation.binding, binding(parent) + (path[-1] > 0 or binding(parent) in (1, UNARY))
        )
    )
