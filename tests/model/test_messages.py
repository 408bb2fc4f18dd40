import json
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.model.reply import Call, Reply
from iccoder_agent.model.transcript import as_sent, compacted, mended, size_of

SEEDED = settings(derandomize=True, max_examples=60, deadline=None, database=None)
ARGUMENTS = st.dictionaries(st.text(max_size=5), st.text(max_size=20), max_size=3)


@SEEDED
@given(
    st.lists(ARGUMENTS, min_size=1, max_size=4),
    st.integers(1, 9),
    st.sampled_from(["counted", "zero", "absent"]),
    st.booleans(),
)
def test_calls_are_rebuilt_however_they_are_cut_and_numbered(sent, width, numbering, has_ids):
    reply = Reply()
    for number, arguments in enumerate(sent):
        index, text = (
            {"counted": {"index": number}, "zero": {"index": 0}, "absent": {}}[numbering],
            json.dumps(arguments),
        )
        pieces = [{"function": {"name": f"tool{number}"}} | ({"id": f"c{number}"} if has_ids else {})]
        pieces += ({"function": {"arguments": text[at : at + width]}} for at in range(0, len(text), width))
        for piece in pieces:
            reply.take({"choices": [{"delta": {"tool_calls": [piece | index]}}]})
    assert [(it.name, it.arguments()) for it in reply.calls] == [(f"tool{at}", it) for at, it in enumerate(sent)]
    assert len({it["id"] for it in reply.as_message()["tool_calls"]}) == len(sent)


@SEEDED
@given(st.lists(st.lists(st.lists(st.integers(0, 9000), min_size=1, max_size=3), max_size=5), min_size=1, max_size=6))
def test_a_compacted_transcript_fits_and_stays_valid(turns):
    messages = []
    for number, replies in enumerate(turns):
        messages = [*mended(messages), {"role": "user", "content": f"request {number}"}]
        for sizes in replies:
            made = [Call(f"c{at}", "file_read") for at in range(len(sizes))]
            messages += [
                Reply(calls=made).as_message(),
                *(it.answered("字" * n) for it, n in zip(made, sizes, strict=True)),
            ]
            messages = compacted(messages, 8000)
            assert size_of(messages) < 8500
    sent, awaited = as_sent("system", messages), []
    assert sent[1]["role"] == "user" and f"request {len(turns) - 1}" in str(sent)
    for before, message in pairwise(sent):
        if message["role"] == "tool":
            assert message["tool_call_id"] == awaited.pop(0)
        else:
            assert not awaited and (before["role"], message["role"]) not in (("user", "user"), ("tool", "user"))
            awaited = [it["id"] for it in message.get("tool_calls", ())]
    assert not awaited
