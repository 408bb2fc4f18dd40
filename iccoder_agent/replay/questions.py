"""What a slice of the whole run asks at each step back, and what the step costs. See `dependences`."""

from typing import NamedTuple

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Site
from iccoder_agent.replay.bit_slices import Evaluator
from iccoder_agent.replay.execution import Visit, base_of
from iccoder_agent.replay.sensitivity import Use

# A register costs only off the data's own path, or a counter's history would never end.
REGISTER, STEERING, MISSED = 1, 3, 5
ANY_WORD = -1


class Value(NamedTuple):
    signal: Signal
    word: int
    bits: int


class Result(NamedTuple):
    visit: Visit
    bits: int


class Step(NamedTuple):
    question: Value | Result
    instants: int
    cost: int = 0


def located(use: Use, instants: int, evaluator: Evaluator) -> list[tuple[Value, int]]:
    """The words that a read takes its bits from, each with those instants."""
    signal = base_of(use.node)
    assert signal
    everything = (1 << signal.word) - 1
    if use.node.width > signal.word:
        return [(Value(signal, ANY_WORD if signal.dimensions else 0, everything), instants)]
    return [
        (Value(signal, low // signal.word, use.bits << low % signal.word & everything), mask)
        for low, mask in evaluator.offsets(use.node, instants)
        if 0 <= low < signal.width
    ]


def moved(bits: int, by: int) -> int:
    return bits << by if by >= 0 else bits >> -by


def is_tally(site: Site) -> bool:
    """A flag or a counter, whose condition is all that it records."""
    return site.kind == "assign" and set(site.reads) <= set(site.writes)
