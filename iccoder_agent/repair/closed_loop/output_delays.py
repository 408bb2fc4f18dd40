"""Drops the delays of gates, nets and registers, or gives them a form that Verilator is fast at. No line moves."""

import re
from collections.abc import Iterator

from iccoder_agent.design.scan import inserted, mask, substituted
from iccoder_agent.design.sources import Sources
from iccoder_agent.repair.closed_loop.scheduling import STARTED
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, TARGET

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
