"""Sends each report to its file or stream."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.regress.json_object import json_object
from iccoder_agent.regress.model import Report
from iccoder_agent.ui.regress_reports.annotations import annotations
from iccoder_agent.ui.regress_reports.junit import junit_xml
from iccoder_agent.ui.terminal import console, inert, print_json
from iccoder_agent.workspace.atomic import write_bytes
from iccoder_agent.workspace.paths import Workspace, explained

Destination = str | os.PathLike[str] | None


def write_reports(
    report: Report, workspace: Workspace, worker: Worker, *, junit: Destination, html: Destination, as_json: bool
) -> None:
    """A file that cannot be written costs none of the other reports; its error is raised last."""
    files: list[tuple[str, Destination, Callable[[Path], None]]] = [
        ("JUnit report", junit, lambda path: _write(path, junit_xml(report))),
        ("Report", html, partial(_write_pages, report, workspace, worker)),
    ]
    written, problems = [], []
    for title, given, write in files:
        if given is not None:
            path = Path(os.path.realpath(given))
            try:
                write(path)
                written.append(f"{title}: {path}")
            except IccoderError as error:
                problems.append(str(error))
    if as_json:
        print_json(json_object(report))
    for line in written:
        console(stderr=as_json).print(inert(line))
    if os.environ.get("GITHUB_ACTIONS", "") not in ("", "false"):
        for line in annotations(report, workspace.root):  # The runner reads commands from both streams.
            print(line, file=sys.stderr if as_json else sys.stdout, flush=True)
    if problems:
        raise IccoderError(" ".join(problems))


def _write_pages(report: Report, workspace: Workspace, worker: Worker, path: Path) -> None:
    # Jinja2 and Pygments are slow to import.
    from iccoder_agent.ui.failure_wave import failure_excerpt
    from iccoder_agent.ui.regress_reports.overview import render_overview
    from iccoder_agent.ui.report.page import render_report

    pages = {}
    for number, group in enumerate(report.groups, 1):
        if found := group.debugged:
            # Whoever interrupted is waiting, and CI soon follows its signal with a kill.
            excerpt = None if report.interrupted else failure_excerpt(worker, workspace, found, Cancel())
            pages[number] = f"{path.stem}.failure-{number}.html"
            _write(path.with_name(pages[number]), render_report(found, excerpt, group.members[0].log_tail))
    _write(path, render_overview(report, pages))
    # Those of an earlier run would be published as if they were of this one.
    ours = re.compile(rf"{re.escape(path.stem)}\.failure-\d+\.html")
    with suppress(OSError):
        for name in set(filter(ours.fullmatch, os.listdir(path.parent))).difference(pages.values()):
            path.with_name(name).unlink()


def _write(path: Path, text: str) -> None:
    with explained(str(path), "write"):
        path.parent.mkdir(parents=True, exist_ok=True)
    write_bytes(Workspace(path.parent), path.name, text.encode("utf-8", "backslashreplace"))
