"""The object that `regress --json` prints."""

from typing import Any

from iccoder_agent.regress.account import cause
from iccoder_agent.regress.model import Group, Report, TestResult


def json_object(report: Report) -> dict[str, Any]:
    return {
        "passed": report.passed,
        "interrupted": report.interrupted,
        "seconds": round(report.seconds, 3),
        "tests": [_test(test) for test in report.tests],
        "groups": [_group(group) for group in report.groups],
        "notes": report.notes,
    }


def _test(test: TestResult) -> dict[str, Any]:
    common: dict[str, Any] = {
        "name": test.name,
        "testbench": test.testbench,
        "seed": test.seed,
        "verdict": test.verdict,
        "passed": test.passed,
        "expectFail": test.expect_fail,
        "cached": test.cached,
        "seconds": round(test.seconds, 3),
        "notes": list(test.notes),
    }
    if test.cases:
        common["cases"] = [
            {"name": case.name, "verdict": case.verdict, "message": case.message, "seconds": round(case.seconds, 3)}
            for case in test.cases
        ]
    return common if test.passed else common | _evidence(test) | {"logTail": test.log_tail}


def _group(group: Group) -> dict[str, Any]:
    members = [{"name": test.name, "seed": test.seed} for test in group.members]
    return {"signature": group.signature, "tests": members, **_evidence(group.members[0]), "note": group.note}


def _evidence(test: TestResult) -> dict[str, Any]:
    suspects = [suspect.as_json() for suspect in test.suspects]
    return {"firstError": cause(test), "suspects": suspects, "dump": test.dump, "rerun": test.rerun}
