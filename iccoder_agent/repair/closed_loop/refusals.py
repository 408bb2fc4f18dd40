"""Verilator's refusals that can be worked round, at a price that other tests should not pay. Its errors name them."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from iccoder_agent.design.scan import inserted, mask, statement_end, with_blanks
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.mutant import line_at
from iccoder_agent.repair.closed_loop.call_graph import SUBROUTINE
from iccoder_agent.repair.closed_loop.recursion import original_of
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, TARGET, is_in_brackets
from iccoder_agent.sim.diagnostic import Diagnostic

STORED_Z, ARRAY_IN_A_LOOP, UNNAMED_BLOCK = "tristate", "BLKLOOPINIT", "unnamedblk"
OUTLINING = "(outlining)"  # Given up if the test is not built with it, or runs otherwise.
_WIDE_VALUE = "return > 64 bits"
_OTHER_WIDTH = re.compile(r"output argument '\w+' requires (\d+) bits, but connection's VAR\w*REF '(\w+)'")
_WORD_WRITE = re.compile(r"\]\s*(<)=")
_TASK_CALL = re.compile(rf"(?<![\w$`.])(?!(?:if|for|while|repeat|wait)\b){TARGET}\s*({BRACKETED})\s*;")


class MisfitOutput(NamedTuple):
    """A task's output, of this width, goes to a variable of another."""

    file: str
    line: int | None
    variable: str
    width: int


class WriteInALoop(NamedTuple):
    """A `<=` to an array, in a loop of the testbench that cannot be unrolled."""

    file: str
    line: int | None


class WideFunction(NamedTuple):
    name: str


Refusal = str | MisfitOutput | WriteInALoop | WideFunction  # A string is one of the constants.


def is_reported_alone(error: Diagnostic) -> bool:
    """Verilator stops at the first of these, but it does so at once."""
    return error.kind == "syntax" or "output argument" in error.message


def refusals_in(error: Diagnostic, sources: Sources, met: Collection[Refusal]) -> Iterator[Refusal]:
    yield from (it for it in (STORED_Z, ARRAY_IN_A_LOOP, UNNAMED_BLOCK) if it in error.message)
    if error.file in sources.bench_files:
        text = sources.files[error.file].text
        functions = SUBROUTINE.finditer(mask(text)) if _WIDE_VALUE in error.message else ()
        yield from (WideFunction(original_of(it[2])) for it in functions if line_at(text, it.start(2)) == error.line)
        if found := _OTHER_WIDTH.search(error.message):
            yield MisfitOutput(error.file, error.line, found[2], int(found[1]))
        if ARRAY_IN_A_LOOP in error.message and ARRAY_IN_A_LOOP in met:
            yield WriteInALoop(error.file, error.line)


def with_blocking_writes(path: str, text: str, refused: Collection[Refusal]) -> str:
    """They land a little early, which only matters to what reads that word at the same edge."""
    masked = mask(text)
    writes = (it for it in _WORD_WRITE.finditer(masked) if WriteInALoop(path, line_at(text, it.start(1))) in refused)
    return with_blanks(text, (it.span(1) for it in writes if not is_in_brackets(masked, it.end())))


def with_fitted_outputs(path: str, text: str, refused: Collection[Refusal]) -> str:
    """Each goes through a variable of its own width."""
    misfits = sorted(it for it in refused if isinstance(it, MisfitOutput) and it.file == path)
    masked, additions, arguments = mask(text) if misfits else "", [], []
    for call in _TASK_CALL.finditer(masked):
        for misfit in misfits:
            passed = re.compile(rf"(?<=[(,])\s*((?:\w+\.)*{misfit.variable})\s*(?=[,)])")
            argument = passed.search(masked, *call.span(1))
            if argument and line_at(text, argument.start(1)) == misfit.line:
                name = f"iccoder_output{argument.start()}"
                additions += [
                    (call.start(), (1, argument.start()), f" begin reg [{misfit.width - 1}:0] {name}; "),
                    (argument.start(1), (1, 0), name),
                    (statement_end(masked, call.start()), (0, -argument.start()), f" {argument[1]} = {name}; end "),
                ]
                arguments.append(argument.span(1))
    return inserted(text, additions, arguments)
