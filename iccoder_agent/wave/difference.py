"""Where two dumps first differ. Runs in the worker."""

from dataclasses import dataclass
from itertools import zip_longest

from iccoder_agent.wave.dump import open_dump
from iccoder_agent.wave.model import Changes
from iccoder_agent.workspace.paths import Workspace


@dataclass(frozen=True)
class Difference:
    signal: str
    time: int
    value: str
    other: str


def first_differences(workspace: Workspace, dump_path: str, other_path: str) -> list[Difference]:
    """The first of each signal that both have, earliest first, up to the end of the shorter dump."""
    dump, other = open_dump(workspace, dump_path), open_dump(workspace, other_path)
    names = [name for name, variable in dump.variables.items() if other.variables.get(name) == variable]
    end = min(dump.end_time or 0, other.end_time or 0)
    dump.load(names)
    other.load(names)
    found = []
    for name in names:
        ours, theirs, show = dump.changes(name), other.changes(name), dump.variables[name].show
        if (time := _first_difference(ours, theirs)) is not None and time <= end:
            found.append(Difference(name, time, show(ours.at(time)), show(theirs.at(time))))
    return sorted(found, key=lambda it: it.time)


def _first_difference(ours: Changes, theirs: Changes) -> int | None:
    pairs = zip_longest(*(zip(it.times, it.values, strict=True) for it in (ours, theirs)))
    times = (min(change[0] for change in pair if change) for pair in pairs if pair[0] != pair[1])
    return next((time for time in times if ours.at(time) != theirs.at(time)), None)
