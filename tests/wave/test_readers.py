import gzip
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from regenerate_dumps import FIXTURES, dump_of, regenerate

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.dump import open_dump
from iccoder_agent.workspace.settings import Limits

READERS = ["wellen", "vcdvcd"]
COUNTER = (FIXTURES / "vcd/counter.vcd").read_bytes()
both_readers = pytest.mark.parametrize("reader", READERS)


def vcd(variables, body):
    declared = "".join(f"$var {variable} $end\n" for variable in variables)
    header = f"$timescale 1ns $end\n$scope module t $end\n{declared}$upscope $end\n$enddefinitions $end\n"
    return header + "".join(line + "\n" for line in body)


def signals(project, content, reader="auto"):
    project.write("d.vcd", content)
    dump = open_dump(project.workspace(wave_reader=reader), "d.vcd")
    dump.load(list(dump.variables))
    return {
        name: list(zip(dump.changes(name).times, map(variable.bits, dump.changes(name).values), strict=True))
        for name, variable in dump.variables.items()
    }


CASES = {
    "reals": (
        ["real 64 ! r"],
        "#0;r1.5 !;#1;rNaN !;#2;rnan !;#3;r-1e3 !",
        {"r": [(0, "1.5"), (1, "nan"), (3, "-1000.0")]},
    ),
    "strings": (["string 1 ! s"], r"#0;sidle !;#1;s你好\040a !", {"s": [(0, "idle"), (1, "你好 a")]}),
    "strings declared as reals": (["real 1 ! s"], "#0;sidle !;#1;srun !", {"s": [(0, "idle"), (1, "run")]}),
    "parameters of any kind": (
        ["parameter 0 ! a", "parameter 64 % b", "parameter 0 & c", "parameter 0 ( d", "parameter 4 r1 e"],
        "#0;$comment b1 ! $end;b11 r1 r12.5 !;R-2 %;sfast &;b101 (",
        {"a": [(0, "12.5")], "b": [(0, "-2.0")], "c": [(0, "fast")], "d": [(0, "101")], "e": [(0, "0011")]},
    ),
    "reals declared as wires": (["wire 1 ! v"], "#0;r0.5 !;#1;r1.8 !", {"v": [(0, "0.5"), (1, "1.8")]}),
    "events": (["event 1 ! e"], "#1;1!;#2;1!", {"e": [(1, ""), (2, "")]}),
    "escaped names": (
        [r"wire 1 ! \a$end", r"wire 1 $ \m[0]", r"wire 1 % \m[1]", r"wire 2 & \w[1] [1:0]"],
        "#0;1!;0$;1%;b1 &",
        {"a$end": [(0, "1")], "m[0]": [(0, "0")], "m[1]": [(0, "1")], "w[1]": [(0, "01")]},
    ),
    "aliases": (["wire 1 ! a", "wire 1 ! b"], "#0;1!", {"a": [(0, "1")], "b": [(0, "1")]}),
    "scattered bits": (
        ["wire 1 ! a [0]", "wire 1 % c", "wire 1 & a [3]", "wire 1 ( a [1]"],
        "#0;1!;1&;#1;0(",
        {"a": [(0, "1xx1"), (1, "1x01")], "c": []},
    ),
    "ascending slices": (["wire 2 ! d [0:1]", "wire 2 % d [2:3]"], "#0;b10 !;b0 %", {"d": [(0, "1000")]}),
    "nine values": (["wire 4 ! a"], "#0;bUUUU !;#1;bHL-W !", {"a": [(0, "uuuu"), (1, "hl-w")]}),
    "short vectors": (["wire 3 ! a"], "#0;b1 !;#1;bz !;#2;bx1 !", {"a": [(0, "001"), (1, "zzz"), (2, "xx1")]}),
    "glitches": (["wire 1 ! a"], "#0;0!;#1;1!;0!;#2;0!;1!", {"a": [(0, "0"), (2, "1")]}),
    "comments": (["wire 1 ! a"], "#0;0!;$comment;1!;$end;#1 z!;$comment cut", {"a": [(0, "0"), (1, "z")]}),
    "time running backwards": (["wire 1 ! a"], "#0;1!;#5;0!;#3;1!", {"a": [(0, "1"), (5, "0")]}),
}


@both_readers
@pytest.mark.parametrize("case", CASES)
def test_kinds_of_signal(project, reader, case):
    variables, body, expected = CASES[case]
    assert signals(project, vcd(variables, body.split(";")), reader) == {f"t.{k}": v for k, v in expected.items()}


def test_a_file_that_wellen_rejects_only_in_its_body_goes_to_vcdvcd(project):
    content = vcd(["wire 2 ! a"], ["#0", "b0001 !"])
    assert signals(project, content) == {"t.a": [(0, "01")]}
    with pytest.raises(IccoderError, match="--wave-reader auto"):
        signals(project, content, "wellen")


@st.composite
def generated_dumps(draw):
    """A VCD, and the signals that it was made from."""
    widths = draw(st.lists(st.sampled_from([1, 2, 7, 33, 70]), min_size=1, max_size=4))
    blasted = [1 < width < 8 and draw(st.booleans()) for width in widths]
    code = st.text("!#$%bsr01x\"'", min_size=1, max_size=3)
    codes = iter(draw(st.lists(code, min_size=28, max_size=28, unique=True)))
    parts = [[next(codes) for _ in range(width if split else 1)] for width, split in zip(widths, blasted, strict=True)]
    variables = [
        f"wire 1 {code} s{n} [{width - 1 - bit}]" if blasted[n] else f"wire {width} {code} s{n} [{width - 1}:0]"
        for n, width in enumerate(widths)
        for bit, code in enumerate(parts[n])
    ]
    body, truth = [], {f"t.s{n}": [] for n in range(len(widths))}
    for time in sorted(draw(st.sets(st.integers(0, 10**12), max_size=6))):
        body.append(f"#{time}")
        for n in draw(st.sets(st.sampled_from(range(len(widths))))):
            letters = draw(st.sampled_from(["01", "01xz", "01xzuwlh-"]))
            bits = draw(st.text(letters, min_size=widths[n], max_size=widths[n]))
            if blasted[n] or widths[n] == 1:
                body += [bit + code for bit, code in zip(bits, parts[n], strict=True)]
            else:
                body.append(f"b{bits if bits.strip('01') else f'{int(bits, 2):b}'} {parts[n][0]}")
            if [value for _, value in truth[f"t.s{n}"][-1:]] != [bits]:
                truth[f"t.s{n}"].append((time, bits))
    return vcd(draw(st.permutations(variables)), body).replace("\n", draw(st.sampled_from(["\n", "\r\n"]))), truth


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(generated_dumps())
def test_both_readers_recover_generated_dumps(project, generated):
    content, truth = generated
    assert [signals(project, content, reader) for reader in READERS] == [truth, truth]


FORMS = {
    "gzip": gzip.compress(COUNTER),
    "BOM": b"\xef\xbb\xbf" + COUNTER,
    "UTF-16": COUNTER.decode().encode("utf-16"),
    "CRLF": COUNTER.replace(b"\n", b"\r\n"),
    "CR": COUNTER.replace(b"\n", b"\r"),
    "GBK comment": "$comment 计数器 $end\n".encode("gbk") + COUNTER,
    "no last newline": COUNTER.rstrip(),
}


@both_readers
@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_read_alike(project, reader, form):
    assert signals(project, FORMS[form], reader) == signals(project, COUNTER)


@pytest.mark.icarus
@pytest.mark.parametrize("name", ["counter", "kinds"])
def test_fst_and_vcd_of_one_run_read_alike(project, name):
    source = FIXTURES / f"rtl/{name}.v"
    expected = signals(project, dump_of(source), "vcdvcd")
    assert signals(project, dump_of(source), "wellen") == expected
    assert signals(project, dump_of(source, "fst")) == expected
    with pytest.raises(IccoderError, match="cannot read FST"):
        signals(project, dump_of(source, "fst"), "vcdvcd")


def test_a_cut_fst_is_an_error(project):
    whole = dump_of(FIXTURES / "rtl/counter.v", "fst")
    for length in (20, 330, len(whole) // 2, len(whole) - 20):
        project.write("cut.fst", whole[:length])
        result = project.call("waveform_summary", vcdPath="cut.fst", signals="tb.count")
        assert result.is_error and "Cannot read cut.fst" in result.text


def test_the_committed_counter_dump_matches_its_source(project, tmp_path):
    regenerate(tmp_path)
    assert signals(project, (tmp_path / "counter.vcd").read_bytes()) == signals(project, COUNTER)


@both_readers
def test_a_dump_cut_at_any_byte_gives_a_true_beginning_or_an_error(project, reader):
    body = ["#0", "b0 !", "0!!", "r0.5 %", "#10", "b1011 !", "#100", "1!!", "r12.75 %", "#105", "b1 !"]
    content = vcd(["wire 4 ! a", "wire 1 !! b", "real 1 % r"], body)
    whole = signals(project, content, reader)
    body_start = content.index("#0") - 1
    for length in range(len(content)):
        if length < body_start:
            with pytest.raises(IccoderError, match="simulation again"):
                signals(project, content[:length], reader)
            continue
        found = signals(project, content[:length], reader)
        assert found == {name: changes[: len(found[name])] for name, changes in whole.items()}
        whole_lines = content[body_start:length].split("\n")[1:-1]
        assert sum(map(len, found.values())) >= sum(line[0] != "#" for line in whole_lines)


@both_readers
def test_a_changed_file_never_gives_an_old_answer(project, reader):
    for bit in "0101":
        path = project.write("d.vcd", vcd(["wire 1 ! a"], ["#0", f"{bit}!"]))
        os.utime(path, ns=(0, 0))
        assert open_dump(project.workspace(wave_reader=reader), "d.vcd").at("t.a", 0) == int(bit)


@pytest.mark.parametrize("content", [COUNTER * 20, gzip.compress(COUNTER * 20)], ids=["plain", "gzip"])
def test_the_size_limit_counts_unpacked_bytes(project, content):
    project.write("d.vcd", content)
    with pytest.raises(IccoderError, match=r"2 KiB \(--max-dump\)"):
        open_dump(project.workspace(limits=Limits(max_dump=2048)), "d.vcd")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_a_dump_is_read_in_every_wide_encoding_that_a_source_is(project, encoding):
    assert signals(project, vcd(["wire 1 ! 时钟"], ["#0", "1!"]).encode(encoding)) == {"t.时钟": [(0, "1")]}
