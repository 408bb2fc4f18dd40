"""A step as an editor shows it: its kind, its places and its content."""

import os
import re
from pathlib import Path
from typing import Any

from acp import schema

from iccoder_agent.embedded.dialog import fenced
from iccoder_agent.session.step_table import Status, Step

_KINDS = {
    "file_read": "read", "knowledge_load": "read", "waveform_summary": "read", "waveform_query": "read",
    "waveform_diff": "read", "file_write": "edit", "file_edit": "edit", "knowledge_save": "edit",
    "file_delete": "delete", "file_list": "search", "file_search": "search", "design_query": "search",
    "waveform_trace": "search", "simulation": "execute", "regress": "execute", "fix_search": "execute",
    "lint": "execute", "syntax_check": "execute",
}  # fmt: skip
_STATUSES: dict[Status, str] = {
    "running": "in_progress", "waiting_confirm": "pending", "ok": "completed", "fail": "failed", "declined": "failed",
}  # fmt: skip
_PLACE = re.compile(r"^\s*(?:Fix \d+: )?([^:\n]+):(\d+):", re.MULTILINE)
_MOST_PLACES = 10


def step_fields(step: Step, call_id: str, root: Path) -> dict[str, Any]:
    """Those that a call's start, its updates and its permission request share."""
    fields = {"tool_call_id": call_id, "title": step.label, "kind": _KINDS.get(step.name, "other")}
    fields |= {"status": _STATUSES[step.status]}
    content = [text_content(fenced(step.detail))] if step.detail else None
    return fields | {"raw_input": step.arguments, "locations": _places(step, root), "content": content}


def text_content(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=schema.TextContentBlock(text=text))


def _places(step: Step, root: Path) -> list[schema.ToolCallLocation]:
    given = step.arguments if isinstance(step.arguments, dict) else {}
    line = given.get("startLine")
    named = [(given.get(name), line if type(line) is int and line > 0 else None) for name in ("path", "tbPath")]
    if step.name != "file_read":  # Its text is the file's own.
        named = [*((file, int(number[:9])) for file, number in _PLACE.findall(step.detail)), *named]
    paths = dict.fromkeys((os.path.normpath(root / file), line) for file, line in named if isinstance(file, str))
    return [
        schema.ToolCallLocation(path=path, line=line)
        for path, line in paths
        if path.startswith(f"{root}/") and (os.path.isfile(path) or step.name == "file_write")
    ][:_MOST_PLACES]
