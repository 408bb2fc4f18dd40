"""Turns a tool's text into text whose places an editor can jump to from the current folder."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.log.notices import run_diagnostics
from iccoder_agent.trace.result import Debugged


def for_editors(result: ToolResult, workspace: str) -> str:
    structured = result.structured or {}
    diagnostics = [Diagnostic(**item) for item in structured.get("diagnostics", ())]
    files = {item.file for item in diagnostics if item.file}
    if isinstance(result.findings, Debugged):
        files.update(result.findings.sources.files)
        diagnostics += run_diagnostics(result.findings.reason, files)
    # Icarus prints `ERROR: file:line:` at run time, which editors do not know. A long list is cut in the text, too.
    shown = set(result.text.split("\n"))
    missing = [line for line in dict.fromkeys(map(str, diagnostics)) if line not in shown]
    text = "\n".join([result.text, *missing])
    return _from_here(text, files, [*structured.get("vcdPaths", ()), *structured.get("written", ())], workspace)


def path_from_here(path: str, workspace: str) -> str:
    root, here = Path(workspace).resolve(), Path.cwd()
    related = root.is_relative_to(here) or here.is_relative_to(root)
    return os.path.relpath(root / path) if related else str(root / path)


def _from_here(text: str, sources: Collection[str], outputs: Collection[str], workspace: str) -> str:
    """A source is rewritten only before a line number, so that diffs and quoted code stay as they are."""
    names = [rf"{re.escape(path)}(?=:\d)" for path in sources] + [rf"{re.escape(path)}(?=,|$)" for path in outputs]
    if not names:
        return text
    pattern = rf"(?<![^\s(])(?:\./)*({'|'.join(names)})"
    return re.sub(pattern, lambda match: path_from_here(match[1], workspace), text, flags=re.MULTILINE)
