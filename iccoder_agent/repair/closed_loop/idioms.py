"""Rewrites the idioms of testbenches that Verilator refuses or miscompiles. No line moves."""

import re
from collections.abc import Iterable, Iterator

from iccoder_agent.design.scan import inserted, mask, statement_end, substituted

_INDEX = r"\[(?:[^][;]|\[[^][;]*\])*\]"
TARGET = rf"[A-Za-z_](?:[\w.]|{_INDEX})*(?:\s*{_INDEX})*"
BRACKETED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
CONTINUOUS = re.compile(r"\b(?:assign|wire)\b[^;]*")
FORK = re.compile(r"(?<!disable )(?<!wait )\bfork\b(?:\s*:\s*\w+)?")
_BRANCH = re.compile(r"\s*+(?!join(?:_any|_none)?\b|\Z)")
_STANDS_ALONE = re.compile(r"begin\b|`")
_DECLARATION = re.compile(r"(?:integer|reg|int|logic|bit|real|time|automatic)\b")
_BUILT_IN_CLASS = re.compile(r"(?<![\w$`])(?:mailbox|semaphore|process)(?![\w$]|\s*::)")
_DO = re.compile(r"(?<![\w$`.])do\b(?!\s*[=\[;,)])")
_POPPING = re.compile(
    rf"(?<=[\s;)])(?P<before>(?:{TARGET}|\{{[^{{}};]*\}})\s*<?=(?!=)[^;?]*?)"
    rf"(?<![\w.])(?P<queue>[\w.]+)\.pop_(?P<end>front|back)\b(?:\s*\(\s*\))?(?P<after>[^;]*;)"
)
_ASSERTION = re.compile(rf"\bassert\s*{BRACKETED}(?:[^;]*;)??\s*else\b")
_INCREMENT = re.compile(rf"(?P<target>{TARGET})\s*(?P<sign>[-+])(?P=sign)\s*;")
_OPEN_DRAIN = re.compile(rf"\bassign\s*\(\s*strong0\s*,\s*highz1\s*\)\s*(?P<target>{TARGET})\s*=(?P<value>[^;=]*);")
_FOREACH = re.compile(r"\bforeach\b")
_OPENINGS = (";", ")", ":", "begin", "end", "else")  # What a statement follows, and a declared name does not.
_WHILE = re.compile(rf"\s*(while)\s*({BRACKETED})\s*(;)")
_IN_A_HEADER = rf"(?:[^();]|{BRACKETED})*+"
_LOOP = re.compile(rf"\bwhile\s*(?P<whole>{BRACKETED})|\bfor\s*\({_IN_A_HEADER};(?P<middle>[^;]+);{_IN_A_HEADER}\)")
_CALL = re.compile(r"(?<![\w$`])[A-Za-z_]\w*\s*\(|\$(?:u?random|dist_)")
_TASK_OR_DISABLE = re.compile(r"\btask\s+(?:automatic\s+)?(?P<task>\w+)|\bendtask\b|\bdisable\s+(?P<disabled>\w+)")


def with_whole_branches(text: str) -> str:
    """Verilator 5.006 makes a branch of each statement of a task or a loop that stands straight in a `fork`."""
    masked, additions = mask(text), []
    for branch in (it for fork in FORK.finditer(masked) for it in branches_of(masked, fork)):
        if not _STANDS_ALONE.match(masked, branch.start):
            additions += [(branch.start, (1, 0), "begin "), (branch.stop, (0, 0), " end ")]
    return inserted(text, additions)


def branches_of(masked: str, fork: re.Match[str]) -> list[range]:
    branches, position = [], fork.end()
    while branch := _BRANCH.match(masked, position):
        position = statement_end(masked, branch.end())
        branches += [] if _DECLARATION.match(masked, branch.end()) else [range(branch.end(), position)]
    return branches


def without_class_names(text: str) -> str:
    """Icarus has no such classes, so these are the names of signals."""
    return substituted(_BUILT_IN_CLASS.finditer(mask(text)), lambda found: f"{found[0]}_iccoder", text)


def with_endless_loops(text: str) -> str:
    """In place of `do`, whose body Verilator 5.006 copies. It then refuses the two blocks of one name."""
    masked, additions, keywords = mask(text), [], []
    for loop in _DO.finditer(masked):
        end = statement_end(masked, loop.end())
        if (test := _WHILE.match(masked, end)) and not re.search(r"\bcontinue\b", masked[loop.end() : end]):
            additions += [(loop.start(), (0, 0), "forever begin "), (test.start(1), (0, 0), "if (!")]
            additions.append((test.end(2), (0, 0), ") break; end"))
            keywords += [loop.span(), test.span(1), test.span(3)]
    return inserted(text, additions, keywords)


def with_breaks_for_calls(text: str) -> str:
    """Verilator 5.006 crashes on two calls in a loop's condition, as an insertion sort has. An `if` may hold them."""
    masked, additions, conditions = mask(text), [], []
    for loop in _LOOP.finditer(masked):
        start, end = loop.span("middle" if loop["middle"] else "whole")
        if len(_CALL.findall(masked, start, end)) > 1:
            test = f" begin if (!({on_one_line(text[start:end])})) break; "
            additions += [(start, (0, 0), "(1)"), (loop.end(), (1, 0), test)]
            additions.append((statement_end(masked, loop.end()), (0, 0), " end "))
            conditions.append((start, end))
    return inserted(text, additions, conditions)


def with_certain_pops(text: str) -> str:
    """Verilator 5.006 drops the pop of `unused = queue.pop_front()`, repeats it for `{a, b} =`, and crashes on `<=`."""

    def certain(found: re.Match[str]) -> str:
        queue, before, after = found["queue"], text[slice(*found.span("before"))], text[slice(*found.span("after"))]
        index = "0" if found["end"] == "front" else f"{queue}.size() - 1"
        return on_one_line(f" begin {before}{queue}[{index}]{after} void'({queue}.pop_{found['end']}()); end ")

    def is_plain(found: re.Match[str]) -> bool:
        head = masked[: found.start()]
        is_a_statement = head.rstrip().endswith(_OPENINGS) and head.count("(") == head.count(")")
        return is_a_statement and re.findall(r"[\w.]+(?=[.\[])", found[0]).count(found["queue"]) == 1

    masked = mask(text) if ".pop_" in text else ""
    return substituted(filter(is_plain, _POPPING.finditer(masked)), certain, text)


def with_named_foreach(text: str) -> str:
    """Verilator 5.006 may give the block that it makes of a `foreach` the name of that of a `for`."""
    masked, additions = mask(text), []
    for start in (it.start() for it in _FOREACH.finditer(masked)):
        additions += [(start, (1, 0), f"begin : iccoder_each{start} "), (statement_end(masked, start), (0, 0), " end ")]
    return inserted(text, additions)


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


def on_one_line(code: str) -> str:
    return re.sub(r'("(?:[^"\\]|\\.)*")|//[^\n]*|\n', lambda found: found[1] or " ", code)


def _task_exits(text: str) -> Iterator[re.Match[str]]:
    """Verilog-2005 leaves a task by disabling it, which Verilator does not know."""
    task = None
    for found in _TASK_OR_DISABLE.finditer(mask(text)):
        if not found["disabled"]:
            task = found["task"]
        elif found["disabled"] == task:
            yield found
