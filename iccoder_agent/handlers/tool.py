"""The shape of a tool. Its schema, its MCP listing, its approval rule and its reference page all follow from this."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, TypeVar

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.workspace.editor import Editor, PendingChange
from iccoder_agent.workspace.paths import Workspace

Effect = Literal["read", "write", "delete"]
Progress = Callable[[float, str], None]  # The fraction done, and a few words. Called from the tool's thread.


class Arguments(msgspec.Struct, rename="camel"):
    pass


Args = TypeVar("Args", bound=Arguments)
RtlPath = Annotated[str, msgspec.Meta(description="A file, a folder or a .f list; several with commas.")]
TbPath = Annotated[str, msgspec.Meta(description="The testbench's file.", min_length=1)]
DumpPath = Annotated[str, msgspec.Meta(description="A VCD or FST dump, which may be gzipped.", min_length=1)]


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    structured: dict[str, Any] | None = None
    exit_code: int = 1  # Of a command that ends with this result, if it is an error.
    declined: bool = False
    changed: tuple[str, ...] = ()
    findings: Any = None  # Typed detail, for the faces that draw it.

    @classmethod
    def of_error(cls, error: IccoderError) -> "ToolResult":
        return cls(str(error), True, exit_code=error.exit_code)

    def as_mcp(self, *, structured: bool) -> dict[str, Any]:
        result: dict[str, Any] = {"content": [{"type": "text", "text": self.text}], "isError": self.is_error}
        return result | {"structuredContent": self.structured} if structured and self.structured is not None else result


@dataclass
class Context:
    workspace: Workspace
    editor: Editor
    worker: Worker
    cancel: Cancel = field(default_factory=Cancel)
    wrap_up: Cancel = field(default_factory=Cancel)  # Asks a search to return what it has.
    progress: Progress = lambda fraction, text: None
    change: PendingChange | None = None  # What `Tool.plan` returned, and what was approved.
    group: str | None = None  # Changes of one group are undone together.

    def commit(self) -> PendingChange:
        assert self.change
        self.editor.commit(self.change, self.group)
        return self.change


@dataclass(frozen=True)
class Tool(Generic[Args]):
    name: str
    effect: Effect
    description: str
    arguments: type[Args]
    label: str  # In plain words, with arguments as {fields}.
    run: Callable[[Context, Args], ToolResult]
    plan: Callable[[Context, Args], PendingChange] | None = None
    never_cut: bool = False
    worker_modules: tuple[str, ...] = ()  # Worth importing ahead of the call.
    is_quick: Callable[[Context, Args], bool] | None = None  # Whether the call costs less than a thread would.

    def parse(self, given: Any) -> Args:
        if isinstance(given, dict):
            given = {name: _as_meant(name, value) for name, value in given.items() if value is not None}
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            fields = msgspec.structs.fields(self.arguments)
            takes = ", ".join(item.encode_name + " (optional)" * (not item.required) for item in fields)
            problem = str(error).replace("`$.", "`")
            raise IccoderError(f"Bad arguments for {self.name}: {problem}. It takes {takes or 'none'}.") from None

    def describe(self, given: Any) -> str:
        shown = dict.fromkeys(self.arguments.__struct_encode_fields__, "")
        if isinstance(given, dict):
            shown |= {name: str(value)[:200] for name, value in given.items() if name in shown and value is not None}
        return self.label.format_map(shown).strip()

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = msgspec.json.schema(self.arguments)["$defs"][self.arguments.__name__]
        return {key: value for key, value in schema.items() if key != "title"}


def _as_meant(name: str, value: Any) -> Any:
    """Models often send a list or a number where the spec has comma-separated text."""
    if name in ("signals", "checkpoints", "extension", "dumpModules", "rtlPath", "verilogPath", "duration"):
        items = value if isinstance(value, list) else [value]
        if all(type(item) in (str, int, float) for item in items):
            return ",".join(map(str, items))
    return value


def shorten(text: str, most: int, why: str) -> str:
    """Keeps the start and the end, within `most` bytes, and says what was left out."""
    data = text.encode("utf-8", "replace")
    if len(data) <= most:
        return text
    room = max(0, most - len(why) - 60)
    head, tail = data[: room * 2 // 3], data[len(data) - room // 3 :]
    head, tail = head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
    lines = data.count(b"\n", len(head) + 1, len(data) - len(tail))
    return f"{head.decode(errors='ignore')}\n[… {lines} lines left out: {why} …]\n{tail.decode(errors='ignore')}"
