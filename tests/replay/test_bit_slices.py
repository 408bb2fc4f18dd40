"""Evaluating at all instants at once must give what the replay's evaluator gives at each."""

import random

import pytest

from iccoder_agent.design.codegen import assigned_source, function
from iccoder_agent.design.expressions import COMPARISONS, Const, Operation, Select, Signal, operation, ref
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.replay.bit_slices import Evaluator, back_to, held
from iccoder_agent.replay.execution import base_of
from iccoder_agent.replay.sensitivity import uses

INSTANTS = 24
ALWAYS = (1 << INSTANTS) - 1
SHAPES = [(1, False), (2, False), (3, False), (4, True), (5, False), (7, True), (8, False)]
SIGNALS = [Signal(slot, f"s{slot}", width, signed, width, None, False) for slot, (width, signed) in enumerate(SHAPES)]
UNARY = ["+", "-", "~", "!", "&", "|", "^", "~&", "~|", "~^", "$signed", "$unsigned"]
BINARY = ["+", "-", "&", "|", "^", "~^", "&&", "||", "<<", ">>", ">>>", "{}", "case", *sorted(COMPARISONS)]


def expression(draw, depth):
    if not depth:
        width = draw.randint(1, 6)
        constant = Const(draw.getrandbits(width), width=width, signed=draw.random() < 0.3)
        return constant if draw.random() < 0.2 else ref(draw.choice(SIGNALS))
    parts, kind = [expression(draw, draw.randrange(depth)) for _ in range(3)], draw.random()
    if kind < 0.2:
        return operation(draw.choice(UNARY), parts[0])
    if kind < 0.3:
        return operation("?:", *parts)
    if kind < 0.4:
        return Select(draw.choice([1, 2]), 0, width=2, operands=(ref(SIGNALS[-1]), ref(SIGNALS[1])))
    if kind < 0.5:  # A signed or very wide one is noise.
        divisor = Const(draw.randint(1, 15), width=4)
        return operation("$unsigned", operation(draw.choice("*/%"), parts[0], divisor))
    if kind < 0.55:
        return Operation("cast", width=draw.randint(1, 9), operands=(parts[0],))
    return operation(draw.choice(BINARY), *parts[:2])


def sliced(values, width):
    return [sum((value >> bit & 1) << instant for instant, value in enumerate(values)) for bit in range(width)]


def cases(seed):
    draw = random.Random(seed)
    states = [[draw.getrandbits(signal.width) for signal in SIGNALS] for _ in range(INSTANTS)]
    evaluator = Evaluator(ALWAYS, lambda signal: sliced([state[signal.slot] for state in states], signal.width))
    return [(expression(draw, 3), draw.randint(1, 12), states, evaluator) for _ in range(80)]


@pytest.mark.parametrize("seed", range(8))
def test_each_instant_has_the_value_that_the_replay_computes(seed):
    for node, width, states, evaluator in cases(seed):
        source = assigned_source(node, width)
        values = list(map(function(source), states))
        assert not any(map(unknown_mask, values))
        assert evaluator.assigned(node, width) == sliced(values, width), source


@pytest.mark.parametrize("seed", range(4))
def test_a_signal_that_alone_changes_the_value_is_among_its_uses(seed):
    for node, _, states, evaluator in cases(seed):
        source, found = assigned_source(node, node.width), list(uses(node, -1, ALWAYS, evaluator))
        value = function(source)
        reads = [part.signal for part in node.walk() if hasattr(part, "signal")]
        for signal in (it for it in reads if reads.count(it) == 1):
            for instant, state in enumerate(states):
                other = [it ^ (slot == signal.slot) for slot, it in enumerate(state)]
                is_used = any(base_of(use.node) is signal and use.instants >> instant & 1 for use in found)
                assert is_used or value(other) == value(state), source


@pytest.mark.parametrize("seed", range(20))
def test_holding_and_looking_back_match_a_walk_over_the_instants(seed):
    draw = random.Random(seed)
    written, asked = (draw.getrandbits(INSTANTS) & draw.getrandbits(INSTANTS) for _ in range(2))
    ones = written & draw.getrandbits(INSTANTS)
    kept = reached = value = is_walking = 0
    for instant in range(INSTANTS):
        value = ones >> instant & 1 if written >> instant & 1 else value
        kept |= value << instant
    for instant in reversed(range(INSTANTS)):
        is_walking |= asked >> instant & 1
        reached |= is_walking << instant
        is_walking &= ~written >> instant & 1
    assert (held(ones, written, ALWAYS), back_to(asked, written, ALWAYS)) == (kept, reached)
