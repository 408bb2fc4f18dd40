"""The rules by name, and a finding of one."""

from iccoder_agent.design.expressions import Span
from iccoder_agent.sim.diagnostic import Diagnostic

# Each with the warnings of Verilator whose `lint_off` waives it too.
RULES: dict[str, tuple[str, ...]] = {
    "latch": ("LATCH", "CASEINCOMPLETE"),
    "multiple-drivers": ("MULTIDRIVEN",),
    "undriven": ("UNDRIVEN", "PINMISSING", "PINCONNECTEMPTY"),
    "implicit-net": ("IMPLICIT",),
    "combinational-loop": ("UNOPTFLAT",),
    "truncation": ("WIDTH", "WIDTHTRUNC"),
    "literal-overflow": ("WIDTH", "WIDTHTRUNC"),
    "constant-comparison": ("WIDTH", "CMPCONST", "UNSIGNED"),
    "index-range": ("SELRANGE",),
    "port-width": ("WIDTH", "WIDTHTRUNC", "WIDTHEXPAND"),
    "sensitivity": (),
    "blocking-race": ("BLKSEQ",),
    "duplicate-state": ("CASEOVERLAP",),
    "unreachable-state": (),
    "clock-crossing": (),
    "precedence": (),
    "empty-body": (),
    "suspect-expression": (),
    "unknown-module": (),
    "nonstandard": (),
    "icarus": (),
    "waiver": (),
}


def warning(rule: str, span: Span, message: str, fix: str, subject: str = "") -> Diagnostic:
    """Of findings with one rule, line and subject, as in several instances, only the first is shown."""
    assert rule in RULES
    return Diagnostic("warning", span.file, span.line, message, subject=subject, rule=rule, fix=fix)


def place_beside(other: Span, here: Span) -> str:
    return f"line {other.line}" if other.file == here.file else f"{other.file}:{other.line}"
