"""Rewrites the idioms of testbenches that Verilator refuses or miscompiles. No line moves."""

import re
from collections.abc import Iterable, Iterator

from iccoder_agent.design.scan import inserted, mask, on_one_line, statement_end, substituted
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, FORK, TARGET, branches_of, is_in_brackets

_STANDS_ALONE = re.compile(r"begin\b|`")
_BUILT_IN_CLASS = re.compile(r"(?<![\w$`])(?:mailbox|semaphore|process)(?![\w$]|\s*::)")
_POPPING = re.compile(
    rf"(?<=[\s;)])(?P<before>(?:{TARGET}|\{{[^{{}};]*\}})\s*<?=(?!=)[^;?]*?)"
    rf"(?<![\w.])(?P<queue>[\w.]+)\.pop_(?P<end>front|back)\b(?:\s*\(\s*\))?(?P<after>[^;]*;)"
)
_ASSERTION = re.compile(rf"\bassert\s*{BRACKETED}(?:[^;]*;)??\s*else\b")
_INCREMENT = re.compile(rf"(?P<target>{TARGET})\s*(?P<sign>[-+])(?P=sign)\s*;")
_OPEN_DRAIN = re.compile(rf"\bassign\s*\(\s*strong0\s*,\s*highz1\s*\)\s*(?P<target>{TARGET})\s*=(?P<value>[^;=]*);")
_OPENINGS = (";", ")", ":", "begin", "end", "else")  # What a statement follows, and a declared name does not.
_TASK_OR_DISABLE = re.compile(r"\btask\s+(?:automatic\s+)?(?P<task>\w+)|\bendtask\b|\bdisable\s+(?P<disabled>\w+)")


def with_whole_branches(text: str) -> str:
    """Verilator 5.006 makes a branch of each statement of a task or a loop that stands straight in a `fork`."""
    masked, additions = mask(text), []
    for branch in (it for fork in FORK.finditer(masked) for it in branches_of(masked, fork)):
        if not _STANDS_ALONE.match(masked, branch.start):
            additions += [(branch.start, (1, 0), "begin "), (branch.stop, (0, 0), " end ")]
    return inserted(text, additions)


def without_class_names(text: str) -> str:
    """Icarus has no such classes, so these are the names of signals."""
    return substituted(_BUILT_IN_CLASS.finditer(mask(text)), lambda found: f"{found[0]}_iccoder", text)


def with_certain_pops(text: str) -> str:
    """Verilator 5.006 drops the pop of `unused = queue.pop_front()`, repeats it for `{a, b} =`, and crashes on `<=`."""

    def certain(found: re.Match[str]) -> str:
        queue, before, after = found["queue"], text[slice(*found.span("before"))], text[slice(*found.span("after"))]
        index = "0" if found["end"] == "front" else f"{queue}.size() - 1"
        return on_one_line(f" begin {before}{queue}[{index}]{after} void'({queue}.pop_{found['end']}()); end ")

    def is_plain(found: re.Match[str]) -> bool:
        is_a_statement = masked[: found.start()].rstrip().endswith(_OPENINGS) and not is_in_brackets(
            masked, found.start()
        )
        return is_a_statement and re.findall(r"[\w.]+(?=[.\[])", found[0]).count(found["queue"]) == 1

    masked = mask(text) if ".pop_" in text else ""
    return substituted(filter(is_plain, _POPPING.finditer(masked)), certain, text)


def without_increments_in_assertions(text: str) -> str:
    """Verilator 5.006 makes C++ of `else errors++;` that does not compile."""
    masked = mask(text)
    spans = ((it.end(), statement_end(masked, it.end())) for it in _ASSERTION.finditer(masked))
    steps = {it.start(): it for span in spans for it in _INCREMENT.finditer(masked, *span)}
    return substituted(steps.values(), lambda found: f"{found['target']} {found['sign']}= 1;", text)


def with_open_drains(text: str) -> str:
    """Verilator has no `highz1`, with which a model of an I2C device drives its line."""
    return substituted(
        _OPEN_DRAIN.finditer(mask(text)),
        lambda found: " ".join(f"assign {found['target']} = ({found['value']}) ? 1'bz : 1'b0;".split()),
        text,
    )


def with_returns(text: str) -> str:
    return substituted(_task_exits(text), lambda found: "return", text) if "disable" in text else text


def forcing_options(texts: Iterable[str]) -> tuple[str, ...]:
    """Verilator 5.006 may keep a forced value in a local variable, which no `release` then reaches."""
    return ("-fno-localize",) if any("force" in it and re.search(r"\bforce\b", mask(it)) for it in texts) else ()


def _task_exits(text: str) -> Iterator[re.Match[str]]:
    """Verilog-2005 leaves a task by disabling it, which Verilator does not know."""
    task = None
    for found in _TASK_OR_DISABLE.finditer(mask(text)):
        if not found["disabled"]:
            task = found["task"]
        elif found["disabled"] == task:
            yield found
