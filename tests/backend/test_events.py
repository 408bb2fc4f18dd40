import pytest

from iccoder_agent.backend import events as ev
from iccoder_agent.backend.decoding import decode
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
        ("complete", b'{"status": "error", "totalTokens": "many"}', ev.Complete(0, "error")),
        ("memory_compacted", b'{"a": NaN, "b": 1e999}', ev.MemoryCompacted({"a": "NaN", "b": "1e999"})),
        ("ask_user", b'{"askId": 1, "question": 2, "options": [8, null]}', ev.AskUser(1, "2", ("8",))),
        ("ask_user", b'{"askId": 1, "question": "\xff", "options": "a"}', ev.AskUser(1, "\ufffd", ("a",))),
        (
            "plan_confirm",
            b'{"confirmId": 1, "title": 2, "phases": [{"steps": ["a", {"name": null}]}]}',
            ev.PlanConfirm(1, "2", (ev.PlanPhase("1", steps=(ev.PlanStep("a"), ev.PlanStep(""))),)),
        ),
        ("heartbeat", b"ping", ev.Heartbeat()),
        ("error", b"out of credits", ev.Error("out of credits")),
    ],
)
def test_decoding(name, data, expected):
    assert decode(RawEvent(name, data)) == expected


@pytest.mark.parametrize(
    "data",
    [b"{", b"[]", b"null", b"{}", b'{"text": 5}', b'{"text": "\xff"}', b"[" * 100_000],
    ids=range(7),
)
def test_a_malformed_event_becomes_a_warning_that_names_it(data):
    event = decode(RawEvent("text_delta", data))
    assert isinstance(event, ev.Caution) and "text_delta" in event.message


@pytest.mark.parametrize("figure", [b'"NaN"', b"NaN", b'"-inf"', b"1e999", b"1e308"])
@pytest.mark.parametrize(
    ("name", "field"),
    [("context_usage", b"percentage"), ("credit_update", b"deductedCredits"), ("credit_update", b"remainingCredits")],
)
def test_a_figure_that_is_not_finite_is_malformed(name, field, figure):
    assert isinstance(decode(RawEvent(name, b'{"%s": %s}' % (field, figure))), ev.Caution)


@pytest.mark.parametrize("data", [b'{"params": {"id": 1}, ', b'{"a": "\\"id\\": 1,', b'{"id": 12', b'{"id": null}'])
def test_no_id_is_guessed(data):
    assert isinstance(decode(RawEvent("tool_call", data)), ev.Caution)
