"""Which signals and times show a failure, and where its mismatches fall among them."""

from typing import NamedTuple

from iccoder_agent.design.logic import digits
from iccoder_agent.design.signal_roles import is_clock_name
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.trace.result import Debugged, Trace
from iccoder_agent.wave.lanes import Excerpt, bus_text
from iccoder_agent.wave.worker_calls import excerpts
from iccoder_agent.workspace.paths import Workspace

_MOST_FAILING, _MOST_STEPS, _MOST_INPUTS = 4, 14, 6


class Mark(NamedTuple):
    signal: str
    time: int
    actual: str
    expected: str  # "?" if the testbench did not say.


def failure_excerpt(worker: Worker, workspace: Workspace, found: Debugged, cancel: Cancel) -> Excerpt | None:
    """None if nothing was traced. A dump that cannot be read gives no lanes, and a note."""
    trace = found.trace
    if not (trace and trace.mismatches and found.dump):
        return None
    failing = list(dict.fromkeys(mismatch.signal for mismatch in trace.mismatches))[:_MOST_FAILING]
    steps = list(dict.fromkeys(link.signal for link in trace.chain))
    del steps[_MOST_STEPS // 2 : -_MOST_STEPS // 2]
    if not steps:  # What the failing signals read is the next best thing.
        steps = [entry.names[0] for level in trace.levels[1:2] for entry in level[:_MOST_INPUTS]]
    # An output goes by one name in the design and another in the testbench.
    aliases = {name for level in trace.levels[:1] for it in level if set(it.names) & set(failing) for name in it.names}
    names = [*(name for name in steps if name not in aliases and name not in failing), *failing]
    moment = trace.mismatches[0].time
    causes = [link.time for link in trace.chain] + [it.time for it in trace.suspects if it.time is not None]
    try:
        excerpt: Excerpt = worker.call(
            excerpts.around, workspace, found.dump, names, moment, causes, is_clock_name, cancel=cancel
        )
    except Cancelled:
        raise
    except IccoderError as error:
        return Excerpt(found.dump, trace.tick, moment, moment + 1, 1, [], [f"No waveform: {error}"])
    return excerpt


def marks_of(trace: Trace | None) -> list[Mark]:
    return [
        Mark(
            mismatch.signal,
            mismatch.time,
            bus_text(digits(mismatch.actual, mismatch.width)),
            "?" if mismatch.expected is None else bus_text(digits(mismatch.expected, mismatch.width)),
        )
        for mismatch in (trace.mismatches if trace else ())
    ]
