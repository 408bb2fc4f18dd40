"""JUnit XML, within Jenkins's junit-10.xsd."""

import re
import time
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from iccoder_agent.regress.model import Report, TestResult
from iccoder_agent.ui.regress_reports.account import account, cause
from iccoder_agent.ui.terminal import inert

_NOT_JUDGED = ("compile_error", "error", "not_run")  # Never <skipped>, which every CI service shows as green.
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def junit_xml(report: Report) -> str:
    kinds = [_kind(test) for test in report.tests]
    totals = {
        "name": "iccoder-agent regress",
        "tests": str(len(kinds)),
        "failures": str(kinds.count("failure")),
        "errors": str(kinds.count("error")),
        "time": f"{report.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    started = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(report.started))
    suite = SubElement(root, "testsuite", totals, skipped="0", timestamp=started)
    for test, kind in zip(report.tests, kinds, strict=True):
        case = SubElement(
            suite, "testcase", name=_text(test.label), classname=_class_name(test), time=f"{test.seconds:.3f}"
        )
        if kind:
            SubElement(case, kind, type=test.verdict, message=_text(cause(test))).text = _text(account(test))
        if output := (test.log_tail if kind else _remark(test)):
            SubElement(case, "system-out").text = _text(output)
    if report.notes:
        SubElement(suite, "system-err").text = _text("\n".join(report.notes))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _class_name(test: TestResult) -> str:
    """CI servers split it at dots into packages and a class, so folders are the packages and the file is the class."""
    path = PurePosixPath(test.testbench)
    return _text(".".join(part.replace(".", "_") for part in (*path.parent.parts, path.stem)))


def _kind(test: TestResult) -> str | None:
    if test.passed:
        return None
    return "error" if test.verdict in _NOT_JUDGED else "failure"


def _remark(test: TestResult) -> str:
    """What sets a pass apart from an ordinary one."""
    if test.cached:
        return "Passed earlier with the same inputs, and was not run again."
    if test.verdict == "pass":
        return ""
    return "Failed, as expected." if test.expect_fail else "The log says neither that it passed nor that it failed."


def _text(text: str) -> str:
    return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], inert(text))
