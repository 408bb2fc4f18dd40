"""An editor's prompt, with its mentions of files and selections, as one message."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import schema

from iccoder_agent.embedded.dialog import fenced


def read_prompt(blocks: Sequence[Any], root: Path) -> tuple[str, list[str]]:
    """The message, and the kinds of what could not go into it."""
    words, quoted, left_out = [], [], []
    for block in blocks:
        resource = getattr(block, "resource", None)
        if isinstance(block, schema.TextContentBlock):
            words.append(block.text)
        elif isinstance(block, schema.ResourceContentBlock):
            words.append(_mention(block.uri, root))
        elif isinstance(resource, schema.TextResourceContents):
            words.append(name := _mention(resource.uri, root))
            quoted.append(f"{name}, as the editor has it:\n{fenced(resource.text)}")
        else:
            left_out.append(block.type)
    return "\n\n".join([" ".join(word.strip(" ") for word in words), *quoted]).strip(), left_out


def _mention(uri: str, root: Path) -> str:
    parts = urlsplit(uri)
    path = Path(unquote(parts.path)).resolve()
    name = path.relative_to(root).as_posix() if parts.scheme == "file" and path.is_relative_to(root) else uri
    return f'"{name}"' if " " in name else name
