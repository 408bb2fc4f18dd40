"""Rewrites the idioms of testbenches that Verilator refuses or miscompiles. No line moves."""

import re
from collections.abc import Iterator

from iccoder_agent.design.scan import inserted, mask, procedures, statement_end, substituted
from iccoder_agent.design.sources import Sources

_INDEX = r"\[(?:[^][;]|\[[^][;]*\])*\]"
TARGET = rf"[A-Za-z_](?:[\w.]|{_INDEX})*(?:\s*{_INDEX})*"
BRACKETED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
# A number below 1000 fits in 32 bits of ticks, at any usual precision.
_LONG_DELAY = re.compile(rf"#\s*({BRACKETED}|`?[A-Za-z_][\w.]*|\d[\d_]{{3,}}(?![\w.']))")
FORK = re.compile(r"(?<!disable )(?<!wait )\bfork\b(?:\s*:\s*\w+)?")
_BRANCH = re.compile(r"\s*+(?!join(?:_any|_none)?\b|\Z)")
_STANDS_ALONE = re.compile(r"begin\b|`")
_DECLARATION = re.compile(r"(?:integer|reg|int|logic|bit|real|time|automatic)\b")
_BUILT_IN_CLASS = re.compile(r"(?<![\w$`])(?:mailbox|semaphore|process)(?![\w$]|\s*::)")
_DELAYED_WRITE = re.compile(rf"(?P<target>{TARGET})\s*<=\s*#\s*(?P<delay>{BRACKETED})(?P<value>[^;\"]*);")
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


def with_plain_delays(text: str) -> str:
    """Verilator 5.006 crashes on a call in the delay of an assignment."""

    def computed_first(found: re.Match[str]) -> str:
        delay = f"begin real iccoder_delay; iccoder_delay = {found['delay']};"
        return f" {delay} {found['target']} <= #(iccoder_delay) {found['value']}; end ".replace("\n", " ")

    calling = (it for it in _DELAYED_WRITE.finditer(mask(text)) if re.search(r"\w\s*\(|\$", it["delay"]))
    return substituted(calling, computed_first, text)


def with_wide_delays(text: str) -> str:
    """Verilator 5.006 scales a delay in 32 bits, so with picoseconds a watchdog of 5 ms fires after 0.7 ms."""
    masked, spans = mask(text), set[tuple[int, int]]()
    for process in procedures(masked, "initial", "always", "task"):
        spans.update(it.span(1) for it in _LONG_DELAY.finditer(masked, process.start, process.stop))
    return inserted(text, [it for start, end in spans for it in ((start, (1, 0), "(64'd0 + "), (end, (0, 0), ")"))])


def with_returns(text: str) -> str:
    return substituted(_task_exits(text), lambda found: "return", text) if "disable" in text else text


def without_stored_z(sources: Sources) -> Sources:
    """Verilator cannot keep a Z in a variable, as a memory's model does. It ORs a bus's drivers, so 0 serves."""

    def zero(found: re.Match[str]) -> str:
        statement = found.string[found.string.rfind(";", 0, found.start()) + 1 : found.start()]
        return re.sub("[zZ]", "0", found[0]) if _PROCEDURAL_ASSIGNMENT.match(statement) else found[0]

    texts = {path: source.text for path, source in sources.files.items()}
    return sources.with_texts({path: substituted(_FLOATING.finditer(mask(it)), zero, it) for path, it in texts.items()})


def _task_exits(text: str) -> Iterator[re.Match[str]]:
    """Verilog-2005 leaves a task by disabling it, which Verilator does not know."""
    task = None
    for found in _TASK_OR_DISABLE.finditer(mask(text)):
        if not found["disabled"]:
            task = found["task"]
        elif found["disabled"] == task:
            yield found
