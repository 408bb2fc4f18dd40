"""JUnit XML, within Jenkins's junit-10.xsd."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from iccoder_agent.regress.account import account, cause
from iccoder_agent.regress.model import Report, TestResult
from iccoder_agent.ui.terminal import inert

_NOT_JUDGED = ("compile_error", "error", "not_run")  # Never <skipped>, which every CI service shows as green.
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def junit_xml(report: Report) -> str:
    elements = [element for test in report.tests for element in _elements(test)]
    kinds = Counter(child.tag for element in elements for child in element)
    totals = {
        "name": "iccoder-agent regress",
        "tests": str(len(elements)),
        "failures": str(kinds["failure"]),
        "errors": str(kinds["error"]),
        "time": f"{report.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    started = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(report.started))
    suite = SubElement(root, "testsuite", totals, skipped=str(kinds["skipped"]), timestamp=started)
    suite.extend(elements)
    if report.notes:
        SubElement(suite, "system-err").text = _text("\n".join(report.notes))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _elements(test: TestResult) -> Iterator[Element]:
    """One for each of its cases, and one for the whole unless those tell the whole story."""
    cases = () if test.expect_fail else test.cases
    first_failed = next((case for case in cases if case.verdict == "fail"), None)
    for case in cases:
        element = _element(
            test, case.name if test.label == test.testbench else f"{test.label}: {case.name}", case.seconds
        )
        if case.verdict == "skipped":
            SubElement(element, "skipped")
        elif case.verdict == "fail":
            failure = SubElement(element, "failure", type=test.verdict, message=_text(case.message))
            failure.text = _text(account(test) if case is first_failed else case.message)  # The one that was traced.
        if case is first_failed and test.log_tail:
            SubElement(element, "system-out").text = _text(test.log_tail)
        yield element
    if cases and (test.verdict == "pass" or (test.verdict == "fail" and first_failed)):
        return
    element, kind = _element(test, test.label, test.seconds), _kind(test)
    if kind:
        SubElement(element, kind, type=test.verdict, message=_text(cause(test))).text = _text(account(test))
    if output := (test.log_tail if kind else _remark(test)):
        SubElement(element, "system-out").text = _text(output)
    yield element


def _element(test: TestResult, name: str, seconds: float) -> Element:
    return Element("testcase", name=_text(name), classname=_class_name(test), time=f"{seconds:.3f}")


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
