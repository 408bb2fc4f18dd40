"""Tells a fix from an edit that only keeps the testbench from noticing. Runs in the worker."""

from collections.abc import Collection

from iccoder_agent.design.signal_roles import is_handshake_name
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.model import Changes
from iccoder_agent.workspace.paths import Workspace

_BUSY = 6  # Changes that make a signal's falling silent remarkable.
_AT_RESET = 2  # From X to its first value.
_CONTROL_BITS = 4
_LEAST_STILLED, _STILLED_SHARE = 8, 0.08
_LEAST_FURTHER, _FURTHER_SHARE = 2, 0.1


def how_it_silences(
    workspace: Workspace, failing_dump: str, passing_dump: str, failing: Collection[str], gave_up: bool
) -> str | None:
    """Compares the testbench's own signals in the two runs."""
    before, after = open_dump(workspace, failing_dump), open_dump(workspace, passing_dump)
    end_before, end_after = before.end_time or 0, after.end_time or 0
    inner = {name.rpartition(".")[2] for name in before.variables if name.count(".") == 2}
    names = [name for name in before.variables if name.count(".") == 1 and name in after.variables]
    names = [name for name in names if before.variables[name].kind == "bits"]
    before.load(names)
    after.load(names)
    if not gave_up and end_after < 0.4 * end_before and not _gets_further(names, before, after):
        return f"it ends the run at {after.time(end_after)} instead of {before.time(end_before)}"
    for name in names:
        old, new = before.changes(name), after.changes(name)
        if _unknown_share(new, after) > 0.5 + _unknown_share(old, before):
            return f"it leaves {name} unknown, which a check with != lets through"
        # An error counter or flag is meant to fall silent; a handshake or the design's data is not.
        leaf = name.rpartition(".")[2]
        is_traffic = is_handshake_name(leaf) or (
            leaf in inner and name not in failing and before.variables[name].width > 1
        )
        if (
            is_traffic
            and len(old.times) > _BUSY
            and len({value for value in new.values if isinstance(value, int)}) <= 1
        ):
            return f"it stops {name} from ever changing, so the checks behind it never run"
    return _part_switched_off(before, after)


def _gets_further(names: list[str], before: Dump, after: Dump) -> bool:
    """If the shorter run has more traffic, the longer one had hung, whatever its words."""
    busy = [name for name in names if after.count(name) > _BUSY]
    further = [name for name in busy if after.count(name) > 2 * before.count(name)]
    return len(further) >= max(_LEAST_FURTHER, _FURTHER_SHARE * len(busy))


def _part_switched_off(before: Dump, after: Dump) -> str | None:
    """A fix may still an error flag or two, but not a whole channel."""
    narrow = (name for name, it in before.variables.items() if it.width <= _CONTROL_BITS and name.count(".") > 1)
    names = [name for name in narrow if name in after.variables]
    before.load(names)
    after.load(names)
    busy = [name for name in names if before.count(name) > _BUSY]
    stilled = [name for name in busy if after.count(name) <= _AT_RESET]
    if len(stilled) < max(_LEAST_STILLED, _STILLED_SHARE * len(busy)):
        return None
    return f"it switches off part of the design: {len(stilled)} signals stop changing, such as {stilled[0]}"


def _unknown_share(changes: Changes, dump: Dump) -> float:
    ends = [*changes.times[1:], dump.end_time or 0]
    spans = zip(changes.times, ends, changes.values, strict=False)
    return sum(end - start for start, end, value in spans if isinstance(value, str)) / max(1, dump.end_time or 0)
