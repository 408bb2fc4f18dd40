from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.backend.sse import EventTooLarge, RawEvent, SseParser

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
lines = st.text(st.sampled_from(list('ab :{}"波\u2028')), max_size=8)
events = st.lists(
    st.tuples(st.sampled_from(["", "text_delta", "x"]), st.lists(lines, min_size=1, max_size=3)), max_size=5
)
cuts = st.lists(st.integers(0, 300), max_size=20)


def parse(data, places=(), most=1 << 20):
    parser, edges = SseParser(most), [0, *sorted(places), None]
    return [event for start, end in pairwise(edges) for event in parser.feed(data[start:end])]


@seeded
@given(events, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", "\ufeff"]), cuts)
def test_events_survive_any_line_end_and_any_split(sent, end, bom, places):
    blocks = (
        [*[f"event: {name}"] * bool(name), ": comment", *(f"data: {line}" for line in data), ""] for name, data in sent
    )
    data = (bom + "".join(line + end for block in blocks for line in block)).encode()
    expected = [RawEvent(name, "\n".join(parts).encode()) for name, parts in sent]
    assert parse(data, places) == expected
    assert parse(data, range(len(data))) == expected


@seeded
@given(st.lists(st.sampled_from([b"data:", b"event:", b"\r", b"\n", b" ", b":", b"x", b"\xff"])).map(b"".join), cuts)
def test_a_split_never_changes_how_garbage_is_read(data, places):
    assert parse(data, places) == parse(data)


def test_only_one_space_after_the_colon_is_dropped_and_other_fields_are_ignored():
    assert parse(b"id: 4\nretry: 9\nevent:a\ndata:x\ndata:  y\n\n") == [RawEvent("a", b"x\n y")]


def test_an_unfinished_event_is_held_until_the_end():
    parser = SseParser(100)
    assert parser.feed(b"event: complete\ndata: {}") == []
    assert parser.finish() == RawEvent("complete", b"{}")


@pytest.mark.parametrize("data", [b"data: " + b"x" * 200, b"data: xxxxxxxxx\n" * 20])
def test_the_limit_holds_before_an_event_ends(data):
    with pytest.raises(EventTooLarge):
        parse(data, most=100)


def test_the_limit_is_for_one_event_not_for_the_stream():
    assert len(parse(b"data: xxxxxxxxx\n\n" * 50, most=100)) == 50
