"""Every mutant of a design that could matter, each with when it would first have made a difference."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import chain, islice, takewhile
from operator import or_
from typing import NamedTuple

from iccoder_agent.design.expressions import Const, Ref, Select, Signal, Span
from iccoder_agent.design.model import Model, Site
from iccoder_agent.design.scan import mask, procedures
from iccoder_agent.mutate.calls import other_calls
from iccoder_agent.mutate.context import Context
from iccoder_agent.mutate.enumeration import everywhere, mutants_beyond_local
from iccoder_agent.mutate.mutant import Mutant, changes_of
from iccoder_agent.mutate.naturalness import Naturalness
from iccoder_agent.mutate.parameters import revaluations
from iccoder_agent.mutate.priorities import reorderings
from iccoder_agent.mutate.signs import sign_changes
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.mutate.widening import can_widen, widened_onward
from iccoder_agent.repair.closed_loop.wiring import Wire, wires_into
from iccoder_agent.replay.infection import Infection, InfectionProbe

_MOST_COPIES = 3  # Of a statement in many instances, those that are probed.
_MOST_USES = 24  # Of a parameter, likewise.
_MORE_BITS = (0, 1, 2, 3, 7)
_UNREAD = 2  # On the prior by which a mutant is probed, if it reads what nothing else does.
_TABLE_ENTRIES = 40  # A signal that more branches than this give a literal each is looked up in a table.
_TABLE_ENTRY = 0.1  # On its odds. Each entry is seldom used, which would make all of them look promising.


class Probed(NamedTuple):
    mutant: Mutant
    infection: Infection | None  # None if it cannot be evaluated.
    stand_ins: list[Mutant]  # What to switch on for it. Mostly it is its own.
    copies: int = 1  # Statements that are compiled for it: in each instance and call, with the functions that it calls.
    odds: float = 1  # On its prior, by its context.
    naturalness: float = 1
    wires: frozenset[Wire] = frozenset()  # That it adds.


def probed_mutants(around: Surroundings, probe: InfectionProbe, deadline: float) -> Iterator[Probed]:
    """After the deadline, the remaining mutants are left out."""
    redeclarations = chain(revaluations(around), sign_changes(around))
    for mutant, at_uses, odds in takewhile(lambda _: time.monotonic() < deadline, redeclarations):
        variants = mutant.variants() if mutant.variants else []
        yield Probed(mutant, reduce(or_, (probe.of_variant(*it) for it in variants[:_MOST_USES])), at_uses, odds=odds)
    for mutant, stand_in in reorderings(around):
        if mutant.variants and (variants := mutant.variants()):
            yield Probed(mutant, reduce(or_, (probe.of_variant(*it) for it in variants[:_MOST_USES])), [stand_in])
    yield from (Probed(mutant, None, [mutant]) for mutant in other_calls(around) if not _in_subroutine(around, mutant))
    found = {it.mutant: it for it in _of_statements(around, probe, deadline)}
    yield from found.values()
    for whole, parts in everywhere(found, around):
        infections = [found[part].infection for part in parts]
        infection = reduce(or_, filter(None, infections)) if all(infections) else None
        wires = frozenset(wire for part in parts for wire in found[part].wires)
        yield found[parts[0]]._replace(mutant=whole, infection=infection, stand_ins=[whole], wires=wires)


def nested_calls(around: Surroundings) -> list[Mutant]:
    """Other calls within a function. Verilator inlines every alternative, so switches would multiply at each level."""
    return [mutant for mutant in other_calls(around) if _in_subroutine(around, mutant)]


def _in_subroutine(around: Surroundings, mutant: Mutant) -> bool:
    return any(mutant.splices[0].start in it for it in _subroutines(around.sources.files[mutant.file].text))


@lru_cache(maxsize=64)
def _subroutines(text: str) -> list[range]:
    return list(procedures(mask(text), "task", "function"))


def probed_widenings(around: Surroundings, probe: InfectionProbe) -> Iterator[tuple[list[list[Mutant]], Infection]]:
    """Only of signals that really lost a bit in this run, which cannot show how far a later value would have gone."""
    lost: dict[Signal, tuple[Infection, int]] = {}
    for site in filter(can_widen, filter(is_mutable, around.model.sites)):
        infection, width = probe.of_widening(site)
        if infection.local:
            before, widest = lost.get(site.writes[0], (Infection(), 0))
            lost[site.writes[0]] = before | infection, max(width, widest)
    for signal, (infection, width) in lost.items():
        steps = [widened_onward(around, signal, width + more) for more in _MORE_BITS]
        if all(steps) and not _goes_round(signal, around.model):
            yield steps, infection


def _goes_round(pointer: Signal, model: Model) -> bool:
    """It is meant to wrap, since it counts through an array whose every word it can already reach."""
    readers = model.readers.get(pointer, [])
    nodes = (node for site in readers for root in (site.target, site.value) if root for node in root.walk())
    indexed = (node.operands[0] for node in nodes if isinstance(node, Select) and pointer in node.operands[1].reads())
    arrays = [it.signal for it in indexed if isinstance(it, Ref) and it.signal.dimensions]
    counts = any(pointer in site.writes for site in readers)
    return counts and bool(arrays) and all(len(it.dimensions[0]) <= 1 << pointer.word for it in arrays)


def _of_statements(around: Surroundings, probe: InfectionProbe, deadline: float) -> Iterator[Probed]:
    """The few local mutants of every site come before the many others. Sites that seldom run lead; tables trail."""
    model, mutator, context, seen = around.model, StatementMutator(around), Context(around), set()
    natural, sites = Naturalness(around), _editable_sites(around, mutator)
    reached = {copy: probe.reached(copy) for site in sites for copy in mutator.copies(site)}
    runs = {site: reduce(or_, map(reached.__getitem__, mutator.copies(site))).bit_count() for site in sites}
    tabled = _in_tables(sites)
    inlined = Counter(call for site in model.sites if site.kind == "assign" for call in site.calls)
    subroutines = {path: _subroutines(source.text) for path, source in around.sources.files.items()}
    running = sorted(filter(runs.get, sites), key=runs.__getitem__)
    logic = [site for site in running if site not in tabled]
    # In a function, the caller's names are out of scope or out of bounds.
    free = [site for site in logic if not any(site.span.start in it for it in subroutines[site.span.file])]
    compiled = {site: len(mutator.copies(site)) + _calls_in(site, inlined) for site in running}
    for site, mutant in chain(
        ((it, local) for it in logic for local in mutator.local(it)),
        _likeliest_first(free, around, mutator, context, deadline),
        ((it, local) for it in running if it in tabled for local in mutator.local(it)),
    ):
        if time.monotonic() > deadline:
            return
        copies = mutator.copies(site)
        if (key := (mutant.file, mutant.splices)) in seen:
            continue
        seen.add(key)
        if not (in_model := mutant.in_model()):
            continue
        variants, guards = in_model
        changes = list(islice(changes_of(variants, guards), _MOST_COPIES))
        if not (odds := context.odds(copies, next(iter(changes), None)) * (_TABLE_ENTRY if site in tabled else 1)):
            continue
        infections = chain(
            (probe.of_variant(*it) for it in variants if reached.get(it[0], 1)),
            (probe.of_guard(*it) for it in guards if reached.get(it[0], 1)),
        )
        probed = Probed(mutant, _in_some_copies(infections) if changes else None, [mutant], compiled[site], odds)
        if probed.infection and probed.infection.local:
            added = (wires_into(it.site.process, it.reads.difference(it.site.reads), model) for it in changes)
            probed = probed._replace(naturalness=natural.odds(mutant, changes[0]), wires=frozenset(chain(*added)))
        yield probed


def _likeliest_first(
    sites: list[Site], around: Surroundings, mutator: StatementMutator, context: Context, deadline: float
) -> Iterator[tuple[Site, Mutant]]:
    """So that the deadline costs each site its least likely mutants, and not some sites all of theirs."""
    halfway = (time.monotonic() + deadline) / 2
    in_time = takewhile(lambda _: time.monotonic() < halfway, sites)
    made = [(site, mutant) for site in in_time for mutant in mutants_beyond_local(site, around, mutator)]
    yield from sorted(made, key=lambda pair: -pair[1].prior * (_UNREAD if context.names_the_unread(*pair) else 1))


def _calls_in(site: Site, inlined: Counter[Span]) -> int:
    span = site.value.span if site.value and site.value.span else site.span
    counts = (
        count for call, count in inlined.items() if call.file == span.file and span.start <= call.start < span.end
    )
    return sum(counts) if site.kind != "gap" else 0


def _editable_sites(around: Surroundings, mutator: StatementMutator) -> list[Site]:
    """One copy of each. The samples cannot show what an edit of a clock does, and a switch on one slows every trial."""
    return [
        site
        for site in filter(is_mutable, around.model.sites)
        if site.span.file not in around.sources.bench_files and site.process.kind != "initial"
        if mutator.copies(site)[0] is site
        if not (site.kind == "port" and isinstance(site.value, Ref) and site.value.signal in around.clocks)
    ]


def _in_some_copies(infections: Iterator[Infection]) -> Infection:
    """A fault of a much-used module may show in only one instance, so the search goes on while none is infected."""
    found = reduce(or_, [next(infections, Infection()), *islice(infections, _MOST_COPIES - 1)])
    return found if found.local else next((it for it in islice(infections, _MOST_USES) if it.local), found)


def _in_tables(sites: list[Site]) -> set[Site]:
    """Each entry's assignment, label and branch."""
    literals = [
        it for it in sites if it.kind == "assign" and it.guards and isinstance(it.value, Const) and not it.value.name
    ]
    counts = Counter(site.writes[0] for site in literals if site.writes[0].width > 1)
    entries = [site for site in literals if counts[site.writes[0]] > _TABLE_ENTRIES]
    labels = {site.guards[-1][0] for site in entries}
    gaps = (site for site in sites if site.kind == "gap" and site.guards and site.guards[-1][0] in labels)
    return {*entries, *labels, *gaps}
