"""The search on Verilator, for a testbench that waits for the design and checks only a final digest."""

import math
import shutil
import subprocess
import threading

import pytest
from project import REPOSITORY

from iccoder_agent.design.index import Index
from iccoder_agent.design.slang_frontend import build_model
from iccoder_agent.errors import IccoderError
from iccoder_agent.handlers import debugging
from iccoder_agent.mutate.enumeration import mutants_of
from iccoder_agent.mutate.schemata import Region, Regions, Switch
from iccoder_agent.mutate.statements import StatementMutator, is_mutable
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.repair import repair
from iccoder_agent.repair.closed_loop import engine
from iccoder_agent.repair.closed_loop import search as closed_loop
from iccoder_agent.repair.closed_loop.batch import Batch, Trial
from iccoder_agent.repair.closed_loop.listing import Listing
from iccoder_agent.repair.closed_loop.outlining import with_outlined_subroutines
from iccoder_agent.repair.closed_loop.shortlist import shortlist
from iccoder_agent.sim.log.reader import read_log
from iccoder_agent.sim.resolve import Request, resolve
from iccoder_agent.sim.run import run_case
from iccoder_agent.workspace.project import load_project

pytestmark = pytest.mark.verilator

SUMMER = """module summer #(parameter LAST = 3'd5) (
  input clk, rst, in_valid, input [7:0] in_data, output in_ready,
  output reg out_valid, output reg [15:0] total, input out_ready);
  reg [2:0] count;
  reg [10:0] sum;
  wire take = in_valid && in_ready;
  assign in_ready = !out_valid;
  always @(posedge clk)
    if (rst) begin
      count <= 0; sum <= 0; out_valid <= 0; total <= 0;
    end else begin
      if (out_valid && out_ready) out_valid <= #1 1'b0;
      if (take) begin
        count <= count + 1'b1;
        sum <= sum + in_data;
        if (count == LAST) begin
          total <= sum + in_data;
          out_valid <= #1 1'b1;
          count <= 0;
          sum <= 0;
        end
      end
    end
endmodule
"""
BENCH = """`timescale 1ns/1ns
module tb;
  reg clk = 0, rst = 1, in_valid = 0, out_ready = 0;
  reg [7:0] in_data = 0;
  wire in_ready, out_valid;
  wire [15:0] total;
  integer seed = 7, sent = 0, received = 0, part = 0;
  reg [31:0] want = 0, got = 0;
  summer dut(clk, rst, in_valid, in_data, in_ready, out_valid, total, out_ready);
  always #5 clk = ~clk;
  initial #22 rst = 0;
  always @(posedge clk) if (!rst) begin
    if (in_valid && in_ready) begin
      part = part + in_data;
      sent = sent + 1;
      if (sent % 6 == 0) begin want = want * 31 + part; part = 0; end
    end
    if (!in_valid || in_ready) begin in_valid <= ($random(seed) & 3) != 0 && sent < 240; in_data <= $random(seed); end
    out_ready <= $urandom_range(9) != 0;
    if (out_valid && out_ready) begin got = got * 31 + total; received = received + 1; end
  end
  initial begin
    #6000 if (received == 40 && got === want) $display("PASS: digest %h", got);
    else $display("FAIL: digest %h of %0d sums, expected %h", got, received, want);
    $finish;
  end
endmodule
"""


@pytest.fixture(autouse=True)
def any_run_is_dear(monkeypatch):
    monkeypatch.setattr(repair, "_DEAR_SECONDS", 0)


def search(project, old, new, bench=BENCH, design=SUMMER, **arguments):
    assert design.count(old) == 1
    project.write("rtl/summer.v", design.replace(old, new))
    project.write("tb/tb.v", bench)
    before = project.files()
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=600, **arguments).structured
    assert project.files() == before and not list(project.root.glob(".iccoder/runs/*/batch-*"))
    return found


def plain_log(project):
    subprocess.run(["iverilog", "-g2012", "-o", "plain.vvp", "tb/tb.v", "rtl/summer.v"], cwd=project.root, check=True)
    return subprocess.check_output(["vvp", "-n", "plain.vvp"], cwd=project.root, text=True).strip()


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("if (out_valid && out_ready)", "if (out_valid)", 12),
        ("LAST = 3'd5", "LAST = 3'd6", 1),
        ("reg [10:0] sum", "reg [8:0] sum", 5),
    ],
    ids=["a lost term", "a parameter", "a sum two bits short"],
)
def test_the_first_fix_is_at_the_faulty_line(project, old, new, line):
    found = search(project, old, new)
    assert found["fixes"][0]["line"] == found["suspects"][0]["line"] == line
    assert not any("one at a time" in note for note in found["notes"])
    subprocess.run(["git", "apply"], cwd=project.root, input=found["fixes"][0]["diff"].encode(), check=True)
    assert plain_log(project).startswith("PASS")


def test_a_wrong_call_within_a_function_is_found(project):
    functions = """function [7:0] same(input [7:0] x); same = x; endfunction
  function [7:0] flip(input [7:0] x); flip = ~x; endfunction
  function [7:0] byte_in(input [7:0] x); byte_in = flip(x); endfunction
  always @(posedge clk)"""
    old = SUMMER[SUMMER.index("always @(posedge clk)") : SUMMER.index("if (count == LAST)")]
    new = old.replace("always @(posedge clk)", functions).replace("+ in_data", "+ byte_in(in_data)")
    assert "`same` for `flip`" in [fix["summary"] for fix in search(project, old, new)["fixes"]]


def test_a_wrong_argument_is_switched_and_found(project, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_TRACED", 0)
    function = "function [10:0] plus(input [10:0] x, input [7:0] y); plus = x + y; endfunction\n  wire take"
    design = SUMMER.replace("wire take", function).replace("sum <= sum + in_data", "sum <= plus(sum, in_data)")
    found = search(project, "plus(sum, in_data)", "plus(sum, ~in_data)", design=design)
    assert "`in_data` for `~in_data`" in [fix["summary"] for fix in found["fixes"]]


def test_a_testbench_that_hides_from_verilator_is_searched_in_closed_loop(project):
    found = search(project, "LAST = 3'd5", "LAST = 3'd6", bench=f"`ifndef VERILATOR\n{BENCH}`endif\n")
    assert found["fixes"][0]["line"] == 1 and not any("one at a time" in note for note in found["notes"])


def test_a_testbench_that_draws_in_another_order_on_verilator_is_searched_in_closed_loop(project):
    """Verilator calls the functions of a condition from right to left."""
    bench = BENCH.replace(
        "in_data <= $random(seed);", "in_data <= draw(0); if (draw(0) > draw(1)) in_data <= 9;"
    ).replace("  always #5", "  function [7:0] draw(input odd); draw = $random(seed) | odd; endfunction\n  always #5")
    found = search(project, "LAST = 3'd5", "LAST = 3'd6", bench=bench)
    assert found["fixes"][0]["line"] == 1 and not any("one at a time" in note for note in found["notes"])


def stand_in(project, bench, mutants=None):
    project.write("rtl/summer.v", SUMMER)
    project.write("tb/tb.v", bench)
    workspace = project.workspace()
    case = resolve(Index(workspace), load_project(workspace), Request("rtl", "tb/tb.v"))[0].case.as_run_by("icarus")
    (folder := project.root / ".iccoder/runs/batch").mkdir(parents=True)
    return Batch(workspace, case, mutants or {}, folder, Cancel(), keeps_delays=False, refusals=set())


def test_a_statements_random_numbers_are_drawn_as_icarus_draws_them(project):
    bench = """module tb;
  integer seed = 3, i; reg [63:0] sum = 0; reg [3:0] high, low; reg signed [15:0] word;
  function integer upto(input integer n); upto = {$random(seed)} / 64 % n; endfunction
  function signed [3:0] nibble(input unused); nibble = upto(16); endfunction
  task add(input [15:0] one, input [15:0] other); sum = sum * 31 + one - 2 * other; endtask
  initial begin
    for (i = 0; i < 50; i = i + 1) begin
      word = i % 3 == 0 ? nibble(0) : i <= 20 ? 7 : upto(9) + // The rest: a comment; with (punctuation?
        100 * upto(upto(5) + 1);
      if (i[0]) add(upto(50), word); else add(upto(50), upto(2) ? $random(seed) : 4'b1010);
      case (i[1]) 1'b0: {high, low} = upto(256); default: low = {nibble(0), nibble(1)} >> 2; endcase
      add(high, low);
    end
    $display("FAIL: sum %h", sum);
    $finish;
  end
endmodule
"""
    [result] = stand_in(project, bench).run([Trial()], 5, [])
    assert result.log.line == plain_log(project)


def test_the_entries_of_tables_do_not_crowd_the_logic_out_of_the_shortlist(project):
    tables = "".join(
        f"case (in_data[5:0] + {step}) {' '.join(f'{at}: {name} = {at * 37 % 251};' for at in range(70))} endcase "
        for step, name in enumerate(("low", "high"))
    )
    design = SUMMER.replace("  wire take", f"  reg [7:0] low, high; always @* begin {tables} end\n  wire take")
    project.write("rtl/summer.v", design.replace("sum <= sum + in_data", "sum <= sum + low + high"))
    project.write("tb/tb.v", BENCH)
    workspace = project.workspace()
    case = resolve(Index(workspace), load_project(workspace), Request("rtl", "tb/tb.v"))[0].case.as_run_by("icarus")
    run = run_case(workspace, case, project.root / "run", Cancel(), dump=True)
    found = shortlist(workspace, case.sources, run.dump.relative_to(project.root).as_posix(), run.log.failures, 600)
    ranked = [entry.mutant for entry in sorted(found.entries, key=lambda it: -it.worth)]
    of_entries = [it.line == 6 and it.splices[0].start > design.index("case") for it in ranked]  # Not a new default.
    assert any(of_entries) and not any(of_entries[:100])


def test_a_mutant_that_verilator_refuses_is_left_out_alone(project):
    start = SUMMER.index("in_valid && in_ready")
    region = Region("rtl/summer.v", start, SUMMER.index(";", start), "value", "1")
    mutants = {number: [Switch(region, text)] for number, text in enumerate(["in_valid", "no_such.name", "in_ready"])}
    assert stand_in(project, BENCH, mutants).numbers == [0, 2]


def test_many_mutants_with_syntax_errors_do_not_lose_the_batch(project):
    start = SUMMER.index("in_valid && in_ready")
    region = Region("rtl/summer.v", start, SUMMER.index(";", start), "value", "1")
    texts = ["in_valid", *(f"8'd{number}[in_data]" for number in range(12))]
    assert stand_in(project, BENCH, {at: [Switch(region, text)] for at, text in enumerate(texts)}).numbers == [0]


def test_another_value_of_an_indexed_parameter_can_be_switched_on(project, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_TRACED", 0)
    monkeypatch.setattr(engine, "_MOST_DECLARATIONS", 0)
    found = search(
        project, "if (count == LAST)", "if (ENDS[count])", design=SUMMER.replace("LAST = 3'd5", "ENDS = 8'd64")
    )
    assert any(fix["line"] == 1 and fix["summary"].endswith("for `8'd64`") for fix in found["fixes"])


def test_a_declaration_that_lost_its_sign_is_found_by_its_switch(project, monkeypatch):
    monkeypatch.setattr(engine, "_MOST_TRACED", 0)
    monkeypatch.setattr(engine, "_MOST_DECLARATIONS", 0)
    offsets = "wire signed [3:0] up = $signed(4'd1), down = $signed(in_data[3:0] | 4'hf);\n  wire take"
    design = SUMMER.replace("wire take", offsets).replace("count + 1'b1", "count + (down < up)")
    found = search(project, "wire signed [3:0] up", "wire [3:0] up", design=design)
    assert any(fix["line"] == 6 and "signed" in fix["summary"] for fix in found["fixes"])


def test_a_build_that_never_ends_leaves_time_to_confirm_what_has_passed(project, monkeypatch):
    stopped, build = threading.Event(), closed_loop.Batch

    def stuck_after_the_first(workspace, case, mutants, folder, cancel, **options):
        if 0 not in mutants:
            with cancel.calling(stopped.set):
                stopped.wait()
            cancel.check()
        return build(workspace, case, mutants, folder, cancel, **options)

    monkeypatch.setattr(closed_loop, "Batch", stuck_after_the_first)
    monkeypatch.setattr(closed_loop, "usable_cores", lambda: 2)
    monkeypatch.setattr(engine, "_MOST_TRACED", 0)
    monkeypatch.setattr(engine.ClosedLoopEngine, "_end_of_search", lambda it: 0 if it.search.passes else math.inf)
    assert search(project, "if (out_valid && out_ready)", "if (out_valid)")["fixes"][0]["line"] == 12
    assert stopped.is_set()


def test_idioms_that_verilator_refuses_do_not_stop_the_closed_loop(project):
    idioms = """reg [7:0] early = 8'hzz, pins = 8'hzz, seen [0:299]; wire [7:0] bus = pins; integer j;
  always @(posedge clk) begin early = out_valid ? total[7:0] : 8'hzz; pins <= early; end
  always @(posedge clk) if (rst) for (j = 0; j < 300; j = j + 1) seen[j] <= 0; else seen[in_data] <= bus;
  task pause; begin @(posedge clk); if (out_valid) disable pause; @(posedge clk); end endtask
  initial begin repeat (9) pause; if (sent > 999) $display(seen[sent]); end
endmodule"""
    found = search(project, "if (out_valid && out_ready)", "if (out_valid)", BENCH.replace("endmodule", idioms))
    assert found["fixes"][0]["line"] == 12 and not any("one at a time" in note for note in found["notes"])


def test_stimulus_that_forked_tasks_drive_does_not_race_with_the_design(project):
    driver = """task send(input [7:0] data); begin {in_valid, in_data} <= {1'b1, data};
    @(posedge clk); while (!in_ready) @(posedge clk); in_valid <= 0; end endtask
  integer n; reg is_low;
  task send_all; begin @(posedge clk); for (n = 0; n <= 239; n = n + 1) begin is_low = n <= 9; send(n * 7); end end endtask
  initial begin #22 fork send_all; join end
  initial begin
    #6000"""
    bench = "\n".join(line for line in BENCH.split("\n") if "$random" not in line)
    bench = bench.replace("$urandom_range(9) != 0", "$time % 70 > 20").replace("initial begin\n    #6000", driver)
    found = search(project, "if (out_valid && out_ready)", "if (out_valid)", bench)
    assert found["fixes"][0]["line"] == 12 and not any("one at a time" in note for note in found["notes"])


def test_a_mutant_that_passes_by_skipping_checks_is_never_a_rival(project):
    """This testbench is content with no sums at all."""
    checking = """if (out_valid && out_ready) begin
      received = received + 1;
      if (total === last) $display("PASS: sum %0d", received); else $display("FAIL: sum %0d", received);
    end
  end
  initial #6000 begin $display("PASS: the end"); $finish; end
endmodule
"""
    bench = BENCH.replace("want = want * 31 + part", "last = part").replace("want = 0", "last = 0")
    found = search(
        project,
        "sum <= sum + in_data;",
        "sum <= sum[8:0] + in_data;",
        bench=bench[: bench.index("if (out_valid &&")] + checking,
    )
    assert found["fixes"][0]["line"] == 15 and not any("fewer checks" in note for note in found["notes"])


def test_a_test_on_verilator_is_searched_though_its_random_numbers_differ(project):
    """The sum may as well be cleared when it is taken, on line 12. Only the trace can tell the two apart."""
    fixes = search(project, "          sum <= 0;\n", "", simulator="verilator")["fixes"]
    clearing = {fix["line"]: fix["confidence"] for fix in fixes if "sum <= 0" in fix["summary"]}
    assert clearing.keys() == {12, 16} and clearing[12] == "ambiguous"


def test_the_rivals_of_a_chance_find_are_sought_in_closed_loop(project, monkeypatch):
    """One at a time, an edit of line 23 passes after hundreds of simulations, and would seem to be the only fix."""
    monkeypatch.setattr(repair, "_DEAR_SECONDS", math.inf)
    shutil.copytree(REPOSITORY / "fixtures/held_out/rle_encoder", project.root, dirs_exist_ok=True)
    core = project.root / "rtl/rle_core.sv"
    core.write_text(core.read_text().replace("valid_i && have_run && !extend", "have_run && !extend"))
    fixes = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.sv", budget=600).structured["fixes"]
    assert {23, 28} <= {fix["line"] for fix in fixes} and fixes[0]["confidence"] == "ambiguous"


def test_a_failure_that_two_states_hide_is_searched_one_edit_at_a_time(project):
    found = search(project, "count <= 0; sum <= 0;", "count <= 0;")
    assert found["mismatches"][0]["signal"] == "tb.total" and set(found["mismatches"][0]["actual"]) == {"x"}
    assert any("does not reproduce the failure" in note for note in found["notes"])
    assert "sum <= " in found["fixes"][0]["summary"] and found["fixes"][0]["line"] == 9


def test_each_switched_mutant_prints_what_its_edit_prints_in_icarus(project):
    """Random numbers included, and whether it is switched on at the start or before the reset ends."""
    project.write("rtl/summer.v", SUMMER)
    project.write("tb/tb.v", BENCH)
    workspace = project.workspace()
    case = resolve(Index(workspace), load_project(workspace), Request("rtl", "tb/tb.v"))[0].case.as_run_by("icarus")
    around = Surroundings(build_model(case.sources), case.sources)
    mutator, regions = StatementMutator(around), Regions(around.model, case.sources)
    sites = [site for site in around.model.sites if is_mutable(site) and site.span.line > 11]
    by_kind = {(it.operator, it.line): it for site in sites for it in mutants_of(site, around, mutator)}
    mutants = list(by_kind.values())[::2]
    assert len({mutant.operator for mutant in mutants}) > 10
    (folder := project.root / ".iccoder/runs/batch").mkdir(parents=True)
    switches = {number: regions.switches(mutant) for number, mutant in enumerate(mutants)}
    batch = Batch(workspace, case, switches, folder, Cancel(), keeps_delays=False, refusals=set())
    early, late = (batch.run([Trial((number,), 0, start) for number in switches], 5, []) for start in (0, 12e-9))
    for mutant, *results in zip(mutants, early, late, strict=True):
        project.write("rtl/summer.v", mutant.applied(case.sources).files["rtl/summer.v"].text)
        if "x" not in (log := plain_log(project)).replace("expected", ""):
            assert [result.log.line for result in results] == [log, log], mutant.summary


OWN_WAYS = """`timescale 1ns/1ns
module tb;
  reg clk = 0, late = 0;
  integer seed = 5, total = 0, turns = 0, k;
  reg [7:0] mailbox [0:3];
  always #5 clk = !clk;
  always @(posedge clk) late <= #(1 + {$random(seed)} % 3) !late;
  task model(input [7:0] item); begin MODEL end endtask
  task step; begin @(posedge clk); turns = turns + 1; model(turns); end endtask
  initial begin
    for (k = 0; k < 4; k = k + 1) mailbox[k] = k;
    fork
      repeat (3) begin step; step; end
      if (turns == 0) #8 model(3); else total = 0;
    join
    CALLS
    $display("FAIL: %0d turns, total %0d at %0d, late %b", turns, total, $time, late);
    $finish;
  end
endmodule
""".replace("MODEL", "total = total + item * mailbox[item % 4];" * 40).replace("CALLS", "step;" * 20)


def test_loops_in_a_fork_class_names_and_drawn_delays_run_as_on_icarus(project):
    batch = stand_in(project, OWN_WAYS)
    [trial] = batch.run([Trial()], 5, [])
    assert trial.log.line == project.call("simulation", tbPath="tb/tb.v").structured["reason"]
    assert batch.is_outlined


MONITORS = """module tb;
  reg line = 0, a = 0; reg y; integer phase = 0, changes = 0; time began = 0;
  always @(phase) began = $time;
  always @line if ($time > 0) changes = changes + 1;
  always @(a or
           line) y = a | !line;
  initial begin
    #5 phase = 1; repeat (3) #5 line = !line;
    #5 $display("FAIL: began %0d, %0d changes, y %b", began, changes, y); $finish;
  end
endmodule
"""


def test_a_monitor_wakes_on_what_it_lists_and_not_on_what_it_reads(project):
    [trial] = stand_in(project, MONITORS).run([Trial()], 5, [])
    assert trial.log.line == "FAIL: began 5, 3 changes, y 0"


def test_a_fault_that_only_a_late_instance_shows_is_shortlisted(project):
    project.write(
        "rtl/cell.v",
        "module slot(input clk, clear, output reg [3:0] q = 0);\n"
        "always @(posedge clk) if (clear)\n q <= 4'd1;\n else q <= q + 1;\nendmodule\n"
        "module row(input clk, clear, output [3:0] q);\n"
        + "".join(f"slot idle{n}(clk, 1'b0, );\n" for n in range(4))
        + "slot last(clk, clear, q);\nendmodule\n",
    )
    project.write(
        "tb/tb.v",
        """module tb; reg clk = 0, clear = 0; wire [3:0] q; row dut(clk, clear, q); always #5 clk = !clk;
        initial begin #100 clear = 1; #10 if (q !== 0) $display("FAIL: q=%0d expected 0", q); $finish; end endmodule""",
    )
    workspace, run = project.workspace(), project.call("simulation", rtlPath="rtl", tbPath="tb/tb.v").structured
    sources = resolve(Index(workspace), load_project(workspace), Request("rtl", "tb/tb.v"))[0].case.sources
    listed = shortlist(workspace, sources, run["vcdPaths"][0], read_log(run["output"]).failures, 60)
    assert ("rtl/cell.v", 3) in {entry.place for entry in listed.entries}


def test_a_program_that_outlined_tasks_assemble_comes_out_as_on_icarus(project):
    shutil.copytree(REPOSITORY / "fixtures/realistic/stack_cpu", project.root, dirs_exist_ok=True)
    project.write("iccoder.toml", '[patterns]\npass = ["ACCEPTED"]\n')
    batch = stand_in(project, (project.root / "tb/tb.v").read_text())
    assert batch.is_outlined and batch.run([Trial()], 20, [])[0].passes


def test_a_stack_of_tasks_that_wait_is_compiled_once_and_still_drives_the_design(project):
    layers = "".join(
        f"  task send{n}(input [7:0] v); begin {''.join(f'send{n - 1}(v + {k}); ' for k in range(4))}end endtask\n"
        for n in range(1, 7)
    )
    bench = f"""module tb;
  reg clk = 0, valid = 0; reg [7:0] a = 0, y; reg [31:0] seen = 0, clocked = 0; integer i;
  always #5 clk = !clk;
  always @* begin y = 0; for (i = 0; i < a[2:0]; i = i + 1) y = y + a; end
  always @(posedge clk) if (valid) clocked <= clocked * 3 + y;
  task send0(input [7:0] v); begin #3 a = v; #1 seen = seen * 7 + y; @(posedge clk) valid <= v[0]; end endtask
{layers}  initial begin send6(1); #1 $display("FAIL: %h %h", seen, clocked); $finish; end
endmodule
"""
    assert "no_inline_task" in with_outlined_subroutines(bench)
    batch = stand_in(project, bench)
    [trial] = batch.run([Trial()], 5, [])
    assert batch.is_outlined and trial.log.line == project.call("simulation", tbPath="tb/tb.v").structured["reason"]


def test_a_reference_model_is_compiled_once_however_often_it_is_called():
    outlined = with_outlined_subroutines(OWN_WAYS)
    assert [line.split()[1][:5] for line in outlined.split("\n") if "no_inline_task" in line] == ["model"]


@pytest.mark.parametrize("obstacle", ["does not reproduce the failure", "it needs a test that ends by itself"])
def test_without_verilator_a_large_design_is_searched_down_the_shortlist(project, monkeypatch, obstacle):
    monkeypatch.setattr(repair, "_LARGE_DESIGN", 0)
    monkeypatch.setattr(repair.Repair, "_one_at_a_time", lambda *_: None)
    monkeypatch.setattr(engine, "_MOST_TRACED", 0)
    bench = BENCH.replace("#6000 if (", "#6000 if (unset !== 1'bx || ").replace("reg clk", "reg unset, clk")
    timing = {} if obstacle.startswith("does") else {"duration": "7us"}
    found = search(project, "if (out_valid && out_ready)", "if (out_valid)", bench, **timing)
    assert found["fixes"][0]["line"] == 12 and any(obstacle in note for note in found["notes"])


def test_without_verilator_a_shortlist_that_cannot_be_made_is_noted(project, monkeypatch):
    def too_large(listing):
        raise IccoderError("The analysis ran out of memory.")

    monkeypatch.setattr(repair, "_LARGE_DESIGN", 0)
    monkeypatch.setattr(Listing, "_make", too_large)
    found = search(project, "if (out_valid && out_ready)", "if (out_valid)", duration="7us")
    assert any("no others could be listed: The analysis ran out of memory." in note for note in found["notes"])


def test_a_large_designs_shortlist_is_begun_before_its_trace_and_stopped_if_unwanted(project, monkeypatch):
    begun, stopped, trace = threading.Event(), threading.Event(), debugging.trace_failure

    def endless(listing):
        begun.set()
        with listing._cancel.calling(stopped.set):
            stopped.wait()

    monkeypatch.setattr(repair, "_LARGE_DESIGN", 0)
    monkeypatch.setattr(repair, "_DEAR_SECONDS", math.inf)
    monkeypatch.setattr(Listing, "_make", endless)
    monkeypatch.setattr(debugging, "trace_failure", lambda *given: begun.wait(60) and trace(*given))
    project.write("rtl/add.v", "module add(input [3:0] a, b, output [3:0] y); assign y = a - b; endmodule\n")
    project.write(
        "tb/tb.v",
        "module tb; reg [3:0] a = 0, b = 0; wire [3:0] y; add dut(a, b, y); initial begin repeat (9) begin\n"
        'a = a + 3; b = b + 5; #1 if (y !== a + b) $display("FAIL at %0t: y %0d, expected %0d", $time, y, a + b);\n'
        '#1; end $display("PASS"); end endmodule\n',
    )
    found = project.call("fix_search", rtlPath="rtl", tbPath="tb/tb.v", budget=600).structured
    assert "a + b" in found["fixes"][0]["diff"] and stopped.is_set()


def test_no_shortlist_is_begun_ahead_if_verilator_cannot_be_used(project, monkeypatch):
    monkeypatch.setattr(repair, "_LARGE_DESIGN", 0)
    monkeypatch.setattr(repair.Repair, "_is_blind", lambda _: False)
    monkeypatch.setattr(Listing, "start", lambda _: pytest.fail("It takes a core from the search."))
    assert search(project, "LAST = 3'd5", "LAST = 3'd6", duration="7us")["fixes"]


def test_what_an_outlined_task_counts_is_seen_by_the_statement_after_it(project):
    padding = " ".join(f"if (by == {100 + it}) here = here + {it};" for it in range(400))
    batch = stand_in(
        project,
        f"module tb; integer here, mark; task step(input integer by); begin here = here + by; {padding} end endtask\n"
        'initial begin here = 0; step(1); step(2); step(3); mark = here; $display("FAIL: %0d", mark); end endmodule\n',
    )
    assert batch.run([Trial()], 20, [])[0].log.line == "FAIL: 6"
