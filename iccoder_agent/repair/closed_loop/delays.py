"""Rewrites a testbench's waits and times that Verilator refuses or miscounts. No line moves."""

import re

from iccoder_agent.design.scan import inserted, mask, procedures, substituted
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, TARGET

# A number below 1000 fits in 32 bits of ticks, at any usual precision.
_LONG_DELAY = re.compile(rf"#\s*({BRACKETED}|`?[A-Za-z_][\w.]*|\d[\d_]{{3,}}(?![\w.']))")
_DELAYED_WRITE = re.compile(rf"(?P<target>{TARGET})\s*<=\s*#\s*(?P<delay>{BRACKETED})(?P<value>[^;\"]*);")
_TIME = re.compile(r"\$(?:real)?time(?![\w$]|\s*\()")
_TIMES = {"$time": "$unsigned(longint'($realtime))", "$realtime": "($realtime / 1.0)"}
_REPEATED_EVENT = re.compile(
    rf"(?P<target>{TARGET})\s*<=\s*(?P<events>repeat\s*{BRACKETED}\s*@\s*{BRACKETED})(?P<value>[^;\"]*);"
)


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
