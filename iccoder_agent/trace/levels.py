"""Stage 2: the BFS from the failing signals, with each signal's driving lines and its values at the failure."""

from bisect import bisect_right

from iccoder_agent.design.expressions import Place
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.trace.dumped_design import DumpedDesign
from iccoder_agent.trace.result import LevelEntry, Suspect
from iccoder_agent.wave.dump import Dump

_DESCRIBED_PER_LEVEL = 12


def bfs_levels(design: DumpedDesign, dump: Dump, mismatches: list[Mismatch], depth: int) -> list[list[LevelEntry]]:
    flow, time = design.flow, mismatches[0].sampled_at
    levels = []
    for names in flow.levels((mismatch.signal for mismatch in mismatches), depth):
        entries: list[LevelEntry] = []
        wires: dict[str, list[str]] = {}
        for name in sorted(names, key=lambda name: name.count(".")):
            wires.setdefault(flow.wire(name)[-1], []).append(name)
        for wire in wires.values():
            places = list(dict.fromkeys(place for name in wire for place in flow.places(name)))
            dumped = next(filter(None, map(design.names.find, wire)), None)
            history = _history(dump, dumped, time) if len(entries) < _DESCRIBED_PER_LEVEL else ""
            entries.append(LevelEntry([design.names.shown(name) for name in wire], places, history))
        levels.append(entries)
    return levels


def nearest_lines(design: DumpedDesign, mismatches: list[Mismatch]) -> list[Suspect]:
    """The static cone in order of distance, for when nothing better can be known."""
    suspects: dict[Place, Suspect] = {}
    distances = design.flow.distances(mismatch.signal for mismatch in mismatches)
    for name, distance in sorted(distances.items(), key=lambda item: item[1]):
        reason = f"drives {name.rpartition('.')[2]}, at level {distance} of the static cone"
        for file, line in design.flow.places(name):
            suspects.setdefault((file, line), Suspect(file, line, reason, design.sources.line(file, line).strip()))
    return list(suspects.values())


def _history(dump: Dump, name: str | None, time: int) -> str:
    if name is None:
        return "not in the dump"
    variable, changes = dump.variables[name], dump.around(name, time)
    position = bisect_right(changes.times, time) - 1
    if position < 0:
        return "x"
    text = f"{variable.show(changes.values[position])} since {dump.time(changes.times[position])}"
    if position:
        text += f", was {variable.show(changes.values[position - 1])}"
    if position + 1 < len(changes.times):
        text += f", then {variable.show(changes.values[position + 1])} at {dump.time(changes.times[position + 1])}"
    return text
