import pytest

from iccoder_agent.backend import events as ev
from iccoder_agent.backend.sse import RawEvent


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        ("text_delta", b'{"text": "a", "later": 1}', ev.TextDelta("a")),
        ("message", b'{"type": "delta", "text": "a"}', ev.TextDelta("a")),
        ("from_the_future", b"not even JSON", None),
        ("", b'{"type": "from_the_future"}', None),
        ("", b"[]", None),
        ("ask_user", b'{"askId": "7", "question": "q", "options": null}', ev.AskUser("7", "q")),
        ("tool_call", b'{"id": "7", "params": {"a": null}}', ev.ToolCall("7", None, {"a": None})),
        ("context_usage", b'{"currentTokens": 12.0, "maxTokens": "99"}', ev.ContextUsage(12, 99)),
        ("memory_compacted", b'{"compactedData": {"a": null}, "b": 1}', ev.MemoryCompacted({"a": None})),
        ("memory_compacted", b'{"compactedData": null, "b": 1}', ev.MemoryCompacted({"compactedData": None, "b": 1})),
        ("complete", b"", ev.Complete()),
        ("heartbeat", b"ping", ev.Heartbeat()),
        ("error", b"out of credits", ev.Error("out of credits")),
    ],
)
def test_decoding(name, data, expected):
    assert ev.decode(RawEvent(name, data)) == expected


@pytest.mark.parametrize(
    "data",
    [b"{", b"[]", b"null", b"{}", b'{"text": 5}', b'{"text": "\xff"}', b"[" * 100_000, b'{"text": "", "n": NaN}'],
    ids=range(8),
)
def test_a_malformed_event_becomes_a_warning_that_names_it(data):
    event = ev.decode(RawEvent("text_delta", data))
    assert isinstance(event, ev.Caution) and "text_delta" in event.message
