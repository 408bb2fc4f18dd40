"""The head of a run's report. A model may pass the whole report back as a log, so it is read here too."""

from iccoder_agent.sim.case import TestCase

_VERDICT, _REASON = "Verdict: ", "Decided by: "
OUTPUT_HEADING = "\nOutput:\n"


def heading(case: TestCase, verdict: str, reason: str) -> list[str]:
    bench = case.testbench
    subject = case.label if case.name == bench else f"{bench}, test {case.label}"
    return [f"{_VERDICT}{verdict} ({subject})", f"{_REASON}{reason[:300]}"]


def log_within(text: str) -> str:
    """The text itself, unless it is a report of ours."""
    if not text.lstrip().startswith(_VERDICT) or f"\n{_REASON}" not in text:
        return text
    return text.partition(OUTPUT_HEADING)[2] or text.partition(_REASON)[2].partition("\n")[0]
