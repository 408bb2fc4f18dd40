import counter
import pytest


@pytest.fixture
def ask(project):
    counter.install(project)
    return lambda name="", rtl="rtl": project.call("design_query", rtlPath=rtl, name=name)


def places(uses):
    return [(it["file"], it["line"]) for it in uses]


def test_the_hierarchy_and_one_instance(ask):
    assert [(it["name"], it["module"]) for it in ask().structured["instances"]] == [
        ("outer", "outer"),
        ("outer.u_inner", "inner"),
    ]
    for name in ("inner", "u_inner", "outer.u_inner"):
        found = ask(name).structured
        assert [(it["name"], it["direction"], it["width"]) for it in found["ports"]][1:3] == [
            ("en", "input", 1),
            ("count", "output", 4),
        ]
        assert [(it["name"], it["value"], it["local"]) for it in found["parameters"]][:2] == [
            ("LAST", "4", False),
            ("IDLE", "0", True),
        ]
    assert "outer.u_inner.LAST = 4" in ask("LAST").text


@pytest.mark.parametrize("name", ["total", "outer.total[3:0]", "inner.count"])
def test_a_signal_is_followed_through_ports(ask, name):
    found = ask(name).structured
    assert places(found["drivers"]) == [(counter.INNER, counter.COUNTS)]
    assert {("rtl/outer.v", 3), (counter.INNER, counter.FINISHES)} <= set(places(found["loads"]))


def test_a_clock_is_driven_by_the_testbench_and_loaded_by_edges(ask):
    found = ask("u_inner.clk", f"rtl,{counter.BENCH}").structured
    assert (counter.BENCH, 8) in places(found["drivers"]) and (counter.INNER, 6) in places(found["loads"])


def test_the_other_bits_of_a_bus_are_another_net(project):
    project.write(
        "m.v",
        """module a (output [1:0] o); assign o = 1; endmodule
      module b (output [1:0] o); assign o = 2; endmodule
      module c (input [1:0] i, output o); assign o = ^i; endmodule
      module m (output y); wire [3:0] bus; a ua (bus[1:0]); b ub (bus[3:2]); c uc (bus[3:2], y); endmodule""",
    )
    assert places(project.call("design_query", rtlPath="m.v", name="uc.i").structured["drivers"]) == [("m.v", 2)]
    assert "m.ua.o, m.ub.o, m.uc.o" in project.call("design_query", rtlPath="m.v", name="o").text


def test_an_unknown_name_gets_the_nearest(ask):
    result = ask("totl")
    assert result.is_error and "total" in result.text


def test_the_command(project):
    counter.install(project)
    assert "u_inner: inner (rtl/outer.v:2)" in project.run("design", "rtl").stdout
    assert project.json("design", "rtl", "odd")["declaration"]["direction"] == "output"
