"""The file tools and the knowledge tools."""

import os
from typing import Annotated

from msgspec import Meta

from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.tool import Arguments, Context, Tool, ToolResult
from iccoder_agent.wave.names import split_list
from iccoder_agent.workspace import knowledge

_SMALL_FILE = 1 << 16

FilePath = Annotated[str, Meta(description="Relative to the workspace.", min_length=1)]


class PathArguments(Arguments):
    path: FilePath


class WriteArguments(Arguments):
    path: FilePath
    content: Annotated[str, Meta(description="The file's whole new text.")]


class ListArguments(Arguments):
    path: Annotated[str, Meta(description="The folder to list.")] = "."
    extension: Annotated[str, Meta(description="Such as v, .v or v,sv.")] = ""


class KnowledgeArguments(Arguments):
    data: Annotated[str, Meta(description="JSON text.")]


def _is_small(context: Context, arguments: PathArguments) -> bool:
    """Only a hint: the read itself checks the path."""
    try:
        return os.stat(os.path.join(context.workspace.root, arguments.path)).st_size <= _SMALL_FILE
    except (OSError, ValueError):
        return False


def _write(context: Context, _: WriteArguments) -> ToolResult:
    change = context.commit()
    if change.old == change.new:
        return ToolResult(f"{change.path} already has this content.")
    verb = "Created" if change.old is None else "Wrote"
    return ToolResult(f"{verb} {change.path} ({len(change.new or b'')} bytes).", changed=(change.path,))


def _delete(context: Context, _: PathArguments) -> ToolResult:
    path = context.commit().path
    return ToolResult(f"Deleted {path}. `iccoder-agent undo` brings it back.", changed=(path,))


def _list(context: Context, arguments: ListArguments) -> ToolResult:
    workspace = context.workspace
    top = workspace.resolve(arguments.path)
    if workspace.find_file(top):
        raise IccoderError(f"{top} is a file; give a folder, or read it with file_read.")
    suffixes = tuple("." + item.lstrip("*.").lower() for item in split_list(arguments.extension) if item.strip("*."))
    files = [path for path in workspace.walk(top) if not suffixes or path.lower().endswith(suffixes)]
    return ToolResult("\n".join(files) or f"No matching file under {top}.", structured={"files": files})


def _save_knowledge(context: Context, _: KnowledgeArguments) -> ToolResult:
    assert context.change
    knowledge.keep_previous(context.workspace, context.change)
    change = context.commit()
    return ToolResult(f"Saved {change.path} ({len(change.new or b'')} bytes).", changed=(change.path,))


FILE_READ = Tool(
    "file_read",
    "read",
    "Read a text file, whole, with LF line ends, whatever its encoding.",
    PathArguments,
    "Read {path}",
    lambda context, arguments: ToolResult(context.editor.read(arguments.path)),
    never_cut=True,
    is_quick=_is_small,
)
FILE_WRITE = Tool(
    "file_write",
    "write",
    "Create or replace a file. It keeps its encoding, line ends and permissions. "
    "Refused if the file changed since this task last read it.",
    WriteArguments,
    "Write {path}",
    _write,
    plan=lambda context, arguments: context.editor.plan_write(arguments.path, arguments.content),
)
FILE_DELETE = Tool(
    "file_delete",
    "delete",
    "Delete one file. The user can undo it.",
    PathArguments,
    "Delete {path}",
    _delete,
    plan=lambda context, arguments: context.editor.plan_delete(arguments.path),
)
FILE_LIST = Tool(
    "file_list",
    "read",
    "List the files under a folder, recursively.",
    ListArguments,
    "List files {path}",
    _list,
    rest="ask for less, with a subfolder as path or with extension",
)
KNOWLEDGE_SAVE = Tool(
    "knowledge_save",
    "write",
    "Store the project's knowledge graph in .iccoder/knowledge.json.",
    KnowledgeArguments,
    "Save the knowledge file",
    _save_knowledge,
    plan=lambda context, arguments: knowledge.plan_save(context.workspace, arguments.data),
)
KNOWLEDGE_LOAD = Tool(
    "knowledge_load",
    "read",
    "Read the project's knowledge graph; {} if there is none.",
    Arguments,
    "Load the knowledge file",
    lambda context, _: ToolResult(knowledge.load(context.workspace) or "{}"),
    never_cut=True,
)
