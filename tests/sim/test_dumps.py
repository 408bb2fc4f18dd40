import pytest
from regenerate_dumps import FIXTURES

from iccoder_agent.wave.summary import summarise

pytestmark = pytest.mark.icarus


def simulate(project, **arguments):
    project.copy(FIXTURES / "rtl")
    return project.call("simulation", rtlPath="counter.v", tbPath="counter.v", **arguments)


def test_a_scope_gets_a_dump_of_its_own(project):
    assert simulate(project, dumpModules="core:dut").structured["vcdPaths"] == ["vcd/counter.vcd", "vcd/core.vcd"]
    whole = summarise(project.workspace(), "vcd/counter.vcd", "tb.dut.*", "50ns")[1]
    assert len(whole) == 3 and summarise(project.workspace(), "vcd/core.vcd", "*", "50ns")[1] == whole


def test_our_dump_is_replaced_and_a_persons_is_kept(project):
    project.write("vcd/counter.vcd", "golden")
    project.write("vcd/core.vcd", "silver")
    for _ in range(2):
        assert simulate(project, dumpModules="core:dut").structured["vcdPaths"] == ["vcd/counter-2.vcd", "vcd/core.vcd"]
    assert (project.files()["vcd/counter.vcd"], project.files()["vcd/core.old.vcd"]) == (b"golden", b"silver")


def test_a_symlink_with_the_name_of_a_dump_is_not_followed(project):
    source = project.write("rtl/keep.txt", "precious")
    (project.root / "vcd").mkdir()
    (project.root / "vcd/core.vcd").symlink_to(source)
    (project.root / "vcd/counter.vcd").symlink_to("../rtl/absent.v")
    assert simulate(project, dumpModules="core:dut").structured["vcdPaths"] == ["vcd/counter-2.vcd", "vcd/core.vcd"]
    assert list(source.parent.iterdir()) == [source] and source.read_text() == "precious"


def test_an_unknown_scope_gets_advice_and_moves_nothing(project):
    project.write("vcd/core.vcd", "silver")
    assert "use one of tb.dut" in simulate(project, dumpModules="core:tb.dot").text
    assert project.files()["vcd/core.vcd"] == b"silver"


@pytest.mark.parametrize("arguments", [{"dumpModules": "../x:tb"}, {"vcdDir": "../x"}, {"vcdDir": ".git"}])
def test_dumps_stay_in_the_workspace(project, tmp_path, arguments):
    assert simulate(project, **arguments).is_error
    assert not list(tmp_path.rglob("*.vcd"))
