import random

import pytest

from iccoder_agent.sim.log.reader import classify, evidence_in, read_log

SENTENCES = [
    "t={t} addr={a:04x} data={b:08x} err=0",
    "[{t}] check {a}: expected {b:08x}, got {b:08x}",
    "t={t} a={a} expected={b} got={b}",
    "expected 0x{b:x} got 0x{b:X}",
    "expected 0x{b:x} got {b}",
    "vector {t}: {a}/{a} passed",
    "sum = {b} (expected {b})",
]


def lines_of(sentence, count):
    draw = random.Random(1).getrandbits
    return [sentence.format(t=10 * number, a=draw(10) + 2, b=draw(20)) for number in range(count)]


@pytest.mark.parametrize(
    ("sentence", "odd_one"),
    [
        (SENTENCES[0], "t=70 addr=0012 data=00001234 err=1"),
        (SENTENCES[0], "t=70 addr=0012 data=00001234 err=25"),
        (SENTENCES[1], "[70] check 12: expected 00001234, got 00001235"),
        (SENTENCES[2], "t=77 a=77 expected=77 got=78"),
        (SENTENCES[3], "expected 0x12a got 0x12B"),
        (SENTENCES[4], "expected 0x12a got 777"),
        (SENTENCES[5], "vector 70: 12/13 passed"),
        (SENTENCES[6], "sum = 12 (expected 13)"),
    ],
)
def test_a_repeated_sentence_never_hides_a_line_that_reads_otherwise(sentence, odd_one):
    lines = [*lines_of(sentence, 900), odd_one, "TEST PASSED"]
    assert list(evidence_in(lines, None)) == [(at, found) for at, line in enumerate(lines) if (found := classify(line))]


def test_one_wrong_value_among_many_right_ones_fails():
    wrong = "[70] check 12: expected 00001234, got 00001235"
    lines = lines_of(SENTENCES[1], 3000)
    assert read_log("\n".join([*lines, "TEST PASSED"])).verdict == "pass"
    assert decision(read_log("\n".join([*lines, wrong, "TEST PASSED"]))) == ("fail", wrong)


def decision(log):
    return log.verdict, log.line
