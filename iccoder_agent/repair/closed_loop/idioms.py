"""Rewrites the idioms of testbenches that Verilator refuses, or runs otherwise than Icarus. No line moves."""

import re
from collections.abc import Callable, Iterable, Iterator

from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import inserted, mask, scan, statement_end
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.schemata import PACKAGE

FLAGS = 'bit asked, landed, never = $c1("0");'  # In the package.
_ASKED, LANDED = f"{PACKAGE}::asked", f"{PACKAGE}::landed"
_INDEX = r"\[(?:[^][;]|\[[^][;]*\])*\]"
TARGET = rf"[A-Za-z_](?:[\w.]|{_INDEX})*(?:\s*{_INDEX})*"
BRACKETED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
_PROCESS = re.compile(r"\b(?:initial|always)\b|(?P<task>\btask\b.*?\bendtask\b)", re.DOTALL)
# A number below 1000 fits in 32 bits of ticks, at any usual precision.
_LONG_DELAY = re.compile(rf"#\s*({BRACKETED}|`?[A-Za-z_][\w.]*|\d[\d_]{{3,}}(?![\w.']))")
_WRITE_OR_WAIT = re.compile(
    rf"\bwait\s*(?P<condition>{BRACKETED})|(?P<write>(?<![<>=!])=(?!=))|[@#]|\b(?:initial|always|task)\b"
)
_PROCESS_OR_WRITE = re.compile(
    r"\b(?P<process>always\w*|initial|task|function|endtask|endmodule)\b|(?P<bracket>[()])|(?P<end>;)"
    rf"|(?P<target>{TARGET}|\{{[^{{}};]*\}})\s*<=(?!\s*[#@])(?P<value>[^;\"]*);|(?P<blocking>=)|\w+"
)
_LEVEL_LIST = re.compile(r"\balways\s*@\s*(?:\((?P<list>(?:[^()*]|\([^()]*\))+)\)|(?P<name>[A-Za-z_][\w.]*))")
FORK = re.compile(r"(?<!disable )(?<!wait )\bfork\b(?:\s*:\s*\w+)?")
_BRANCH = re.compile(r"\s*+(?!join(?:_any|_none)?\b|\Z)")
_STANDS_ALONE = re.compile(r"begin\b|`")
_DECLARATION = re.compile(r"(?:integer|reg|int|logic|bit|real|time|automatic)\b")
_IF_OR_NESTING = re.compile(
    r"(?<![\w$`])(?:if|else|(?P<opens>begin|case[xz]?|(?<!disable )(?<!wait )fork)|(?P<closes>end|endcase|join\w*))\b"
)
_BUILT_IN_CLASS = re.compile(r"(?<![\w$`])(?:mailbox|semaphore|process)(?![\w$]|\s*::)")
_DELAYED_WRITE = re.compile(
    rf"(?P<target>{TARGET})\s*<=\s*#\s*(?P<delay>\((?:[^();]|\((?:[^();]|\([^();]*\))*\))*\))(?P<value>[^;\"]*);"
)
_FLOATING = re.compile(r"(?<=')(?:[bho]\s*z[z_]*|z)\b", re.IGNORECASE)
_PROCEDURAL_ASSIGNMENT = re.compile(
    r"(?!.*\b(?:assign|wire|tri\w*|parameter|localparam)\b).*(?<![=!])=(?!=)", re.DOTALL
)
_TASK_OR_DISABLE = re.compile(r"\btask\s+(?:automatic\s+)?(?P<task>\w+)|\bendtask\b|\bdisable\s+(?P<disabled>\w+)")


def with_late_writes(text: str) -> str:
    """In an `initial` block or a task, Verilator runs `<=` as `=`, which races with the design's clocked logic.

    So each such write waits for a flag that changes together with the design's registers. See `with_landing`.
    """

    def late(found: re.Match[str]) -> str:
        # Verilator would wait once for each part of a concatenation.
        parts, value = found["target"].strip("{}").split(","), found["value"]
        shifts = (" + ".join(["0", *(f"$bits({it})" for it in parts[at + 1 :])]) for at in range(len(parts)))
        values = (f"$bits({found['target']})'({value}) >> {shift}" for shift in shifts) if len(parts) > 1 else [value]
        writes = " ".join(f"{part} = @({LANDED}) {it};" for part, it in zip(parts, values, strict=True))
        return f" begin {_ASKED} = !{LANDED}; fork {writes} join_none end ".replace("\n", " ")

    return substituted(_early_writes(text), late, text)


def with_settled_waits(text: str) -> str:
    """Verilator 5.006 misses a change that the waiting process has just caused, as in `valid = 1; wait (ready)`."""
    masked, additions, has_written = mask(text), [], False
    for found in _WRITE_OR_WAIT.finditer(masked):
        if found["condition"] and has_written:
            condition = " ".join(found["condition"].split())
            settling = f" begin if (!{condition}) begin {_ASKED} = !{LANDED}; @(!{condition} or {LANDED}); end "
            additions += [(found.start(), (1, 0), settling), (own_end(masked, found.start()), (0, 0), " end ")]
        has_written = bool(found["write"])
    return inserted(text, additions)


def with_landing(source: SourceFile, top: str) -> SourceFile:
    """The top module gets the process that the late writes wait for."""
    ends = (source.text.rfind("endmodule", unit.start, unit.end) for unit in source.facts.units if unit.name == top)
    process = f"always @(edge {_ASKED}) {LANDED} <= {_ASKED}; "
    text = inserted(source.text, [(end, (0, 0), process) for end in ends if end > 0])
    return source if text == source.text else SourceFile(source.path, text, scan(text))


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


def own_end(masked: str, start: int) -> int:
    """As `statement_end`, for a statement that may be the first arm of an `if`, whose `else` is then not its own."""
    end, depth, open_ifs = statement_end(masked, start), 0, 0
    for found in _IF_OR_NESTING.finditer(masked, start, end):
        depth += bool(found["opens"]) - bool(found["closes"])
        open_ifs += 0 if depth else {"if": 1, "else": -1}.get(found[0], 0)
        if open_ifs < 0:
            return found.start()
    return end


def with_heeded_sensitivity(text: str) -> str:
    """Verilator runs `always @(a)` as `always @*`, unless the list has an edge. A monitor then never wakes."""
    levels = (it for it in _LEVEL_LIST.finditer(mask(text)) if not re.search(r"\b(?:pos|neg)?edge\b", it[0]))
    return substituted(
        levels, lambda it: f"always @({' '.join((it['list'] or it['name']).split())} or posedge {PACKAGE}::never)", text
    )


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
    for process in _PROCESS.finditer(masked):
        end = process.end() if process["task"] else statement_end(masked, process.end())
        spans.update(it.span(1) for it in _LONG_DELAY.finditer(masked, process.start(), end))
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


def _early_writes(text: str) -> Iterator[re.Match[str]]:
    """A `<=` in brackets, or after a statement's `=`, is a comparison."""
    masked, position, process, depth, is_value = mask(text), 0, "", 0, False
    while found := _PROCESS_OR_WRITE.search(masked, position):
        position, process = found.end(), found["process"] or process
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if found["target"] and (depth or is_value):
            position = found.start("value")
        elif found["target"] and process in ("initial", "task"):
            yield found
        is_value = not found["end"] and (is_value or (bool(found["blocking"]) and not depth))


def _task_exits(text: str) -> Iterator[re.Match[str]]:
    """Verilog-2005 leaves a task by disabling it, which Verilator does not know."""
    task = None
    for found in _TASK_OR_DISABLE.finditer(mask(text)):
        if not found["disabled"]:
            task = found["task"]
        elif found["disabled"] == task:
            yield found


def substituted(matches: Iterable[re.Match[str]], new: Callable[[re.Match[str]], str], text: str) -> str:
    pieces, position = [], 0
    for found in matches:
        pieces += [text[position : found.start()], new(found), "\n" * found[0].count("\n")]
        position = found.end()
    return "".join([*pieces, text[position:]])
