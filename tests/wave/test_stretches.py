import os
import random

import pytest

from iccoder_agent.wave import stretches
from iccoder_agent.wave.dump import Dump, open_dump
from iccoder_agent.wave.sieve import sieved
from iccoder_agent.wave.tidy import tidy

HEADER = """$timescale 1ns $end
$scope module tb $end
$var wire 1 ! clk $end
$var wire 8 #7 data [7:0] $end
$var wire 1 % rare $end
$var real 64 r level $end
$var event 1 e tick $end
$var wire 1 n never $end
$upscope $end
$enddefinitions $end
"""


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(stretches, "STRETCH_SIZE", 300)
    monkeypatch.setattr(stretches, "_HEADERS_PER_STRETCH", 0)
    monkeypatch.setattr(stretches, "_LOOK_AROUND", 200)


def body(times):
    pick = random.Random(1).choice
    for time in times:
        data = pick(["b1 #7", "b1 #7", "bx01 #7", "b1100\n#7", "b10 #7\nb11 #7"])
        yield f"#{time}\n{data}\nr{pick([0.5, 2])} r\n{time % 2}!\n" + pick(["", "1e\n"]) + "1%\n" * (time == 150)
        if time % 70 == 0:
            yield "$comment\n1!\n#5\n0!\n$end\n"


def both_readers(project, times):
    project.write("a.vcd", HEADER + "".join(body(times)))
    parted, whole = (open_dump(project.workspace(wave_reader=name), "a.vcd") for name in ("wellen", "vcdvcd"))
    assert len(stretches.boundaries(parted._source)) > 10
    return parted, whole


def test_a_dump_read_in_stretches_gives_what_the_whole_does(project, short_stretches):
    parted, whole = both_readers(project, range(300))
    for name in whole.variables:
        assert [parted.at(name, time) for time in range(301)] == [whole.at(name, time) for time in range(301)]
        assert parted.between(name, 31, 207).values == whole.between(name, 31, 207).values
        assert parted.changes(name) == whole.changes(name)


def test_time_that_runs_backwards_across_stretches_stays_in_order(project, short_stretches):
    parted, _ = both_readers(project, [*range(200), *range(100, 300)])
    assert list(parted.changes("tb.clk").times) == list(range(300))


CODES = ["!", "0!", "$", ".", "a|b", "\\", "[", "b1", "#7", "(*", "^?"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "odd", ["", "b11\n0!", "b11 \n0!", "b1 . b11 0!", "b11 0! b1 .", "b11\t0!", "b11 0! ", " b11 0!"]
)
def test_a_few_signals_are_sieved_out_only_where_that_is_exact(project, short_stretches, odd, line_end):
    pick = random.Random(2).choice
    lines = [*(f"$var wire 2 {code} s{at} $end" for at, code in enumerate(CODES)), "$enddefinitions $end"]
    for time in range(100):
        lines += [f"#{time}", *(f"b{pick(['0', '1', '10', 'x1'])} {code}" for code in CODES), *[odd] * (time == 50)]
    text = "\n".join(["$scope module t $end", *lines[:11], "$upscope $end", *lines[11:], ""])
    project.write("a.vcd", text.replace("\n", line_end))
    parted, names = open_dump(project.workspace(wave_reader="wellen"), "a.vcd"), [f"t.s{at}" for at in range(1, 11)]
    copy = sieved(parted._source, CODES[1:])
    assert bool(copy) == (not odd) and not (copy and b" !" in os.pread(copy.file.fileno(), 1 << 20, 0))
    parted.load(names)
    whole = Dump("a.vcd", tidy(open(project.root / "a.vcd", "rb"), "a.vcd", project.workspace().limits), "wellen")  # noqa: SIM115
    whole.reader._sieves_left = 0
    assert [parted.changes(name) for name in names] == [whole.changes(name) for name in names]
    assert (parted.at("t.s1", 50) == 3) == bool(odd)
