"""Turns a symptom into a check beside the testbench, so that edits can be judged as by any failing test."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec

from iccoder_agent.design.logic import digits
from iccoder_agent.design.scan import format_exponent, is_plain_path
from iccoder_agent.errors import IccoderError
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.sim.case import TestCase

_MODULE = "iccoder_symptom"
_FILE = f"{_MODULE}.v"
_BANNER = "PASS: the symptom is gone"
# The toggles let everything else that happens at that time go first.
_AT_A_TIME = """reg turn{number} = 0;
initial begin
    #(64'd{time}); repeat (8) begin turn{number} <= !turn{number}; @(turn{number}); end
    if ({is_wrong}) $display("FAIL at %0t: got %h", $time, {signal}); else met = met + 1;
end"""
_AT_SOME_TIME = """reg came{number} = 0;
initial begin #(64'd{since}); wait (!({is_wrong})); came{number} = 1; met = met + 1; end
initial begin #(64'd{time}); if (!came{number}) $display("FAIL: timeout"); end"""


def with_symptom_check(case: TestCase, mismatches: Sequence[Mismatch]) -> TestCase:
    """Only its banner is a pass, so an edit that ends the run before the check is no fix."""
    if case.driver:
        raise IccoderError(f"A fix for a symptom needs a Verilog testbench; add a check to {case.testbench}.")
    sources, tick = case.sources, format_exponent(case.sources.precision)
    checks = "\n".join(_check(mismatch, number) for number, mismatch in enumerate(mismatches))
    ending = f'initial begin wait (met == {len(mismatches)}); $display("{_BANNER}"); end'
    text = f"`timescale {tick}/{tick}\nmodule {_MODULE};\ninteger met = 0;\n{checks}\n{ending}\nendmodule\n"
    checked = replace(
        sources.with_texts({_FILE: text}), order=(*sources.order, _FILE), tops=(*sources.tops, _MODULE),
        bench_modules=sources.bench_modules | {_MODULE}, bench_files=sources.bench_files | {_FILE},
    )  # fmt: skip
    return replace(case, sources=checked, patterns=msgspec.structs.replace(case.patterns, passes=[_BANNER]))


def _check(mismatch: Mismatch, number: int) -> str:
    signal, width = mismatch.signal, mismatch.width
    if not is_plain_path(signal):
        raise IccoderError(f"A fix for a symptom needs a signal with no escaped name; name another than {signal}.")
    mask = mismatch.checked & (1 << width) - 1
    read = signal if mismatch.checked == -1 else f"({signal} & {width}'h{mask:x})"
    value = f"{width}'b{digits((mismatch.actual if mismatch.expected is None else mismatch.expected) & mask, width)}"
    is_wrong = f"{read} === {value} || ^{read} === 1'bx" if mismatch.expected is None else f"{read} !== {value}"
    if mismatch.since is None:
        return _AT_A_TIME.format(number=number, time=mismatch.sampled_at, is_wrong=is_wrong, signal=signal)
    last = max(0, mismatch.time - 1)  # The run may end at that time.
    return _AT_SOME_TIME.format(number=number, since=mismatch.since + 1, time=last, is_wrong=is_wrong)
