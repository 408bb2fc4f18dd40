"""Lint findings as SARIF 2.1.0, which code hosts and editors show beside the lines."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from iccoder_agent import __version__
from iccoder_agent.sim.diagnostic import Diagnostic

OPENING = '{"$schema": "https://json.schemastore.org/sarif-2.1.0.json"'


def sarif(diagnostics: Sequence[Diagnostic], root: Path) -> str:
    rules = [{"id": rule} for rule in sorted({item.rule for item in diagnostics})]
    run = {
        "tool": {"driver": {"name": "iccoder-agent", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {"WORKSPACE": {"uri": root.as_uri().rstrip("/") + "/"}},
        "results": [_result(item) for item in diagnostics],
    }
    return f'{OPENING}, "version": "2.1.0", "runs": {json.dumps([run], indent=2)}}}\n'


def _result(item: Diagnostic) -> dict[str, Any]:
    text = f"{item.message}. Likely fix: {item.fix}." if item.fix else item.message
    escaped = text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")  # Or `m[i](…)` would be a link.
    place = {
        "artifactLocation": {"uri": quote(item.file, errors="surrogateescape"), "uriBaseId": "WORKSPACE"},
        "region": {"startLine": max(1, item.line)},
    }
    locations = [{"physicalLocation": place}] if item.file else []
    return {"ruleId": item.rule, "level": item.severity, "message": {"text": escaped}, "locations": locations}
