from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.sim.fence import FENCE, Separator

texts = st.lists(st.sampled_from([b"a", b"\n", FENCE[:1], FENCE[:9], b"VCD info"]), max_size=4).map(b"".join)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(texts, texts), max_size=3), texts, st.integers(1, 40))
def test_any_output_in_any_pieces_is_parted_at_the_fences(pairs, last, size):
    whole = b"".join(theirs + FENCE + ours + FENCE for theirs, ours in pairs) + last
    separator = Separator()
    theirs = b"".join(separator.feed(whole[at : at + size]) for at in range(0, len(whole), size)) + separator.rest()
    assert theirs == b"".join(pair[0] for pair in pairs) + last
    assert separator.ours == b"".join(pair[1] for pair in pairs)
