from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.times import UNITS, format_time, to_ticks

seeded = settings(derandomize=True, deadline=None)


@pytest.mark.parametrize("text", ["1500", "1.5us", "1.5 µs", "1_500 NS", "#1500", "1.5e3ns", "1500纳秒", ".0015ms"])
def test_spellings(text):
    assert to_ticks(text, UNITS["ns"]) == 1500


@seeded
@given(st.integers(0, 2**64), st.integers(0, 15))
def test_a_printed_time_reads_back_exactly(ticks, exponent):
    tick = Fraction(1, 10**exponent)
    assert to_ticks(format_time(ticks, tick), tick) == ticks


@seeded
@given(st.text("0123456789._e+- #nsſµK٣", max_size=12) | st.text(max_size=8))
def test_any_text_is_a_time_or_a_clear_error(text):
    try:
        assert to_ticks(text, UNITS["ps"]) >= 0
    except IccoderError as error:
        assert "is not a time" in str(error)


def test_a_unit_needs_a_timescale():
    with pytest.raises(IccoderError, match="bare number"):
        to_ticks("5ns", None)
