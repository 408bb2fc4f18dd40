"""One reply of the model, put together from the pieces of its stream."""

import json
import os
from dataclasses import dataclass, field
from typing import Any

from iccoder_agent.errors import IccoderError

Message = dict[str, Any]

_MOST_QUOTED = 300


@dataclass
class Call:
    id: str = ""
    name: str = ""
    text: str = ""  # The arguments, as the model wrote them.
    extras: dict[str, Any] = field(default_factory=dict)

    def arguments(self) -> dict[str, Any]:
        """The error is for the model."""
        try:
            given = json.loads(self.text.strip() or "{}", strict=False, parse_constant=str)
            problem = "they are not an object"
        except (ValueError, RecursionError) as error:
            given, problem = None, str(error)
        if not isinstance(given, dict):
            raise IccoderError(
                f"{self.name} did not run, since its arguments are not a JSON object ({problem}): "
                f"{self.text[:_MOST_QUOTED]}\nCall it again with valid JSON."
            )
        return given

    def as_json(self) -> dict[str, Any]:
        """Servers refuse a history with broken JSON in it, so that is left to the call's result to quote."""
        try:
            arguments = json.dumps(self.arguments(), ensure_ascii=False)
        except IccoderError:
            arguments = "{}"
        return self.extras | {
            "id": self.id,
            "type": "function",
            "function": {"name": self.name, "arguments": arguments},
        }

    def answered(self, text: str) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": text}


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    finish_reason: str = ""
    tokens: int = 0  # Of the request and the reply; 0 if the server does not say.
    # Such as `reasoning_content`. Some servers refuse the next request unless it comes back as it was.
    extras: dict[str, Any] = field(default_factory=dict)
    _by_index: dict[Any, Call] = field(default_factory=dict)

    def take(self, chunk: dict[str, Any]) -> str:
        """Returns the text that the chunk adds."""
        self.tokens = int((chunk.get("usage") or {}).get("total_tokens") or self.tokens)
        choice = (chunk.get("choices") or [{}])[0]
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        delta = {name: value for name, value in (choice.get("delta") or {}).items() if value and name != "role"}
        added: str = delta.pop("content", "") + delta.pop("refusal", "")
        self.text += added
        for piece in delta.pop("tool_calls", ()):
            self._take_call(piece)
        for name, value in delta.items():
            is_continued = name in self.extras and isinstance(value, str | list)
            self.extras[name] = self.extras[name] + value if is_continued else value
        return added

    def as_message(self) -> Message:
        calls = {"tool_calls": [call.as_json() for call in self.calls]} if self.calls else {}
        return self.extras | {"role": "assistant", "content": self.text} | calls

    def _take_call(self, piece: dict[str, Any]) -> None:
        function, call_id = piece.get("function") or {}, piece.get("id")
        call = self._by_index.get(piece.get("index"))
        # Some servers give every call the index 0, or none.
        if call is None or (function.get("name") and call.name and call_id != call.id):
            call = self._by_index[piece.get("index")] = Call(call_id or os.urandom(5).hex()[:9])
            self.calls.append(call)
        arguments = function.get("arguments") or ""
        call.name = call.name or function.get("name") or ""
        call.text += arguments if isinstance(arguments, str) else json.dumps(arguments)
        call.extras |= {name: value for name, value in piece.items() if name not in ("index", "function")}


def function_tool(name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}
