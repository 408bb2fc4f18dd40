"""The HTML page of a regression. It has no script and loads nothing."""

import base64
import hashlib
import time
from collections.abc import Mapping
from importlib import resources
from urllib.parse import quote

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from iccoder_agent import __version__
from iccoder_agent.regress.account import MOST_SUSPECTS, cause
from iccoder_agent.regress.model import Report
from iccoder_agent.ui.terminal import inert


def render_overview(report: Report, pages: Mapping[int, str]) -> str:
    """`pages` names the debug reports beside this page, by the number of their group, from 1."""
    style = _asset("report/report.css") + _asset("regress_reports/overview.css")
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    page = templates.from_string(_asset("regress_reports/overview.html")).render(
        style=Markup(style),
        policy=f"default-src 'none'; style-src 'sha256-{digest}'; base-uri 'none'; form-action 'none'",
        version=__version__,
        report=report,
        headline=_headline(report),
        started=time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(report.started)),
        tests=sorted(report.tests, key=lambda test: (test.passed, not test.failed)),
        group_numbers={test.label: number for number, it in enumerate(report.groups, 1) for test in it.members},
        links={number: quote(name, errors="surrogateescape") for number, name in pages.items()},
        cause=cause,
        most_suspects=MOST_SUSPECTS,
    )
    return inert(page)


def _asset(path: str) -> str:
    return resources.files("iccoder_agent.ui").joinpath(path).read_text(encoding="utf-8")


def _headline(report: Report) -> str:
    total, failed = len(report.tests), sum(test.failed for test in report.tests)
    unfinished = sum(test.verdict == "not_run" for test in report.tests)
    tests = f"{total} test{'s' * (total != 1)}"
    if unfinished:
        return f"{unfinished} of {tests} did not finish" + f", and {failed} failed" * bool(failed)
    if failed:
        return f"{failed} of {tests} failed"
    return f"{tests} passed" if total else "No test falls in this shard"
