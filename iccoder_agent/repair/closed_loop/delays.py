"""Rewrites the delays that Verilator refuses, miscounts or is slow at. No line moves."""

import re
from collections.abc import Iterator

from iccoder_agent.design.scan import inserted, mask, procedures, substituted
from iccoder_agent.design.sources import Sources
from iccoder_agent.repair.closed_loop.idioms import BRACKETED, TARGET
from iccoder_agent.repair.closed_loop.scheduling import STARTED

# A number below 1000 fits in 32 bits of ticks, at any usual precision.
_LONG_DELAY = re.compile(rf"#\s*({BRACKETED}|`?[A-Za-z_][\w.]*|\d[\d_]{{3,}}(?![\w.']))")
_DELAYED_WRITE = re.compile(rf"(?P<target>{TARGET})\s*<=\s*#\s*(?P<delay>{BRACKETED})(?P<value>[^;\"]*);")
_TIME = re.compile(r"\$(?:real)?time(?![\w$]|\s*\()")
_TIMES = {"$time": "$unsigned(longint'($realtime))", "$realtime": "($realtime / 1.0)"}
_REPEATED_EVENT = re.compile(
    rf"(?P<target>{TARGET})\s*<=\s*(?P<events>repeat\s*{BRACKETED}\s*@\s*{BRACKETED})(?P<value>[^;\"]*);"
)
_PROCESS_OR_DELAY = re.compile(
    r"\b(?P<process>always(?:_ff)?|initial|task)\b|(?:(?<=<=)|\b(?P<assign>assign))\s*#\s*(?:[\w.`]+|\([^()\n]*\))",
)
_HOLD_TIME = re.compile(r"\s*#\s*\(?\s*(?:1|0\.\d+)\s*\)?")
_DELAYED_NET = re.compile(
    r"(?:;|\b(?:begin(?:\s*:\s*\w+)?|end\w*))\s*(?P<head>(?:assign|(?P<wire>wire\b[^#;=]*))\s*"
    rf"(?P<delay>#\s*(?:[\w.`]+|\([^(),:]*\)))\s*(?P<target>{TARGET}))\s*=(?P<value>[^;]*)(?=;)"
)
_GATES = {
    "buf": ("", ""), "not": ("~", ""), "and": ("", "&"), "nand": ("~", "&"), "or": ("", "|"), "nor": ("~", "|"),
    "xor": ("", "^"), "xnor": ("~", "^"),
}  # fmt: skip
_DELAYED_GATE = re.compile(
    rf"\b(?P<gate>{'|'.join(_GATES)})\s*(?P<delay>#\s*(?:[\w.`]++|\([^(),:]*\)))\s*\w*\s*(?P<terminals>{BRACKETED})\s*;"
)
_TERMINAL = re.compile(rf"(?:[^,({{]|{BRACKETED}|\{{[^}}]*\}})+")
_FLOATS_OR_GOES_ON = re.compile(rf"'[bhoBHO]?\s*[zZ]|,\s*{TARGET}\s*=(?!=)")


def with_plain_delays(text: str) -> str:
    """Verilator 5.006 crashes on a call in the delay of an assignment."""

    def computed_first(found: re.Match[str]) -> str:
        delay = f"begin real iccoder_delay; iccoder_delay = {found['delay']};"
        return f" {delay} {found['target']} <= #(iccoder_delay) {found['value']}; end ".replace("\n", " ")

    calling = (it for it in _DELAYED_WRITE.finditer(mask(text)) if re.search(r"\w\s*\(|\$", it["delay"]))
    return substituted(calling, computed_first, text)


def with_forks_for_repeats(text: str) -> str:
    """Verilator has no `a <= repeat (n) @(…) b`. The value is then taken late, but it is mostly a constant."""

    def forked(found: re.Match[str]) -> str:
        write = f"{found['target']} <= {found['value']};"
        return f" fork begin {found['events']}; {write} end join_none ".replace("\n", " ")

    return substituted(_REPEATED_EVENT.finditer(mask(text)), forked, text)


def with_exact_times(text: str) -> str:
    """Verilator 5.006 cuts off the fraction of `$time`, which should be rounded, and of `$realtime` in a product."""
    return substituted(_TIME.finditer(mask(text)), lambda found: _TIMES[found[0]], text)


def with_wide_delays(text: str) -> str:
    """Verilator 5.006 scales a delay in 32 bits, so with picoseconds a watchdog of 5 ms fires after 0.7 ms."""
    masked, spans = mask(text), set[tuple[int, int]]()
    for process in procedures(masked, "initial", "always", "task"):
        spans.update(it.span(1) for it in _LONG_DELAY.finditer(masked, process.start, process.stop))
    return inserted(text, [it for start, end in spans for it in ((start, (1, 0), "(64'd0 + "), (end, (0, 0), ")"))])


def with_gates_as_assignments(text: str) -> str:
    """Those with a delay, which are then treated like any delayed `assign`."""

    def assignment(found: re.Match[str]) -> str:
        output, *inputs = _TERMINAL.findall(found["terminals"][1:-1])
        negation, joint = _GATES[found["gate"]]
        value = f"{negation}({joint.join(f'({it})' for it in inputs)})"
        is_plain = joint or len(inputs) == 1  # A buffer may have several outputs.
        return " ".join((f"assign {found['delay']} {output} = {value};" if is_plain else found[0]).split())

    return substituted(_DELAYED_GATE.finditer(mask(text)), assignment, text)


def with_delays_as_processes(text: str) -> str:
    """Verilator 5.006 starts a coroutine for `assign #2` whenever anything changes. A few can cost minutes.

    Unlike the assignment, the process lets through a pulse that is shorter than its delay.
    """
    additions, heads = [], []
    for found in _DELAYED_NET.finditer(mask(text)):
        if not _FLOATS_OR_GOES_ON.search(found["value"]):
            (start, end), target = found.span("head"), " ".join(found["target"].split())
            early, late, kind = f"iccoder_early{start}", f"iccoder_late{start}", f"[$bits({target})-1:0]"
            declared = f"{' '.join(found['wire'].split())} {target}; " if found["wire"] else ""
            delay = " ".join(found["delay"].split())
            change = f"@({early} or posedge {STARTED})"
            process = f"; logic {kind} {late}; always begin {late} <= {delay} {early}; {change}; end"
            additions += [(start, (0, 0), f"{declared}wire {kind} {early}")]
            additions += [(found.end(), (0, 0), f"{process} assign {target} = {late}")]
            heads.append((start, end))
    return inserted(text, additions, heads)


def has_output_delays(sources: Sources) -> bool:
    return any(any(_output_delays(it.text, path in sources.bench_files)) for path, it in sources.files.items())


def without_output_delays(text: str, *, is_bench: bool) -> str:
    return substituted(_output_delays(text, is_bench), lambda found: f"{found['assign'] or ''} ", text)


def _output_delays(text: str, is_bench: bool) -> Iterator[re.Match[str]]:
    """Only on `assign` and in `always` blocks: elsewhere, Verilator would run a bare `<=` as `=`, and so race.

    A testbench's longer delays are a model's latency, without which even the right design might fail.
    """
    is_always = False
    for found in _PROCESS_OR_DELAY.finditer(mask(text)):
        if found["process"]:
            is_always = found["process"].startswith("always")
        elif found["assign"]:
            yield from () if is_bench else (found,)
        elif is_always and (not is_bench or _HOLD_TIME.fullmatch(found[0])):
            yield found
