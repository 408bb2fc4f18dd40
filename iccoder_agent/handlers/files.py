"""The file tools and the knowledge tools."""

import os
from typing import Annotated

from msgspec import Meta

from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers import results
from iccoder_agent.handlers.tool import Arguments, Context, Tool, ToolResult
from iccoder_agent.wave.names import split_list
from iccoder_agent.workspace import knowledge
from iccoder_agent.workspace.replacing import line_list
from iccoder_agent.workspace.search import not_searched, search_files

_SMALL_FILE = 1 << 16
_DUMPS = (".vcd", ".fst", ".vcd.gz")

FilePath = Annotated[str, Meta(description="Relative to the workspace.", min_length=1)]
Extension = Annotated[str, Meta(description="Such as v, .v or v,sv.")]


class PathArguments(Arguments):
    path: FilePath


class ReadArguments(PathArguments):
    start_line: Annotated[int, Meta(description="The first line, counting from 1.", ge=1)] = 1
    line_count: Annotated[int, Meta(description="How many lines; all the rest if left out.", ge=1)] | None = None


class EditArguments(PathArguments):
    old_text: Annotated[str, Meta(description="Exactly as file_read gives it, and in one place only.", min_length=1)]
    new_text: Annotated[str, Meta(description="What takes its place.")]
    replace_all: Annotated[bool, Meta(description="Replace it in every place.")] = False


class SearchArguments(Arguments):
    pattern: Annotated[str, Meta(description="A Python regular expression; (?i) ignores case.", min_length=1)]
    path: Annotated[str, Meta(description="A file or a folder.")] = "."
    extension: Extension = ""


class WriteArguments(Arguments):
    path: FilePath
    content: Annotated[str, Meta(description="The file's whole new text.")]


class ListArguments(Arguments):
    path: Annotated[str, Meta(description="The folder to list.")] = "."
    extension: Extension = ""


class KnowledgeArguments(Arguments):
    data: Annotated[str, Meta(description="JSON text.")]


def _is_small(context: Context, arguments: PathArguments) -> bool:
    """Only a hint: the read itself checks the path."""
    try:
        return os.stat(os.path.join(context.workspace.root, arguments.path)).st_size <= _SMALL_FILE
    except (OSError, ValueError):
        return False


def _read(context: Context, arguments: ReadArguments) -> ToolResult:
    text, total = context.editor.read_lines(arguments.path, arguments.start_line, arguments.line_count)
    return ToolResult(text, structured={"totalLines": total})


def _edit(context: Context, _: EditArguments) -> ToolResult:
    change = context.commit()
    lines = list(change.lines)
    return ToolResult(f"Edited {change.path} at {line_list(lines)}.", False, {"lines": lines}, changed=(change.path,))


def _search(context: Context, arguments: SearchArguments) -> ToolResult:
    workspace = context.workspace
    top = workspace.resolve(arguments.path)
    paths = [top] if workspace.find_file(top) else _files_under(context, top, arguments.extension)
    dumps = [path for path in paths if path != top and not arguments.extension and path.lower().endswith(_DUMPS)]
    paths = sorted(set(paths).difference(dumps))
    found = context.worker.call(search_files, workspace, paths, arguments.pattern, cancel=context.cancel)
    notes = [*found.notes, not_searched(dumps, "dumps")] if dumps else found.notes
    lines = [f"{file}:{line}: {text}" for file, line, text in found.shown] or [f"No match in {len(paths)} files."]
    matches = [{"file": file, "line": line, "text": text} for file, line, text in found.shown]
    text = "\n".join([*lines, *(f"Note: {note}" for note in notes)])
    return ToolResult(text, structured={"matches": matches, "total": found.total, "notes": notes})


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
    files = _files_under(context, top, arguments.extension)
    return ToolResult("\n".join(files) or f"No matching file under {top}.", structured={"files": files})


def _files_under(context: Context, top: str, extension: str) -> list[str]:
    suffixes = tuple("." + item.lstrip("*.").lower() for item in split_list(extension) if item.strip("*."))
    return [path for path in context.workspace.walk(top) if not suffixes or path.lower().endswith(suffixes)]


def _save_knowledge(context: Context, _: KnowledgeArguments) -> ToolResult:
    assert context.change
    knowledge.keep_previous(context.workspace, context.change)
    change = context.commit()
    return ToolResult(f"Saved {change.path} ({len(change.new or b'')} bytes).", changed=(change.path,))


FILE_READ = Tool(
    "file_read",
    "read",
    "Read a text file, or some of its lines, with LF line ends, whatever its encoding.",
    ReadArguments,
    "Read {path}",
    _read,
    result=results.FileText,
    never_cut=True,
    is_quick=_is_small,
)
FILE_SEARCH = Tool(
    "file_search",
    "read",
    "Find the lines that match a regular expression, in one file or under a folder.",
    SearchArguments,
    "Search for {pattern}",
    _search,
    result=results.Matches,
    rest="narrow the pattern, the path or the extension",
)
FILE_EDIT = Tool(
    "file_edit",
    "write",
    "Replace a piece of a file. It keeps its encoding, line ends and permissions. "
    "Refused if the file changed since this task last read it.",
    EditArguments,
    "Edit {path}",
    _edit,
    result=results.Edited,
    plan=lambda context, it: context.editor.plan_edit(it.path, it.old_text, it.new_text, everywhere=it.replace_all),
    is_idempotent=False,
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
    result=results.Files,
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
