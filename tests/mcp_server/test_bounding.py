import json

from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.mcp.bounding import bounded
from iccoder_agent.workspace.settings import Limits

LIMITS = Limits(max_result=2000)
texts = st.builds(str.__mul__, st.text('a"\n计', max_size=8), st.integers(0, 300))
values = st.recursive(
    texts | st.integers(0, 99),
    lambda inner: (
        st.builds(list.__mul__, st.lists(inner, max_size=3), st.integers(1, 8))
        | st.dictionaries(st.sampled_from("abc"), inner)
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(st.sampled_from("xyz"), values), texts)
def test_any_result_fits_and_says_if_it_was_cut(fields, text):
    fitted = bounded(fields | {"verdict": "fail"}, text, LIMITS, "ask again")
    assert len(json.dumps(fitted)) <= LIMITS.max_result and fitted["verdict"] == "fail"
    assert fields.items() <= fitted.items() or "ask again" in fitted["notes"][-1]


def test_a_list_that_fits_is_not_cut_for_the_text_that_repeats_it():
    files = [f"rtl/file{number}.v" for number in range(100)]
    assert bounded({"files": files}, "\n".join(files), LIMITS, "") == {"files": files, "text": ""}
