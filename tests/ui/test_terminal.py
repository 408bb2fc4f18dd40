import json
import sys
import unicodedata

from iccoder_agent.ui.terminal import inert, print_json

_BIDI_CLASSES = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
ACTIVE = "\u061c\u200e\u200f" + "".join(
    character
    for character in map(chr, range(sys.maxunicode))
    if unicodedata.category(character) == "Cc" or unicodedata.bidirectional(character) in _BIDI_CLASSES
)


def test_json_escapes_what_a_terminal_acts_on_and_loses_nothing(capsysbinary):
    value = {ACTIVE: [ACTIVE + "\u2028\u2029\udcff 波形 \\\x9b"]}
    print_json(value)
    line = capsysbinary.readouterr().out.decode().removesuffix("\n")
    assert json.loads(line) == value and "波形" in line
    assert not set(line) & set(ACTIVE + "\u2028\u2029")


def test_json_has_null_for_a_number_that_is_not_finite(capsysbinary):
    print_json([float("nan"), {"a": float("-inf")}, "NaN", 1.5])
    assert capsysbinary.readouterr().out == b'[null, {"a": null}, "NaN", 1.5]\n'


def test_text_keeps_only_tabs_and_line_ends():
    assert set(inert(ACTIVE)) & set(ACTIVE) == {"\t", "\n"}
