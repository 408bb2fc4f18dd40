"""The words that the reports share."""

from iccoder_agent.regress.model import TestResult

MOST_SUSPECTS = 5


def cause(test: TestResult) -> str:
    """Why it does not count as passed, in a line."""
    if test.verdict == "not_run":
        return "The regression was interrupted before this test finished."
    return test.first_error or test.verdict.replace("_", " ")


def account(test: TestResult) -> str:
    """The cause, where to look, and how to see it again."""
    lines = [cause(test)]
    for rank, suspect in enumerate(test.suspects[:MOST_SUSPECTS], 1):
        lines += [f"{suspect.place}: #{rank} {suspect.source}", f"    {suspect.reason}"]
    lines += (f"Note: {note}" for note in test.notes)
    lines += (f"{title}: {value}" for title, value in (("Dump", test.dump), ("Rerun", test.rerun)) if value)
    return "\n".join(lines)
