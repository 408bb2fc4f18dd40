"""A task's messages: kept valid after an interruption, and kept within the model's context.

Compacting asks no model. A digest of what was asked, called and answered cannot invent anything, costs no request, and
still works when the context is already full.
"""

from collections.abc import Iterator, Sequence

from iccoder_agent.model.reply import Message
from iccoder_agent.workspace.state import to_json

DIGEST = "digest"  # A role of our own, sent as the user's.

_HEADING = "Earlier in this task, shortened to fit. Read a file again before you rely on it."
_INTERRUPTED = "The turn was interrupted, so this call may or may not have taken effect."
_USER, _LONGEST_LINES = "The user: ", {"user": 600, "assistant": 300, "tool": 160}
_LEAST_RESULT = 600  # Bytes.


def size_of(value: object) -> int:
    return len(to_json(value))


def mended(messages: Sequence[Message]) -> list[Message]:
    """Servers refuse a call with no result, and some a user's message straight after a result."""
    last = _exchanges(messages)[-1] if messages else []
    calls = last[0].get("tool_calls", []) if last else []
    results = [{"role": "tool", "tool_call_id": it["id"], "content": _INTERRUPTED} for it in calls[len(last) - 1 :]]
    return [*messages, *results, *[{"role": "assistant", "content": "(Interrupted.)"}] * bool(calls)]


def as_sent(system: str, messages: Sequence[Message]) -> list[Message]:
    """Some chat templates take no two messages of the user in a row."""
    sent: list[Message] = [{"role": "system", "content": system}]
    for message in messages:
        if message["role"] == DIGEST:
            message = {"role": "user", "content": f"{_HEADING}\n{message['content']}"}
        if message["role"] == sent[-1]["role"] == "user":
            message = {"role": "user", "content": f"{sent.pop()['content']}\n\n{message['content']}"}
        sent.append(message)
    return sent


def compacted(messages: Sequence[Message], room: int) -> list[Message]:
    """About `room` bytes: a digest, then the latest request and the newest exchanges as they were."""
    exchanges = _exchanges(messages)
    request = max(at for at, exchange in enumerate(exchanges) if exchange[0]["role"] == "user")
    left, kept = room * 3 // 4 - size_of(exchanges[request]), {request}
    if request != len(exchanges) - 1:  # The model has yet to see these results.
        exchanges[-1] = _cut_to(exchanges[-1], left)
        left -= size_of(exchanges[-1])
        kept.add(len(exchanges) - 1)
    for at in reversed([at for at in range(len(exchanges)) if at not in kept]):
        if (left := left - size_of(exchanges[at])) < 0 or exchanges[at][0]["role"] == DIGEST:
            break
        kept.add(at)
    lines = [line for at, exchange in enumerate(exchanges) if at not in kept for line in _digest(exchange)]
    digest = "\n".join(_newest(lines, room // 4))
    return [*[{"role": DIGEST, "content": digest}] * bool(lines), *(it for at in sorted(kept) for it in exchanges[at])]


def beginning_of(text: str, most: int, rest: str) -> str:
    data = text.encode(errors="replace")
    if len(data) <= most:
        return text
    head = data[:most].decode(errors="ignore")
    head = head.rpartition("\n")[0] or head
    shown = head.count("\n") + 1
    return f"{head}\n[… cut after line {shown} to fit the context; {rest} …]"


def _exchanges(messages: Sequence[Message]) -> list[list[Message]]:
    """Each is one message, with the results of its calls."""
    exchanges: list[list[Message]] = []
    for message in messages:
        if message["role"] == "tool":
            exchanges[-1].append(message)
        else:
            exchanges.append([message])
    return exchanges


def _cut_to(exchange: list[Message], room: int) -> list[Message]:
    asking, *results = exchange
    each = max(_LEAST_RESULT, (room - size_of(asking)) // max(1, len(results)))
    return [asking, *(it | {"content": beginning_of(it["content"], each, "ask for less")} for it in results)]


def _digest(exchange: list[Message]) -> Iterator[str]:
    first, *results = exchange
    if first["role"] == DIGEST:
        yield from first["content"].split("\n")
    elif first["content"]:
        yield (_USER if first["role"] == "user" else "You: ") + _brief(first["content"], first["role"])
    for call, result in zip(first.get("tool_calls", ()), results, strict=False):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        yield f"You called {name} {_brief(arguments, 'tool')} → {_brief(result['content'], 'tool')}"


def _brief(text: str, role: str) -> str:
    line, most = " ".join(text.split()), _LONGEST_LINES[role]
    return line if len(line) <= most else line[:most] + "…"


def _newest(lines: list[str], room: int) -> list[str]:
    """What the user said outlasts the rest."""
    kept = []
    for at in sorted(range(len(lines)), key=lambda at: (not lines[at].startswith(_USER), -at)):
        if (room := room - size_of(lines[at])) < 0:
            break
        kept.append(at)
    return [lines[at] for at in sorted(kept)]
