"""What a model is sent when it is asked for a patch: the trace, the log, and as much source as fits."""

from iccoder_agent.design.sources import Sources
from iccoder_agent.model.reply import Message, function_tool
from iccoder_agent.model.transcript import beginning_of
from iccoder_agent.trace.result import Trace
from iccoder_agent.trace.story import tell

_TEXT = {"type": "string"}
EDIT_TOOL = function_tool(
    "file_edit",
    "Replace oldText, which must stand exactly once in the file, with newText.",
    {
        "type": "object",
        "properties": {"path": _TEXT, "oldText": _TEXT, "newText": _TEXT},
        "required": ["path", "oldText", "newText"],
    },
)
_TASK = """You are an RTL engineer. A testbench fails, and the fault is in the design. Find its cause and repair it \
with the smallest correct change, adding logic if some is missing. Give the whole patch in one reply, as calls of \
file_edit. Do not edit the testbench, special-case its inputs, or add or remove system tasks, assertions or \
directives. The trace's suspects are hints, and may be wrong."""
_AROUND = 40  # Lines on each side of a suspect, in a file that does not fit.
_LOG_SHARE, _BENCH_SHARE = 0.05, 0.25


def opening_messages(sources: Sources, trace: Trace, log: str, room: int) -> list[Message]:
    log = beginning_of(log, int(room * _LOG_SHARE), "the trace has the first failure")
    parts = [f"The trace:\n{tell(trace, with_levels=False)}", f"The log:\n{log}"]
    if bench := sources.testbench:
        shown = beginning_of(sources.files[bench].text, int(room * _BENCH_SHARE), "the rest is left out")
        parts.append(f"The testbench, {bench}:\n{shown}")
    room -= sum(len(part.encode()) for part in parts)
    for path in dict.fromkeys([*(suspect.file for suspect in trace.suspects), *sources.files]):
        if path in sources.files and path not in sources.bench_files:
            text = sources.files[path].text
            if len(text.encode()) > room:
                text = _excerpts(text, [it.line for it in trace.suspects if it.file == path], room)
            parts.append(f"The design's file {path}:\n{text or '[… left out …]'}")
            room -= len(text.encode())
    return [{"role": "system", "content": _TASK}, {"role": "user", "content": "\n\n".join(parts)}]


def _excerpts(text: str, suspects: list[int], room: int) -> str:
    lines = text.split("\n")
    shown: set[int] = set()
    for suspect in suspects:
        around = set(range(max(0, suspect - 1 - _AROUND), min(len(lines), suspect + _AROUND))) - shown
        if (room := room - sum(len(lines[at].encode()) + 1 for at in around)) < 0:
            break
        shown |= around
    return "\n".join(
        lines[at] if at - 1 in shown or not at else f"[… to line {at} …]\n{lines[at]}" for at in sorted(shown)
    )
