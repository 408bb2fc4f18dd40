"""The words that the reports share."""

from collections import Counter

from iccoder_agent.regress.model import Group, Report, TestResult

MOST_SUSPECTS = 5
_SHOWN_MEMBERS, _SHOWN_NOTES = 5, 8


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


def tell_report(report: Report) -> str:
    lines = [totals(report)]
    for number, group in enumerate(report.groups, 1):
        lines += [group_heading(number, group), account(group.members[0]), *filter(None, [group.note])]
    return "\n".join([*lines, *note_lines(report)])


def group_heading(number: int, group: Group) -> str:
    members = group.members
    more = f" and {len(members) - _SHOWN_MEMBERS} more" if len(members) > _SHOWN_MEMBERS else ""
    return f"{number}. {outcome(members[0])}: {', '.join(test.label for test in members[:_SHOWN_MEMBERS])}{more}"


def note_lines(report: Report) -> list[str]:
    noted: dict[str, list[str]] = {}
    for test in report.tests:
        for note in test.notes:
            noted.setdefault(note, []).append(test.name)
    lines = []
    for note, names in list(noted.items())[:_SHOWN_NOTES]:
        more = f" and {len(set(names)) - 1} more" if len(set(names)) > 1 else ""
        lines.append(f"Note on {names[0]}{more}: {note}")
    if len(noted) > _SHOWN_NOTES:
        lines.append(f"Note: {len(noted) - _SHOWN_NOTES} more notes on tests are in --json and the reports.")
    return [*lines, *(f"Note: {note}" for note in report.notes)]


def outcome(test: TestResult) -> str:
    if test.expect_fail and test.verdict in ("pass", "fail"):
        return "expected fail" if test.passed else "UNEXPECTED PASS"
    word = test.verdict.replace("_", " ")
    return word if test.passed else word.upper()


def totals(report: Report) -> str:
    def kind(test: TestResult) -> str:
        if test.passed:
            return "failed as expected" if test.expect_fail else "passed"
        return "not run" if test.verdict == "not_run" else "failed"

    counts, cached = Counter(map(kind, report.tests)), sum(test.cached for test in report.tests)
    parts = [f"{counts[name]} {name}" for name in ("passed", "failed as expected", "failed", "not run") if counts[name]]
    words = (", ".join(parts) or "This shard has no tests") + (f" ({cached} cached)" if cached else "")
    return f"{'Interrupted: ' if report.interrupted else ''}{words}, in {report.seconds:.1f} s."
