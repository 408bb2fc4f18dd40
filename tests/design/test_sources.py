import pytest

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.scan import scan
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.project import Design

DUT = "module dut(input a); leaf u(a); endmodule\n"
LEAF = "module leaf(input a); endmodule\n"
BENCH = "module tb; dut u(1'b0); endmodule\n"


def gathered(project, files, rtl="rtl", testbench="tb/tb.v", designs=()):
    for path, text in {"rtl/dut.v": DUT, "rtl/leaf.v": LEAF, "tb/tb.v": BENCH, **files}.items():
        project.write(path, text)
    return gather(Index(project.workspace()), rtl, testbench, designs)


def test_scan_ignores_comments_and_strings():
    facts = scan('// module a;\nmodule b; /* c u(); */ d #(1) u(); initial $display("e u(); p::x"); endmodule')
    assert ([unit.name for unit in facts.units], facts.uses, facts.packages) == (["b"], {"d"}, set())


def test_a_folder_gives_only_what_is_needed(project):
    sources = gathered(project, {"rtl/broken.v": "module broken(", "rtl/all.v": '`include "broken.v"\n'})
    assert (sources.order, sources.tops) == (("rtl/dut.v", "rtl/leaf.v", "tb/tb.v"), ("tb",))


def test_the_nearest_definition_wins_and_a_tie_is_noted(project):
    files = {"old/leaf.v": LEAF + "// old", "ip/a/x.v": "module x; endmodule", "ip/b/x.v": "module x;  endmodule"}
    sources = gathered(project, {**files, "rtl/leaf.v": "module leaf(input a); x u(); endmodule"}, "rtl/dut.v")
    assert set(sources.order) == {"rtl/dut.v", "rtl/leaf.v", "ip/a/x.v", "tb/tb.v"}
    assert "ip/b/x.v" in sources.notes[0]


def test_another_testbench_with_its_own_copy_of_a_module_is_left_out(project):
    assert "tb/other.v" not in gathered(project, {"tb/other.v": BENCH + DUT}, ".").order


def test_packages_and_macros_come_before_their_users(project):
    files = {
        "rtl/dut.v": "module dut(input a); import high::*; endmodule",
        "rtl/a.sv": "package high; localparam H = low::L; endpackage",
        "rtl/b.sv": "package low; localparam L = `W; endpackage",
        "inc/w.vh": "`define W 4",
    }
    order = gathered(project, files, "rtl/dut.v,rtl/a.sv,rtl/b.sv").order
    assert order == ("inc/w.vh", "rtl/b.sv", "rtl/a.sv", "rtl/dut.v", "tb/tb.v")


@pytest.mark.parametrize(
    ("prefix", "compiled"),
    [
        ('`include "dut.v"\n', False),
        ('`ifndef SEPARATE\n`include "dut.v"\n`endif\n', False),
        ('`define ONE\n`ifdef ONE\n`include "dut.v"\n`endif\n', False),
        ('`ifdef ONE\n`include "dut.v"\n`endif\n', True),
    ],
)
def test_an_included_design_is_compiled_once(project, prefix, compiled):
    assert ("rtl/dut.v" in gathered(project, {"tb/tb.v": prefix + BENCH}).order) == compiled


def test_a_folder_of_testbenches_is_refused(project):
    assert gathered(project, {}, testbench="tb").tops == ("tb",)
    with pytest.raises(IccoderError, match=r"2 testbenches \(tb/second.v, tb/tb.v\)"):
        gathered(project, {"tb/second.v": BENCH.replace("tb", "second")}, testbench="tb")


def test_project_settings_apply_and_their_faults_name_the_file(project):
    design = Design(sources=["ip/all.f"], defines={"ON": True, "OFF": False})
    files = {"ip/all.f": "+define+OFF+W=2 leaf.v", "ip/leaf.v": LEAF}
    sources = gathered(project, files, "rtl/dut.v", designs=[design])
    assert "ip/leaf.v" in sources.order and sources.defines == {"ON": "1", "W": "2"}
    for wrong in (Design(includes=["nope"]), Design(sources=["nope.v"]), Design(includes=[".."])):
        with pytest.raises(IccoderError, match=r"^iccoder\.toml: "):
            gathered(project, {}, designs=[wrong])


@pytest.mark.parametrize(
    "text",
    [
        "module m; leaf\n`ifdef W\n#(4)\n`endif\nu(a); endmodule",
        "module m;\n`ifdef W\nleaf\n`else\nother\n`endif\nu(a); endmodule",
        "module m; leaf `PARAMETERS u(a); endmodule",
        "`define PLACE(n) leaf n(a);\nmodule m; `PLACE(u) endmodule",
        "module m; `PLACE(leaf, u) endmodule",
    ],
)
def test_an_instance_is_seen_through_directives_and_macros(text):
    assert "leaf" in scan(text).uses and "W" not in scan(text).uses


def test_a_lists_top_is_used_and_what_is_not_used_is_named(project):
    files = {"tb/tb.v": BENCH + "module tb2; endmodule", "all.txt": "rtl/dut.v -top tb2 +parameter+tb.W=1 +fast"}
    sources = gathered(project, files, "all.txt")
    assert sources.tops == ("tb2",) and not sources.parameters
    assert all(word in " ".join(sources.notes) for word in ("tb (tb/tb.v)", "tb.W", "+fast"))
