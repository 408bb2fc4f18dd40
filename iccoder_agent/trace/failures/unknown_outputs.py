"""Outputs that are X or Z when they should have settled: a fault that needs no check to be seen."""

from iccoder_agent.design.model import Model
from iccoder_agent.design.signal_roles import resets
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.trace.failures.from_words import Evidence

_MOST_OUTPUTS = 8


def unknown_outputs(evidence: Evidence, model: Model | None) -> list[Mismatch]:
    """After the first reset. With no reset, an X from power-up counts only if it lasts to the end."""
    dump, released = evidence.dump, _release(evidence, model) if model else None
    names = [name for name in evidence.outputs if not (model and _is_bidirectional(model, name))]
    dump.load([evidence.dumped(name) or "" for name in names])
    found = []
    for name in names:
        changes = dump.changes(evidence.dumped(name) or "")
        times, values = changes.times or [0], changes.values or ["x"]
        settled = next((time for time, value in zip(times, values, strict=True) if isinstance(value, int)), None)
        start = released if released is not None else settled
        later = (
            time for time, value in zip(times, values, strict=True) if time > (start or 0) and isinstance(value, str)
        )
        end = dump.end_time or times[-1]
        time = end if start is None else start if isinstance(changes.at(start), str) else next(later, None)
        if time is not None:
            how = "the testbench checks nothing, and this output is X or Z"
            found.append(
                Mismatch(name, evidence.width(name), time, evidence.at(name, time), before=False, inferred=how)
            )
    return sorted(found, key=lambda it: it.time)[:_MOST_OUTPUTS]


def _release(evidence: Evidence, model: Model) -> int | None:
    """When the last of the testbench's resets first ends."""
    ends = []
    for signal, level in resets(model).items():
        if signal.in_bench and (name := evidence.dumped(signal.name)):
            changes = evidence.dump.changes(name)
            steps = zip(changes.times[1:], changes.values, changes.values[1:], strict=False)
            ends += [time for time, old, new in steps if (old, new) == (level, 1 - level)][:1]
    return max(ends, default=None)


def _is_bidirectional(model: Model, name: str) -> bool:
    signal = model.by_name.get(name)
    return signal is not None and any(it.direction == "inout" for it in model.aliases[signal])
