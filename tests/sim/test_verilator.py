"""Which Verilator runs is up to PATH."""

import os
import shutil
from pathlib import Path

import pytest
from regressing import regress, verdicts

from iccoder_agent.sim.verilator import toolchain
from iccoder_agent.workspace.settings import Limits, Settings

pytestmark = pytest.mark.verilator

# Type parameters and unpacked ports are beyond every Icarus.
LARGEST = """module largest #(parameter type T = logic [7:0]) (input T pair [2], output T best);
  always_comb
    best = pair[0] < pair[1] ? pair[0] : pair[1];
endmodule
"""
LARGEST_BENCH = """module tb;
  logic [3:0] first = 3, pair [2]; assign pair = '{first, 9};
  logic [3:0] best;
  largest #(.T(logic [3:0])) dut (.*);
  initial begin
    #10 assert (best == 9) else $error("best = %0d, expected 9", best);
    #10 first = 12;
    #10 assert (best == 12) else $error("best = %0d, expected 12", best);
    $display("PASS");
    $stop;
  end
endmodule
"""
# One build serves most tests, which choose what it does by a plusarg.
VERSATILE = """`timescale 1ns/1ps
module tb;
  parameter W = 1;
  logic [7:0] m [0:0]; logic clk = 0; int f;
  initial begin
    $dumpfile("own.vcd"); $dumpvars;
    if ($test$plusargs("data")) begin $readmemh("数据/a.hex", m); $display("%m %h %0d %0d", m[0], W, `D); end
    if ($test$plusargs("draw")) $display("%0d", $urandom);
    if ($test$plusargs("warn")) $warning("odd");
    if ($test$plusargs("fatal")) begin #5 clk = 1; $fatal(1, "no"); end
    if ($test$plusargs("stop")) $stop;
    if ($test$plusargs("run")) begin $display("PASS"); forever #10 clk = !clk; end
    $write("PASS"); $finish;
  end
endmodule
"""
COUNTER = "module counter(input clk, output reg [3:0] q);\nalways @(posedge clk) q <= #1 q + 4'd2;\nendmodule\n"
CPP = """#include "Vcounter.h"
#include "clock.h"
int main() {
    Vcounter top;
    for (int count = 1; count < 4; ++count) {
        tick(top);
        if (top.q != count) { printf("ERROR: q = %d, expected %d\\n", top.q, count); return 1; }
    }
}
"""


def versatile(project, *plusargs, settings=None, **arguments):
    project.write("tb/tb.sv", VERSATILE.encode("gbk"))
    project.write("iccoder.toml", '[design]\nsimulator = "verilator"\ndefines = { D = 7 }\n')
    return project.call("simulation", settings, tbPath="tb/tb.sv", plusargs=list(plusargs), **arguments)


def modern(project, design=LARGEST):
    project.write("rtl/largest.sv", design)
    project.write("tb/tb.sv", LARGEST_BENCH)


def test_it_takes_over_from_icarus_and_the_fault_is_traced_and_fixed(project):
    modern(project)
    found = project.json("debug", "tb/tb.sv", "--apply", "--budget", "20")
    assert (found["simulator"], found["verdict"], found["fixes"][0]["line"]) == ("verilator", "fail", 3)
    assert found["mismatches"][0]["time"] == 10
    assert all(any(words in note for note in found["notes"]) for words in ("is legal", "two states"))
    assert verdicts(regress(project)) == {"tb/tb.sv": "pass"} and regress(project).tests[0].cached


def test_a_real_mistake_is_not_sent_to_verilator_and_is_placed(project):
    modern(project, LARGEST.replace("? pair[0]", "? ? pair[0]"))
    result = project.call("simulation", tbPath="tb/tb.sv").structured
    assert (result["verdict"], result["simulator"]) == ("compile_error", "icarus")
    assert ("rtl/largest.sv", 3) in [(item["file"], item["line"]) for item in result["diagnostics"]]


def test_without_it_the_code_is_called_legal_and_the_step_is_named(project, tmp_path, monkeypatch):
    modern(project)
    (tmp_path / "iverilog").symlink_to(shutil.which("iverilog"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    result = project.call("simulation", tbPath="tb/tb.sv")
    assert result.structured["verdict"] == "compile_error"
    assert "is legal" in result.text and "apt-get install verilator" in result.text


def test_a_system_task_that_only_verilator_has(project):
    project.write("tb.sv", 'module tb; initial begin $system("echo PASS"); $finish; end endmodule\n')
    result = project.call("simulation", tbPath="tb.sv").structured
    assert (result["simulator"], result["verdict"]) == ("verilator", "pass")


def test_it_is_refused_without_a_kernel_sandbox(project):
    result = versatile(project, settings=Settings(sandbox="check"))
    assert result.is_error and "kernel sandbox" in result.text and result.structured is None


@pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"])
def test_data_parameters_and_defines_reach_it(project, sandbox):
    project.write("数据/a.hex", "5a")
    result = versatile(project, "data", parameters={"W": len(sandbox)}, settings=Settings(sandbox=sandbox)).structured
    assert result["verdict"] == "pass" and result["output"].startswith(f"tb 5a {len(sandbox)} 7\n")


@pytest.mark.parametrize(
    ("plusarg", "verdict"), [("warn", "pass"), ("fatal", "fail"), ("stop", "fail"), ("data", "fail")]
)
def test_its_own_messages_are_understood(project, plusarg, verdict):
    result = versatile(project, plusarg).structured
    assert result["verdict"] == verdict
    assert plusarg != "fatal" or result["diagnostics"][-1]["file"] == "tb/tb.sv"
    assert plusarg != "fatal" or "#5000\n1" in (project.root / "vcd/tb.vcd").read_text()
    assert plusarg != "data" or "数据/a.hex" in result["notes"][0]


@pytest.mark.parametrize(("said", "skipped", "verdict"), [("PASS", "FAIL", "pass"), ("bye", "PASS", "unchecked")])
def test_nothing_runs_after_finish(project, said, skipped, verdict):
    body = f'#5 if ($time == 5) begin $display("{said}"); $finish; end $display("{skipped}"); $finish;'
    project.write("tb/tb.v", f"module tb; initial begin {body} end endmodule")
    assert project.call("simulation", tbPath="tb/tb.v", simulator="verilator").structured["verdict"] == verdict


def test_a_seed_repeats_and_an_unchanged_design_is_not_built_again(project, monkeypatch):
    versatile(project)
    monkeypatch.setattr(toolchain, "run_confined", None)
    drawn = [versatile(project, "draw", seed=seed).structured for seed in (0, 1, 0)]
    assert drawn[0]["output"] == drawn[2]["output"] != drawn[1]["output"]
    assert drawn[2]["vcdPaths"] == ["vcd/tb.vcd"]


def test_a_run_ends_at_its_duration_or_its_limit_with_log_and_dump(project):
    result = versatile(project, "run", duration="35ns").structured
    assert (result["verdict"], result["output"]) == ("pass", "PASS\n")
    assert (project.root / "vcd/tb.vcd").read_text().split()[-1] == "#35000"
    result = versatile(project, "run", settings=Settings(limits=Limits(timeout=0.2))).structured
    assert (result["verdict"], result["output"]) == ("timeout", "PASS\n")
    assert (project.root / "vcd/tb.vcd").read_text().endswith("\n")


def test_an_unknown_parameter_is_an_error(project):
    assert "no parameter Z" in versatile(project, parameters={"Z": 1}).text


@pytest.mark.parametrize("sandbox", ["landlock", "bubblewrap"])
def test_a_run_cannot_poison_the_cache(project, sandbox):
    versatile(project)
    cache = Path(os.environ["XDG_CACHE_HOME"])
    steps = (
        f"for f in $(readlink /proc/$PPID/exe) {next(cache.rglob('part.o'))} {cache}/new; do echo poison >> $f; done"
    )
    project.write("tb.sv", f'module tb; initial begin $system("{steps}; echo tried"); $finish; end endmodule\n')
    result = project.call("simulation", Settings(sandbox=sandbox), tbPath="tb.sv", simulator="verilator")
    assert "tried" in result.structured["output"] and not (cache / "new").exists()
    assert not any(path.read_bytes().endswith(b"poison\n") for path in cache.rglob("p*") if path.is_file())


def test_the_compiler_reads_nothing_outside(project, tmp_path):
    (tmp_path / "secret.h").write_text("#error c0ffee42\n")
    project.write("counter.v", COUNTER)
    project.write("main.cpp", f'#include "Vcounter.h"\n#include "{tmp_path}/secret.h"\nint main() {{}}\n')
    result = project.call("simulation", tbPath="main.cpp")
    assert result.structured["verdict"] == "compile_error" and "c0ffee42" not in result.text
    assert result.structured["diagnostics"][0]["file"] == "main.cpp"


def test_a_cpp_bench_is_found_traced_and_judged_by_its_status(project):
    project.write("rtl/counter.v", COUNTER)
    project.write("bench/count.cpp", CPP)
    project.write("bench/clock.h", "void tick(Vcounter& top);\n")
    body = "top.clk = 0; top.eval(); top.clk = 1; top.eval();"
    project.write("bench/clock.cpp", f'#include "Vcounter.h"\nvoid tick(Vcounter& top) {{ {body} }}\n')
    project.write("tools/other.cpp", "int main() {}\n")
    [test] = regress(project, most_traces=1).tests
    assert (test.name, test.verdict, test.suspects[0].place) == ("bench/count.cpp", "fail", "rtl/counter.v:2")
    project.write("rtl/counter.v", COUNTER.replace("d2", "d1"))
    assert verdicts(regress(project)) == {"bench/count.cpp": "pass"}
    project.write("bench/count.cpp", CPP.replace("return 1;", ""))
    assert verdicts(regress(project)) == {"bench/count.cpp": "unchecked"}


def test_a_cpp_bench_takes_the_live_model_and_its_makefiles_sources(project):
    project.write("counter.v", COUNTER + "module lite; endmodule\n")
    head = '#ifdef LITE\n#include "Vlite.h"\n#else\n#include "Vcounter.h"\n#endif\nint errors();\n'
    project.write("main.cpp", head + "int main() { Vcounter top; return errors(); }\n")
    project.write("score.c", "int errors() { return 0; }\n")
    project.write("Makefile", "sim:\n\t$(CXX) main.cpp \\\n score.c -lm -o $@\n")
    assert verdicts(regress(project)) == {"main.cpp": "pass"}
