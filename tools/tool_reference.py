"""Rewrites the generated parts of docs/tools.md from the tools' declarations."""

import json
import re
from pathlib import Path
from typing import Any

from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.tool import Tool

PAGE = Path(__file__).resolve().parent.parent / "docs/tools.md"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_EMPTY: dict[str, object] = {"object": {}, "array": []}
_BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤"}


def refreshed(page: str) -> str:
    if odd := TOOLS.keys() ^ {block[2] for block in _BLOCK.finditer(page)}:
        raise SystemExit(f"{PAGE.name} needs one section for each tool; add or remove {', '.join(sorted(odd))}.")
    return _BLOCK.sub(lambda block: block[1] + _reference(TOOLS[block[2]]) + block[3], page)


def _reference(tool: Tool[Any]) -> str:
    schema = tool.schema()
    rows = [_row(name, field, name in schema["required"]) for name, field in schema["properties"].items()]
    table = ["| Argument | Type | Default | Meaning |", "|---|---|---|---|", *rows] if rows else ["No arguments."]
    return "\n".join([_escaped(tool.description), "", f"Effect: `{tool.effect}`.", "", *table, "", ""])


def _row(name: str, field: dict[str, Any], required: bool) -> str:
    field = field.get("anyOf", [{}])[0] | field  # An optional one may also be null.
    field = {"type": ", ".join(field.get("enum", ()))} | field
    kind = ", ".join([field["type"], *(f"{sign} {field[key]}" for key, sign in _BOUNDS.items() if key in field)])
    default = "required" if required else f"`{json.dumps(field.get('default', _EMPTY.get(field['type'])))}`"
    return f"| `{name}` | {kind} | {default} | {_escaped(field['description'])} |"


def _escaped(text: str) -> str:
    return re.sub(r"[<|*]", r"\\\g<0>", text)


if __name__ == "__main__":
    PAGE.write_text(refreshed(PAGE.read_text("utf-8")), "utf-8")
