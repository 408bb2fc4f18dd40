import pytest

from iccoder_agent.workspace.settings import Limits, Settings

pytestmark = pytest.mark.icarus

RTL = "我的 设计/加 一.v"
BENCH = "测试 平台/error tb.v"
DESIGN = "// 加一\nmodule inc(input [3:0] a, output [3:0] y);\nwire [3:0] sum = a + 1;\nassign y = sum;\nendmodule\n"
CHECK = '#1 if (y === 4) $display("测试通过"); else $display("测试失败");'


def simulate(project, body=CHECK, design=DESIGN, header="", encoding="utf-8", **arguments):
    bench = f"{header}\nmodule tb;\nreg [3:0] a = 3; wire [3:0] y; reg [7:0] m [0:0]; inc u(a, y);\n"
    project.write(BENCH, f"{bench}initial begin\n{body}\nend\nendmodule\n".encode(encoding))
    project.write(RTL, design.encode(encoding))
    return project.call("simulation", **{"rtlPath": RTL, "tbPath": BENCH, **arguments}).structured


def first_error(result):
    return next((item["file"], item["line"]) for item in result["diagnostics"] if item["severity"] == "error")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_sources_as_saved(project, encoding, newline):
    result = simulate(project, design=DESIGN.replace("\n", newline), encoding=encoding)
    assert (result["verdict"], result["reason"]) == ("pass", "测试通过")


@pytest.mark.parametrize("name", ["bit", "logic", "do", "package"])
def test_old_verilog_may_use_new_keywords(project, name):
    design = DESIGN.replace("sum", name)
    assert simulate(project, design=design)["verdict"] == "pass"
    assert first_error(simulate(project, design=design.replace("assign y", "assign y y"))) == (RTL, 4)


def test_packages_includes_and_macros_are_found(project):
    project.write("pkg/z.sv", '`include "sub\\Step.vh"\npackage p; localparam int STEP = `STEP; endpackage')
    project.write("inc/sub/step.vh", "`define STEP 1 // 步长".encode("utf-8-sig"))
    design = "module inc import p::*; (input logic [3:0] a, output logic [3:0] y); assign y = a + STEP; endmodule"
    assert simulate(project, design=design)["verdict"] == "pass"


def test_an_interface_is_found(project):
    project.write("bus.sv", "interface bus; logic [3:0] d; endinterface")
    design = DESIGN.replace("assign y = sum;", "bus b(); assign b.d = sum; assign y = b.d;")
    assert simulate(project, design=design)["verdict"] == "pass"


def test_the_global_module_of_vendor_models_is_a_top(project):
    project.write("glbl.v", "module glbl; wire GSR = 0; endmodule")
    design = DESIGN.replace("= sum", "= sum | glbl.GSR")
    assert simulate(project, design=design, rtlPath=f"{RTL},glbl.v")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("design", "line"),
    [
        (DESIGN.replace("= sum", "= nope"), 4),
        (DESIGN.replace("endmodule\n", ""), 4),
        (DESIGN + '`include "nope.vh"\n', 6),
        (DESIGN.replace("assign y = sum;", "absent u(y);"), 4),
        ("`ifdef NEVER\n" + DESIGN, 1),
        (DESIGN.replace("assign y = sum;", "assign y = nope;\n" * 128), 4),
    ],
    ids=["name", "endmodule", "include", "module", "endif", "256 errors"],
)
def test_a_compile_error_is_placed_in_the_users_file(project, design, line):
    assert simulate(project)["verdict"] == "pass"  # Its program must not be run again.
    result = simulate(project, design=design)
    assert (result["verdict"], first_error(result), result["vcdPaths"]) == ("compile_error", (RTL, line), [])


@pytest.mark.parametrize(
    "body",
    ['$error("boom");', "assert (a == 0);", '$fatal(1, "x");', '$readmemh("no.hex", m);', '$write("a"); $error;'],
)
def test_the_simulators_own_errors_outweigh_a_banner(project, body):
    result = simulate(project, f'$display("PASS"); {body}')
    assert (result["verdict"], first_error(result)) == ("fail", (BENCH, 5))


@pytest.mark.parametrize(("word", "verdict"), [("PASS", "pass"), ("FAIL", "fail"), ("done", "unchecked")])
def test_last_words_without_a_newline(project, word, verdict):
    assert simulate(project, f'$write("{word}"); $finish;')["verdict"] == verdict


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("", '"数据/初 值.hex"'),
        ("", '"../数据/初 值.hex"'),
        ("", '"数据\\\\初 值.hex"'),
        ('`define FILE "数据/初 值.hex"', "`FILE"),
        ('parameter FILE = "数据/初 值.hex";', "FILE"),
    ],
)
def test_data_files(project, header, name):
    project.write("数据/初 值.hex", "// 注释\r\n5a\r\n".encode("utf-8-sig"))
    result = simulate(project, f'$readmemh({name}, m); $display("v=%h", m[0]);', header=header)
    assert (result["verdict"], result["output"]) == ("unchecked", "v=5a\n")


def test_dump_tasks_neither_break_nor_cut_the_dump(project):
    body = '$fsdbDumpfile("a.fsdb"); $fsdbDumpvars(0,\ntb); $vcdpluson; $dumpfile("波形.vcd"); $dumpoff; #7 a = 9; #1;'
    result = simulate(project, body)
    assert (result["verdict"], result["output"]) == ("unchecked", "")
    dump = (project.root / result["vcdPaths"][0]).read_text()
    assert " sum " in dump and "b1010 " in dump.partition("#7")[2]


@pytest.mark.parametrize("header", ["", "`timescale 1ns/1ps"])
@pytest.mark.parametrize("duration", ["30", "0.03 us"])
def test_duration_ends_a_run_after_its_last_instant(project, header, duration):
    result = simulate(project, 'forever #10 $display("%0d", $time);', header=header, duration=duration)
    assert (result["verdict"], result["output"].split()) == ("unchecked", ["10", "20", "30"])


def test_an_endless_run_keeps_what_it_printed(project):
    result = simulate(project, '$display("FAIL early"); forever a = 0;', settings=Settings(limits=Limits(timeout=2)))
    assert result["verdict"] == "timeout" and "--timeout" in result["reason"] and "FAIL early" in result["reason"]


def test_project_defines_and_patterns(project):
    project.write("iccoder.toml", "[design]\ndefines = { WORD = '\"fini\"' }\n[patterns]\npass = ['^fini$']")
    assert simulate(project, "$display(`WORD);")["verdict"] == "pass"


@pytest.mark.parametrize(
    ("code", "line"),
    [
        ("`define W 8\nlocalparam X = `W;\n", None),
        ("package p;\ntypedef logic [3:0] t;\nendpackage\n", None),
        ("package p;\nlocalparam X = ;\nendpackage\n", 2),
        ("module m(input a);\nelsewhere u(a);\nendmodule", None),
        ("module m(output y);\nelsewhere u(y);\nassign y = nope;\nendmodule", 3),
        ("module m;\nwire a;\n", 2),
        ("module m;\ninitial begin\n", 2),
        ("\ufeffmodule m;\r\n\r\nwire = 1;\r\nendmodule", 3),
    ],
)
def test_syntax_check(project, code, line):
    result = project.call("syntax_check", code=code)
    lines = [item["line"] for item in result.structured["diagnostics"] if item["severity"] == "error"]
    assert (result.is_error, lines[:1]) == (bool(line), [line] if line else [])
