"""The shape of a tool. Its schema, its MCP listing, its approval rule and its reference page all follow from this."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Generic, Literal, TypeVar

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers.results import Result
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker
from iccoder_agent.workspace.editor import Editor, PendingChange
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Limits

if TYPE_CHECKING:
    from iccoder_agent.model.settings import ModelSettings

Effect = Literal["read", "write", "delete"]
Progress = Callable[[float, str], None]  # The fraction done, and a few words. Called from the tool's thread.

_MOST_NAMED = 10
_COMMA_TEXTS = frozenset({
    "signals", "checkpoints", "extension", "dumpModules", "rtlPath", "verilogPath", "duration", "patterns", "when",
    "from", "to",
})  # fmt: skip
_CUT_MARK = re.compile(r"\n\[… (\d{1,12}) lines left out: (.{1,300}) …\]\n".encode())


class Arguments(msgspec.Struct, rename="camel"):
    # The backend's spec requires these, and so do our schemas, although a call is understood without them.
    always_asked_for: ClassVar[tuple[str, ...]] = ()


Args = TypeVar("Args", bound=Arguments)
RtlPath = Annotated[str, msgspec.Meta(description="A file, a folder or a .f list; several with commas.")]
Symptom = Annotated[
    str,
    msgspec.Meta(
        description="What is wrong, if the testbench does not say, in English or Chinese: "
        "`q is 3 at 120ns, expected 4`, `done never rises`."
    ),
]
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
    notes: tuple[str, ...] = ()  # About the call itself, for `structuredContent`.
    aside: str = ""  # Follows a text that must stand alone, such as a file's.

    @classmethod
    def of_error(cls, error: IccoderError) -> "ToolResult":
        return cls(str(error), True, exit_code=error.exit_code)

    def noting(self, note: str, limits: Limits, rest: str) -> "ToolResult":
        """With the note, if any, at the end of a text that is cut to leave room for it."""
        ending, notes = (f"\nNote: {note}", (*self.notes, note)) if note else ("", self.notes)
        room = limits.max_result - len(ending.encode("utf-8", "replace"))
        text = shorten(self.text, room, f"the result is over {limits.cite('max_result')}; {rest}")
        return replace(self, text=text + ending, notes=notes)

    def as_mcp(self, *, structured: bool) -> dict[str, Any]:
        texts = [self.text, self.aside] if self.aside else [self.text]
        result = {"content": [{"type": "text", "text": text} for text in texts], "isError": self.is_error}
        fields = self.structured
        if self.notes:
            fields = fields or {}
            fields = fields | {"notes": [*self.notes, *fields.get("notes", ())]}
        return result | {"structuredContent": fields} if structured and fields is not None else result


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
    may_simulate: bool = False  # The mode lets a simulation run without asking.
    model: "ModelSettings | None" = None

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
    result: type[Result] = Result
    plan: Callable[[Context, Args], PendingChange] | None = None
    is_idempotent: bool = True  # If it changes sources: whether a second call changes nothing more.
    never_cut: bool = False
    asks_the_model: bool = False  # If the user has given one.
    worker_modules: tuple[str, ...] = ()  # Worth importing ahead of the call.
    is_quick: Callable[[Context, Args], bool] | None = None  # Whether the call costs less than a thread would.
    rest: str = "ask for less"  # How to get what a result that is too long leaves out.

    def parse(self, given: Any) -> Args:
        if isinstance(given, dict):
            given = {name: _as_meant(name, value) for name, value in given.items() if self.is_set(name, value)}
        try:
            return msgspec.convert(given, self.arguments, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:
            problem = str(error).replace("`$.", "`")
            raise IccoderError(f"Bad arguments for {self.name}: {problem}. It takes {self._takes()}.") from None

    def is_set(self, name: str, value: Any) -> bool:
        """Models fill the optional arguments that they have no use for with null or a blank, whatever the type."""
        if isinstance(value, str) and not value.strip():
            fields = msgspec.structs.fields(self.arguments)
            return any(it.encode_name == name and (it.required or isinstance(it.default, str)) for it in fields)
        return value is not None

    def unused(self, given: Any) -> str:
        """A note that names the arguments this tool does not know; empty if there are none."""
        known = self.arguments.__struct_encode_fields__
        unknown = [name for name in given if name not in known] if isinstance(given, dict) else []
        if not unknown:
            return ""
        named = [_with_nearest(name[:60], known) for name in unknown[:_MOST_NAMED]]
        if len(unknown) > _MOST_NAMED:
            named.append(f"and {len(unknown) - _MOST_NAMED} more")
        return f"Not used, since {self.name} has no such argument: {', '.join(named)}. It takes {self._takes()}."

    def _takes(self) -> str:
        fields = msgspec.structs.fields(self.arguments)
        return ", ".join(it.encode_name if it.required else f"{it.encode_name} (optional)" for it in fields) or "none"

    def describe(self, given: Any) -> str:
        shown = dict.fromkeys(self.arguments.__struct_encode_fields__, "")
        if isinstance(given, dict):
            shown |= {name: str(value)[:200] for name, value in given.items() if name in shown and value is not None}
        return self.label.format_map(shown).strip()

    def schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = msgspec.json.schema(self.arguments)["$defs"][self.arguments.__name__]
        schema["required"] = [*schema["required"], *self.arguments.always_asked_for]
        return {key: value for key, value in schema.items() if key != "title"}

    def output_schema(self) -> dict[str, Any]:
        whole = msgspec.json.schema(self.result)
        schema: dict[str, Any] = _inlined({"$ref": whole["$ref"]}, whole["$defs"])
        return schema


def _inlined(part: Any, definitions: dict[str, Any]) -> Any:
    """Some hosts do not follow `$ref`."""
    if isinstance(part, list):
        return [_inlined(item, definitions) for item in part]
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return {
            "type": "object",
            "properties": _inlined(definitions[part["$ref"].split("/")[-1]]["properties"], definitions),
        }
    return {key: _inlined(value, definitions) for key, value in part.items()}


def _with_nearest(name: str, known: tuple[str, ...]) -> str:
    by_folded = {it.lower(): it for it in known}
    nearest = difflib.get_close_matches(name.lower(), by_folded, n=1, cutoff=0.5)
    return f"{name!r} (did you mean {by_folded[nearest[0]]}?)" if nearest else repr(name)


def _as_meant(name: str, value: Any) -> Any:
    """Models often send a list or a number where the spec has comma-separated text."""
    if name in _COMMA_TEXTS:
        items = value if isinstance(value, list) else [value]
        if all(type(item) in (str, int, float) for item in items):
            return ",".join(map(str, items))
    return value


def shorten(text: str, most: int, why: str) -> str:
    """Keeps the start and the end, within `most` bytes, and says what was left out."""
    data = text.encode("utf-8", "replace")
    if len(data) <= most:
        return text
    if earlier := _CUT_MARK.search(data):  # The first cut knew best where the rest is.
        why = earlier[2].decode(errors="ignore")
    room = max(0, most - len(why.encode()) - 60)
    head, tail = data[: room * 2 // 3], data[len(data) - room // 3 :]
    head, tail = head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
    lines = data.count(b"\n", len(head) + 1, len(data) - len(tail))
    if earlier and len(head) <= earlier.start() < len(data) - len(tail):
        lines += int(earlier[1]) - 1
    return f"{head.decode(errors='ignore')}\n[… {lines} lines left out: {why} …]\n{tail.decode(errors='ignore')}"
