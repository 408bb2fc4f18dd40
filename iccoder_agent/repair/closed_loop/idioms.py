"""Rewrites the idioms of testbenches that Verilator refuses or miscompiles. No line moves."""

import re
from collections.abc import Iterable, Iterator

from iccoder_agent.design.scan import inserted, mask, statement_end, substituted
from iccoder_agent.design.sources import Sources

_INDEX = r"\[(?:[^][;]|\[[^][;]*\])*\]"
TARGET = rf"[A-Za-z_](?:[\w.]|{_INDEX})*(?:\s*{_INDEX})*"
BRACKETED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
FORK = re.compile(r"(?<!disable )(?<!wait )\bfork\b(?:\s*:\s*\w+)?")
_BRANCH = re.compile(r"\s*+(?!join(?:_any|_none)?\b|\Z)")
_STANDS_ALONE = re.compile(r"begin\b|`")
_DECLARATION = re.compile(r"(?:integer|reg|int|logic|bit|real|time|automatic)\b")
_BUILT_IN_CLASS = re.compile(r"(?<![\w$`])(?:mailbox|semaphore|process)(?![\w$]|\s*::)")
_DO = re.compile(r"(?<![\w$`.])do\b(?!\s*[=\[;,)])")
_POPPING = re.compile(rf"(?<=[\s;)]){TARGET}\s*=\s*(?P<queue>[\w.]+)\.pop_(?P<end>front|back)\s*(?:\(\s*\))?\s*;")
_OPENINGS = (";", ")", ":", "begin", "end", "else")  # What a statement follows, and a declared name does not.
_WHILE = re.compile(rf"\s*(while)\s*({BRACKETED})\s*(;)")
_FLOATING = re.compile(r"(?<=')(?:[bho]\s*z[z_]*|z)\b", re.IGNORECASE)
_PROCEDURAL_ASSIGNMENT = re.compile(
    r"(?!.*\b(?:assign|wire|tri\w*|parameter|localparam)\b).*(?<![=!])=(?!=)", re.DOTALL
)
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


def with_certain_pops(text: str) -> str:
    """Verilator 5.006 drops all of `unused = queue.pop_front()`."""

    def certain(found: re.Match[str]) -> str:
        queue, target = found["queue"], " ".join(found[0].partition("=")[0].split())
        index = "0" if found["end"] == "front" else f"{queue}.size() - 1"
        return f" begin {target} = {queue}[{index}]; void'({queue}.pop_{found['end']}()); end "

    masked = mask(text) if ".pop_" in text else ""
    statements = (it for it in _POPPING.finditer(masked) if masked[: it.start()].rstrip().endswith(_OPENINGS))
    return substituted(statements, certain, text)


def with_returns(text: str) -> str:
    return substituted(_task_exits(text), lambda found: "return", text) if "disable" in text else text


def without_stored_z(sources: Sources) -> Sources:
    """Verilator cannot keep a Z in a variable, as a memory's model does. It ORs a bus's drivers, so 0 serves."""

    def zero(found: re.Match[str]) -> str:
        statement = found.string[found.string.rfind(";", 0, found.start()) + 1 : found.start()]
        return re.sub("[zZ]", "0", found[0]) if _PROCEDURAL_ASSIGNMENT.match(statement) else found[0]

    texts = {path: source.text for path, source in sources.files.items()}
    return sources.with_texts({path: substituted(_FLOATING.finditer(mask(it)), zero, it) for path, it in texts.items()})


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
