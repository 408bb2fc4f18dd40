"""Makes a testbench's writes land, and its processes wake, on Verilator when they do on Icarus. No line moves."""

import re
from collections import defaultdict
from collections.abc import Iterator

from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import inserted, mask, procedures, scan, statement_end, substituted
from iccoder_agent.mutate.schemata import PACKAGE
from iccoder_agent.repair.closed_loop.call_graph import NOT_INLINED, SUBROUTINE, WORD, CallGraph
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, TARGET

FLAGS = 'bit asked, landed, started, never = $c1("0");'  # In the package.
_ASKED, LANDED, STARTED = f"{PACKAGE}::asked", f"{PACKAGE}::landed", f"{PACKAGE}::started"
_ON_REQUEST = f"always @(edge {_ASKED} or posedge {STARTED})"  # Verilator 5.006 sees no edge at time 0.
_WRITE_OR_WAIT = re.compile(
    rf"\bwait\s*(?P<condition>{BRACKETED})|(?P<write>(?<![<>=!])=(?!=))|[@#]|\b(?:initial|always|task)\b"
)
_PROCESS_OR_WRITE = re.compile(
    r"\b(?P<process>always\w*|initial|task|function|endtask|endmodule)\b|(?P<bracket>[()])|(?P<end>;)"
    rf"|(?P<target>{TARGET}|\{{[^{{}};]*\}})\s*<=\s*+(?P<delay>#\s*(?:{BRACKETED}|[\w.`]++))?+"
    r"(?!@)(?P<value>[^;\"]*);|(?P<blocking>=)|\w+"
)
_WAITS = re.compile(r"^always\s*[^\s@]|(?:[;):]|\b(?:begin|end|else|forever))\s*(?:[@#]|wait\b)")
_DECLARATION = re.compile(r"\b(?:reg|logic|bit|integer|int|byte|longint|time)\b[^;]*;")
_MEMBERS = re.compile(r"\b(?:struct|union)\b[^}]*|\btypedef\b[^;{]*;|\bclass\b.*?\bendclass\b", re.DOTALL)
_DECLARED = re.compile(r"(?<![\w$`.'])[A-Za-z_]\w*(?=\s*[,;=)])")
_NOT_A_NAME = re.compile(rf"=(?:[^,;(){{}}]|{BRACKETED}|\{{[^;]*\}})*")
_LEVEL_LIST = re.compile(r"\balways\s*@\s*(?:\((?P<list>(?:[^()*]|\([^()]*\))+)\)|(?P<name>[A-Za-z_][\w.]*))")


def with_late_writes(text: str) -> str:
    """In an `initial` block or a task, Verilator runs `<=` as `=`, which races with the design's clocked logic.

    So a plain variable gets a stand-by copy, which an `always` block writes to it with the design's registers. Any
    other write waits for a flag that changes with them, which costs a coroutine to compile. See `with_landing`.
    A write with a delay gets a coroutine too, or it would hold up the statements after it.
    """
    masked = mask(text)
    on_time = _parts_of_always_blocks(text, masked)
    writes = [it for it in _writes_in(masked, "initial", "task") if not any(it.start() in task for task in on_time)]
    unordered = list(_unordered_writes(masked))
    plain = _written_whole(declaration_ends(masked), [_parts(it) for it in (*writes, *unordered) if not it["delay"]])
    writes += (it for it in unordered if _parts(it)[0] in plain)
    copies = (
        f" logic [$bits({name})-1:0] {name}__next; bit {name}__due;"
        f" {_ON_REQUEST} if ({name}__due) begin {name} <= {name}__next; {name}__due = 0; end"
        for name in plain
    )
    additions = [(end, (0, 0), copy) for end, copy in zip(plain.values(), copies, strict=True)]

    def late(found: re.Match[str]) -> str:
        parts, value = _parts(found), found["value"]
        if parts[0] in plain and not found["delay"]:
            copied, due = ", ".join(f"{it}__next" for it in parts), " ".join(f"{it}__due = 1;" for it in parts)
            return f" begin {_ASKED} = !{LANDED}; {{{copied}}} = {value}; {due} end ".replace("\n", " ")
        timing, request = (found["delay"], "") if found["delay"] else (f"@({LANDED})", f"{_ASKED} = !{LANDED};")
        forked = " ".join(f"{part} = {timing} {it};" for part, it in _apart(found))
        return f" begin {request} fork {forked} join_none end ".replace("\n", " ")

    additions += ((it.start(), (1, 0), late(it)) for it in writes)
    return inserted(text, additions, (it.span() for it in writes))


def _unordered_writes(masked: str) -> Iterator[re.Match[str]]:
    """In an `always` block that waits, Verilator 5.006 lands a variable's writes in the order of the text.

    So a `valid <= 0` at the end of a loop beats the `valid <= 1` that begins its next round.
    """
    writes = [it for it in _writes_in(masked, "always") if not it["delay"]]
    for process in procedures(masked, "always"):
        own = [it for it in writes if it.start() in process]
        parts = [part for it in own for part in _parts(it)]
        if len(set(parts)) < len(parts) and _WAITS.search(masked[process.start : process.stop]):
            yield from own


def _apart(write: re.Match[str]) -> list[tuple[str, str]]:
    """Each part of a concatenated target with its own value. Verilator would wait once for each."""
    if len(parts := _parts(write)) == 1:
        return [(parts[0], write["value"])]
    shifts = (" + ".join(["0", *(f"$bits({it})" for it in parts[at + 1 :])]) for at in range(len(parts)))
    whole = f"$bits({write['target']})'({write['value']})"
    return [(part, f"{whole} >> {shift}") for part, shift in zip(parts, shifts, strict=True)]


def _parts_of_always_blocks(text: str, masked: str) -> list[range]:
    """The tasks that are only called by `always` blocks that never wait. Their writes land with the block's own."""
    graph = CallGraph(masked)
    tasks, timed = list(SUBROUTINE.finditer(masked)), graph.reaching(_WAITS)
    clocked, others = set[str](), {it[2] for it in tasks if NOT_INLINED in text[it.start() : it.end()]}
    for process in (masked[it.start : it.stop] for it in procedures(masked, "initial", "always")):
        words = set(WORD.findall(process))
        is_clocked = process.startswith("always") and not _WAITS.search(process) and timed.isdisjoint(words)
        (clocked if is_clocked else others).update(words)
    own = graph.reached_from(clocked) - graph.reached_from(others)
    return [range(*it.span()) for it in tasks if it[2] in own]


def _parts(write: re.Match[str]) -> list[str]:
    return [part.strip() for part in write["target"].strip("{}").split(",")]


def declaration_ends(masked: str) -> dict[str, int]:
    """Of the variables that are declared once, and in no process or type."""
    inner, ends = list(procedures(masked, "initial", "always", "task", "function")), defaultdict(list)
    inner += (range(*it.span()) for it in _MEMBERS.finditer(masked))
    for found in _DECLARATION.finditer(masked):
        for name in _DECLARED.findall(_NOT_A_NAME.sub("", found[0])):
            ends[name].append(0 if any(found.start() in it for it in inner) else found.end())
    return {name: end for name, (end, *others) in ends.items() if end and not others}


def _written_whole(declared: dict[str, int], targets: list[list[str]]) -> dict[str, int]:
    """Two writes of one variable must land in their order, and so in one way."""
    plain = {name for parts in targets for name in parts if name in declared}
    while mixed := plain & {
        it for parts in targets if not plain.issuperset(parts) for it in re.findall(r"\w+", str(parts))
    }:
        plain -= mixed
    return {name: declared[name] for name in sorted(plain)}


def with_settled_waits(text: str) -> str:
    """Verilator 5.006 misses a change that the waiting process has just caused, as in `valid = 1; wait (ready)`."""
    masked, additions, has_written = mask(text), [], False
    for found in _WRITE_OR_WAIT.finditer(masked):
        if found["condition"] and has_written:
            condition = " ".join(found["condition"].split())
            settling = f" begin if (!{condition}) begin {_ASKED} = !{LANDED}; @(!{condition} or {LANDED}); end "
            additions += [(found.start(), (1, 0), settling), (statement_end(masked, found.start()), (0, 0), " end ")]
        has_written = bool(found["write"])
    return inserted(text, additions)


def with_landing(source: SourceFile, top: str) -> SourceFile:
    """The top module gets the process that the late writes wait for."""
    ends = (source.text.rfind("endmodule", unit.start, unit.end) for unit in source.facts.units if unit.name == top)
    # With the registers, or Verilator 5.052 would run the requests twice before they land, and lose them.
    start = f"bit iccoder_begun; initial #0 iccoder_begun = 1; always @(posedge iccoder_begun) {STARTED} <= 1;"
    process = f"{start} {_ON_REQUEST} {LANDED} <= {_ASKED}; "
    text = inserted(source.text, [(end, (0, 0), process) for end in ends if end > 0])
    return source if text == source.text else SourceFile(source.path, text, scan(text))


def with_heeded_sensitivity(text: str) -> str:
    """Verilator runs `always @(a)` as `always @*`, unless the list has an edge. A monitor then never wakes."""
    levels = (it for it in _LEVEL_LIST.finditer(mask(text)) if not re.search(r"\b(?:pos|neg)?edge\b", it[0]))
    return substituted(
        levels, lambda it: f"always @({' '.join((it['list'] or it['name']).split())} or posedge {PACKAGE}::never)", text
    )


def _writes_in(masked: str, *kinds: str) -> Iterator[re.Match[str]]:
    """A `<=` in brackets, or after a statement's `=`, is a comparison."""
    position, process, depth, is_value = 0, "", 0, False
    while found := _PROCESS_OR_WRITE.search(masked, position):
        position, process = found.end(), found["process"] or process
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if found["target"] and (depth or is_value):
            position = found.start("value")
        elif found["target"] and process in kinds:
            yield found
        is_value = not found["end"] and (is_value or (bool(found["blocking"]) and not depth))
