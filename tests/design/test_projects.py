import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from regressing import check, constant, expects, regress, verdicts

from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index
from iccoder_agent.design.projects.bender import holds
from iccoder_agent.design.projects.commands import UNKNOWN, commands
from iccoder_agent.design.projects.reading import read_target
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.resolve import Request, all_tests, resolve
from iccoder_agent.workspace.project import load_project

seeded = settings(
    derandomize=True, max_examples=60, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)

BENCH = """module tb #(parameter W = 4);
reg [7:0] m[0:0]; wire [7:0] q; integer n = 0; core dut(q);
initial begin #1 $readmemh("rom.hex", m);
  if ($value$plusargs("n=%d", n) && W == 8 && `MODE == 2 && n == 3 && m[0] == q) $display("PASS"); else $display("FAIL");
end
endmodule
"""
CORE = """CAPI=2:
name: ::top:1
filesets:
  tb:
    files: [bench/check.v, {sw/a.hex: {file_type: user, copyto: rom.hex}}]
    file_type: verilogSource
    depend: [">=acme:ip:core:2"]
  old:
    files: [bench/check.v]
    depend:
parameters:
  W: {datatype: int, paramtype: vlogparam}
  MODE: {datatype: int, paramtype: vlogdefine, default: 2}
  n: {datatype: int, paramtype: plusarg}
targets:
  sim: &sim {filesets: [tb], toplevel: tb, default_tool: icarus, parameters: [W=8, MODE, n=3]}
  lint: {filesets: [tb], toplevel: tb, default_tool: verilator, tools: {verilator: {mode: lint-only}}}
  board: {filesets: [tb], toplevel: tb, default_tool: vivado}
"""
NARROW = "  narrow: {filesets: [tb], toplevel: tb, flow: sim, flow_options: {tool: icarus}, parameters: [MODE, n=3]}\n"
XPR = """<?xml version="1.0" encoding="UTF-8"?>
<Project Path="C:/old/p.xpr"><FileSets>
<FileSet Name="sources_1" Type="DesignSrcs">
  <File Path="$PPRDIR/../b/core.v"/>
  <File Path="$PPRDIR/../a/core.v"><FileInfo><Attr Name="UserDisabled" Val="1"/></FileInfo></File>
  <File Path="$PSRCDIR/rom.hex"/>
  <Config><Verilog_Define Name="SYNTHESIS_ONLY"/></Config>
</FileSet>
<FileSet Name="sim_1" Type="SimulationSrcs"><File Path="$PPRDIR/../check.v"/>
  <Config><Option Name="TopModule" Val="tb"/><Verilog_Define Name="MODE" Val="2"/><Generic Name="W" Val="8"/>
  <Option Name="xsim.simulate.xsim.more_options" Val="-testplusarg n=3"/></Config>
</FileSet></FileSets></Project>
"""
QSF = """# set_global_assignment -name VERILOG_FILE ../a/core.v
set_global_assignment -name QIP_FILE "my ip/all.qip"
set_global_assignment -name VERILOG_MACRO "MODE=2"
set_global_assignment -name EDA_TEST_BENCH_MODULE_NAME work.tb -section_id t
set_global_assignment -name EDA_TEST_BENCH_RUN_SIM_FOR "1 us" -section_id t
set_global_assignment -name EDA_TEST_BENCH_FILE simulation\\modelsim\\top.vt -section_id t
"""
BENDER = """package: {name: top}
dependencies:
  cells: {git: "https://example.invalid/cells.git", version: 1.0}
sources:
  - target: tb
    defines: {MODE: 2}
    files: [test/tb_two.sv]
  - target: all(tb, not(fpga))
    defines: {MODE: 3}
    files: [test/tb_three.sv]
"""
CELLS = """package: {name: cells}
export_include_dirs: [inc]
sources:
  - {target: fpga, files: [a/core.v]}
  - {target: not(fpga), files: [b/core.v]}
  - {target: test, files: [tb_own.v]}
"""


def dependency(project, folder, version, value):
    project.write(f"{folder}/core.v", constant(value))
    project.write(f"{folder}/own_tb.v", check("0"))
    project.write(
        f"{folder}/core.core",
        f"CAPI=2:\nname: acme:ip:core:{version}\nfilesets: {{rtl: {{files: [core.v], file_type: verilogSource}}}}\n"
        "targets: {default: {filesets: [rtl]}}\n",
    )


@pytest.fixture
def cored(project):
    project.write("bench/check.v", BENCH)
    project.write("sw/a.hex", "07\n")
    project.write("top.core", CORE)
    dependency(project, "fusesoc_libraries/a", 1, 1)
    dependency(project, "fusesoc_libraries/b", 2, 7)
    return project


def jobs(project, **request):
    workspace = project.workspace()
    return resolve(Index(workspace), load_project(workspace), Request(**request))


def names(project):
    workspace = project.workspace()
    return [test.name for test in all_tests(Index(workspace), load_project(workspace))]


def test_a_simulation_target_runs_once_with_all_its_settings(cored):
    before = cored.files()
    report = regress(cored)
    assert verdicts(report) == {"bench/check.v": "pass"} and cored.files() == before
    assert any("dependencies" in note and "b/own_tb.v" in note for note in report.notes)
    assert verdicts(regress(cored, "fusesoc_libraries/b/own_tb.v")) == {"fusesoc_libraries/b/own_tb.v": "fail"}
    cored.write("sw/a.hex", "08\n")
    assert verdicts(regress(cored)) == {"bench/check.v": "fail"}


def test_each_way_to_name_a_target(cored):
    cored.write("top.core", CORE + NARROW)
    assert verdicts(regress(cored, "bench/check.v")) == {"top.core:narrow": "fail", "top.core:sim": "pass"}
    for request, count in (
        ({"testbench": "bench/check.v"}, 2),
        ({"rtl": "top.core", "testbench": "bench/check.v"}, 2),
        ({"testbench": "top.core"}, 2),
        ({"test": "bench/check.v"}, 2),
        ({"test": "top.core:sim"}, 1),
        ({"rtl": "top.core:sim", "testbench": "bench/check.v"}, 1),
    ):
        found = {job.case.name: dict(job.case.sources.parameters) for job in jobs(cored, **request)}
        assert len(found) == count and found["top.core:sim"] == {"W": "8"} and not found.get("top.core:narrow")
    cored.write("iccoder.toml", '[regress]\nexclude = ["top.core:narrow"]\n')
    assert names(cored) == ["bench/check.v"]


def test_what_the_caller_names_goes_before_the_projects_files(cored):
    cored.write("far/away/and/deep/down/core.v", constant(9))
    (job,) = jobs(cored, rtl="far", testbench="bench/check.v", parameters={"W": 2}, plusargs=["n=5"])
    assert "far/away/and/deep/down/core.v" in job.case.sources.order
    assert (job.case.sources.parameters, job.case.plusargs) == ({"W": "2"}, ("n=5",))


def test_a_table_takes_the_place_of_the_targets_and_may_name_one(cored):
    cored.write("iccoder.toml", '[[test]]\nname = "mine"\ntestbench = "bench/check.v"\nsources = ["top.core:sim"]\n')
    assert verdicts(regress(cored)) == {"mine": "pass"}


def test_a_cpp_target_is_its_main_file(project):
    project.write("core.v", constant(1))
    for name in ("main", "other_main"):
        project.write(f"{name}.cpp", '#include "Vcore.h"\nint main() { return 0; }\n')
    project.write("model.cpp", "// main() is elsewhere\nint f() { return 0; }\n")
    project.write(
        "a.core",
        "CAPI=2:\nname: ::a:1\nfilesets:\n  v: {files: [core.v], file_type: verilogSource}\n"
        "  c: {files: [main.cpp, model.cpp, 'gui? (other_main.cpp)'], file_type: cppSource}\n"
        "targets: {run: {filesets: [v, c], toplevel: core, default_tool: verilator}}\n",
    )
    assert names(project) == ["main.cpp"]
    case = jobs(project, test="a.core:run")[0].case
    assert (case.simulator, case.sources.tops, list(case.sources.native)) == ("verilator", ("core",), ["model.cpp"])


def test_nothing_in_a_core_is_run_or_fetched(cored, tmp_path):
    made = tmp_path / "made"
    cored.write("fusesoc.conf", f"[library.x]\nlocation = {tmp_path}/elsewhere\n")
    extra = f"scripts: {{mark: {{cmd: [touch, {made}]}}}}\nprovider: {{name: url, url: 'file://{made}', filetype: simple}}\n"
    cored.write("top.core", CORE.replace("&sim {", "&sim {hooks: {pre_build: [mark]}, ") + extra)
    (test,) = regress(cored).tests
    assert test.verdict == "pass" and not made.exists() and any("the script mark" in note for note in test.notes)


def test_a_file_outside_the_workspace_is_not_read(cored):
    cored.write("../outside.hex", "07\n")
    cored.write("top.core", CORE.replace("sw/a.hex", "../outside.hex"))
    (test,) = regress(cored).tests
    assert test.verdict == "fail" and "lists ../outside.hex, which is not in the workspace" in test.first_error


def test_a_core_that_cannot_be_read_fails_the_regression(project, monkeypatch):
    project.write("bench/check_tb.v", check("1"))
    project.write("top.core", CORE.replace("check.v", "check_tb.v").replace("toplevel", "toplvel"))
    report = regress(project)
    assert verdicts(report) == {"bench/check_tb.v": "pass", "top.core": "error"} and not report.passed
    project.write("Makefile", "all:\n\tiverilog bench/check_tb.v\n")
    report = regress(project)
    assert report.passed and any("FuseSoC cannot read top.core" in note for note in report.notes)
    for name in ("fusesoc", "fusesoc.core"):
        monkeypatch.setitem(sys.modules, name, None)
    assert "pip install 'iccoder-agent[fusesoc]'" in regress(project).tests[1].first_error
    assert any("not installed" in note for note in jobs(project, testbench="bench/check_tb.v")[0].case.notes)


def test_a_core_that_is_not_checked_out_is_named(project):
    project.write("bench/check.v", BENCH)
    project.write("top.core", CORE)
    (test,) = regress(project).tests
    assert "depends on the core >=acme:ip:core:2, which is not checked out" in test.first_error


@pytest.mark.parametrize("place", [".bender/git/checkouts/cells-1f", "elsewhere/cells", "pinned"])
def test_bender_gives_each_testbench_its_targets_and_defines(project, place):
    project.write("Bender.yml", BENDER)
    for name, mode in (("two", 2), ("three", 3)):
        bench = check(f"q === `SEVEN && `MODE == {mode} && `TARGET_TB", "wire [7:0] q; core dut(q);")
        project.write(f"test/tb_{name}.sv", f'`include "values.svh"\n{bench}')
    assert "cells, which is not checked out; run `bender checkout`" in regress(project).tests[0].first_error
    files = {"Bender.yml": CELLS, "a/core.v": constant(1), "b/core.v": constant(7), "tb_own.v": check("0")}
    for name, content in {**files, "inc/values.svh": "`define SEVEN 7\n", "a/values.svh": "`define SEVEN 0\n"}.items():
        project.write(f"{place}/{name}", content)
    if place == "pinned":
        project.write(".bender/git/checkouts/cells-1f/Bender.yml", "package: {name: cells}\n")
        project.write("Bender.local", "overrides:\n  cells: {path: pinned}\n")
    assert verdicts(regress(project)) == {"test/tb_three.sv": "pass", "test/tb_two.sv": "pass"}


@seeded
@given(st.data())
def test_a_target_expression_means_what_python_says(data):
    def joined(inner):
        pairs = st.tuples(st.sampled_from([all, any]), st.lists(inner, min_size=1, max_size=3))
        calls = pairs.map(lambda p: (f"{p[0].__name__}({', '.join(t for t, _ in p[1])})", p[0](v for _, v in p[1])))
        return calls | inner.map(lambda pair: (f"not({pair[0]})", not pair[1]))

    text, value = data.draw(st.recursive(st.sampled_from([("a", True), ("b-1", False), ("*", True)]), joined))
    assert holds(text, {"a"}) is value


def test_vivado_settings_apply_and_its_copies_do_not_count(project):
    project.write("check.v", BENCH)
    project.write("a/core.v", constant(1))
    project.write("b/core.v", constant(7))
    project.write("v/p.xpr", ("\ufeff" + XPR.replace("\n", "\r\n")).encode())
    project.write("v/p.srcs/rom.hex", "07\n")
    for copy in ("p.sim/sim_1/tb.v", "p.ip_user_files/tb.v", "p.runs/tb.v", "p.srcs/sources_1/ip/x/tb_x.v"):
        project.write(f"v/{copy}", check("0"))
    assert verdicts(regress(project)) == {"check.v": "pass"}
    assert gather(Index(project.workspace()), "v/p.xpr", "check.v").defines == {"MODE": "2"}


def test_quartus_stops_only_a_testbench_that_has_no_end(project):
    project.write("q/p.qsf", QSF)
    project.write(
        "q/my ip/all.qip", 'set_global_assignment -name VERILOG_FILE [file join $::quartus(qip_path) "core.v"]'
    )
    project.write("q/my ip/core.v", constant("`MODE"))
    project.write("q/core.v", constant(1))
    project.write("q/old_tb.v", check("1"))
    for copy in ("db/tb.v", "simulation/modelsim/old_tb.v"):
        project.write(f"q/{copy}", check("0"))
    bench = 'module tb; reg c = 0; always #5 c = !c; wire [7:0] q; core dut(q);\ninitial begin #9 if (q == 2) $display("PASS"); {} end endmodule'
    project.write("q/simulation/modelsim/top.vt", bench.format(""))
    assert verdicts(regress(project)) == {"q/old_tb.v": "pass", "q/simulation/modelsim/top.vt": "pass"}
    project.write("q/simulation/modelsim/top.vt", bench.format('#5000 $display("FAIL"); $finish;'))
    assert verdicts(regress(project))["q/simulation/modelsim/top.vt"] == "fail"


@pytest.mark.parametrize(
    "name, script",
    [
        (
            "Makefile",
            "CC ?= iverilog\nMODE := 2\nifdef FAST\nMODE := 9\nelse\nFLAGS += -Ptb.W=8\nendif\n"
            "out: ../tb.v $(wildcard ../b/*.v)\n\t@$(CC) $(addprefix -D,MODE=$(MODE)) \\\n\t  $(FLAGS) -o $@ $^\n"
            "\ttouch $(shell touch ran)\n",
        ),
        ("run.sh", 'FLAGS="-D MODE=2"\ncd ..\niverilog $FLAGS -P tb.W=8 tb.v b/core.v && vvp a.out; touch ran\n'),
        ("run.bat", "set F=-DMODE=2\r\niverilog %F% -Ptb.W=8 ..\\tb.v ..\\b\\core.v\r\n"),
        ("run.do", "vlog +define+MODE=2 -GW=8 ../tb.v ../b/*.v\n"),
    ],
)
def test_a_script_is_read_for_its_testbenchs_settings(project, name, script):
    project.write("tb.v", check("W == 8 && q == `MODE", "parameter W = 1; wire [7:0] q; core dut(q);"))
    project.write("a/core.v", constant(1))
    project.write("b/core.v", constant(2))
    project.write(f"sim/{name}", script)
    (test,) = regress(project).tests
    assert test.verdict == "pass" and f"Sources and settings come from sim/{name}." in test.notes
    assert not list(project.root.rglob("ran"))


def test_only_what_every_command_plainly_says_is_used(project, monkeypatch):
    monkeypatch.setenv("N", "5")
    project.write("tb.v", check("1"))
    project.write("run.sh", "iverilog -DA -DB=1 -DC=$N tb.v\niverilog -DA -DB=2 tb.v\niverilog -DD other.v\n")
    case = jobs(project, testbench="tb.v")[0].case
    assert case.sources.defines == {"A": "1"}
    assert any("C (run.sh computes" in note and "B (only some" in note for note in case.notes)


def test_a_makefile_that_grows_without_end_is_given_up(project):
    doubling = "".join(f"V{n + 1} = $(V{n}) $(V{n})\n" for n in range(60))
    project.write("Makefile", f"V0 = x\n{doubling}all:\n\tiverilog $(V60)\n")
    project.write("a/Makefile", "all:\n\tiverilog -DA=$(shell date) a.v\n")
    index = Index(project.workspace())
    assert commands(index, "Makefile") == []
    assert commands(index, "a/Makefile") == [("a", ["iverilog", f"-DA={UNKNOWN}", "a.v"])]


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.core", "CAPI=1\n[main]\n", "does not start with `CAPI=2:`"),
        ("a.core", CORE, "has no target default; name one as a.core:TARGET. It has sim, lint, board"),
        ("Bender.yml", "package: {name: a}\nsources: [{target: 'any(a', files: [a.v]}]", "write it like any"),
        ("Bender.yml", "package: {name: a}\nsources: &a [{files: *a}]", "aliases repeat"),
        ("a.xpr", '<!DOCTYPE a [<!ENTITY b "c">]><Project><FileSets/></Project>', "DOCTYPE"),
        ("a.qsf", "set_global_assignment -name VHDL_FILE a.vhd", r"no Verilog to compile.*a.vhd \(VHDL"),
        ("a.xci", "{}", "a.xci is vendor IP"),
        ("a.vhd", "entity a is end;", "a.vhd is VHDL"),
    ],
)
def test_a_project_that_cannot_be_used_says_why(project, name, content, message):
    project.write("a.vhd", "")
    project.write(name, content)
    with pytest.raises(IccoderError, match=message):
        gather(Index(project.workspace()), name)


@pytest.mark.parametrize(
    "spelled, content",
    [
        ("a.core:sim", CORE),
        ("Bender.yml", BENDER),
        ("a.xpr", XPR),
        ("a.qsf", QSF),
        ("Makefile:tb.v", "A := $(subst a,b,$(B:.v=.o))\nifeq ($(A),)\nx: tb.v\n\tiverilog -D'A=$(A)' $^\nendif\n"),
    ],
)
@seeded
@given(data=st.data())
def test_a_damaged_file_is_read_or_refused(project, spelled, content, data):
    start, length = data.draw(st.integers(0, len(content))), data.draw(st.integers(0, 12))
    project.write("tb.v", expects(1))
    path = spelled.partition(":")[0]
    project.write(
        path, content[:start] + data.draw(st.text("\n\t :[{(\"'$*&<-1a", max_size=3)) + content[start + length :]
    )
    try:
        assert read_target(Index(project.workspace()), spelled).path == path
    except IccoderError as error:
        assert path in str(error)
