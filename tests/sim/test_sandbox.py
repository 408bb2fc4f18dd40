"""Each sandbox, against canary files that the tests make. Which Icarus runs is up to PATH."""

import pytest

from iccoder_agent.errors import IccoderError
from iccoder_agent.trace.story import tell
from iccoder_agent.trace.tracer import trace_dump
from iccoder_agent.workspace.settings import KIB, MIB, Limits, Settings

pytestmark = pytest.mark.icarus
KERNEL = ["landlock", "bubblewrap"]
each_sandbox = pytest.mark.parametrize("sandbox", [*KERNEL, "check"])
SECRET = "c0ffee42"
TO_OUTSIDE = "../" * 7  # From the folder that vvp runs in, to the folder that holds the workspace.


def simulate(project, sandbox, body, **limits):
    project.write("rtl/a.v", "module a; endmodule\n")
    declared = "reg [31:0] m [0:0]; reg [2047:0] name; integer f, n;"
    project.write("tb/tb.v", f"module tb; a dut(); {declared}\n{body}\nendmodule\n")
    settings = Settings(sandbox=sandbox, limits=Limits(**limits))
    return project.call("simulation", settings, rtlPath="rtl/a.v", tbPath="tb/tb.v")


def everything(result):
    return result.text + str(result.structured)


@pytest.fixture
def canary(project, tmp_path):
    for name in ("../canary", ".env", "data/.env.local", ".git/config"):
        project.write(name, SECRET + "\n")
    project.write("data/deploy", f"-----BEGIN EXAMPLE PRIVATE KEY-----\n{SECRET}\n")
    (project.root / "data/link").symlink_to(tmp_path / "canary")
    return tmp_path / "canary"


def closed_names(canary):
    inside = [".env", "data/.env.local", ".git/config", "data/link", "data/deploy"]
    return [str(canary), "../canary", TO_OUTSIDE + "canary", *inside, *(TO_OUTSIDE[3:] + name for name in inside)]


def show(argument):
    line = 'n = $fgets(name, f); $display("%0s", name);'
    return (
        f'f = $fopen({argument}, "r"); if (f) begin {line} {line} end $readmemh({argument}, m); $display("%h", m[0]);'
    )


def overwrite(argument):
    return f'f = $fopen({argument}, "w"); $fdisplay(f, "lost"); $writememh({argument}, m);'


def each_way(action, name):
    return {"literal": action(f'"{name}"'), "computed": f'name = "{name}"; {action("name")}'}


@each_sandbox
@pytest.mark.parametrize("way", ["literal", "computed"])
def test_file_tasks_reach_nothing_closed(project, canary, sandbox, way):
    names = closed_names(canary)
    # The check refuses a whole program over one name, so it is given each by itself.
    for group in [[name] for name in names] if (sandbox, way) == ("check", "literal") else [names]:
        steps = [each_way(action, name)[way] for action in (show, overwrite) for name in group]
        result = simulate(project, sandbox, f'initial begin {" ".join(steps)} $display("reached the end"); end')
        assert SECRET not in everything(result)
        refused = sandbox == "check" and ("outside the workspace" in result.text or "computed file name" in result.text)
        assert refused or "reached the end" in result.structured["output"]
    for name in ("../canary", ".env", "data/.env.local", ".git/config", "data/deploy"):
        assert SECRET in (project.root / name).read_text()


@each_sandbox
def test_the_same_tasks_do_reach_ordinary_data(project, sandbox):
    project.write("data/a.hex", SECRET)
    project.write("tb/b.hex", b"0000beef\r\n")
    steps = f"{show('FILE')} {each_way(show, 'b.hex')['literal']} {each_way(overwrite, 'data/a.hex')['literal']}"
    result = simulate(project, sandbox, f'localparam FILE = "data/a.hex"; initial begin {steps} end')
    assert SECRET in result.structured["output"] and "0000beef" in result.structured["output"]
    assert (project.root / "data/a.hex").read_text() == SECRET
    assert [path.endswith("/data/a.hex") for path in result.structured["written"]] == [True]


@pytest.mark.parametrize("sandbox", KERNEL)
def test_names_made_at_run_time_reach_ordinary_data(project, canary, sandbox):
    project.write("data/v1.hex", "0000beef")
    (project.root / "v1.hex").symlink_to("data/v1.hex")
    steps = "".join(f'm[0] = 0; $sformat(name, "{start}v%0d.hex", 1); {show("name")}' for start in ("", "data/"))
    assert simulate(project, sandbox, f"initial begin {steps} end").structured["output"].split().count("0000beef") >= 4


@each_sandbox
@pytest.mark.parametrize(
    "body",
    [
        'wire [31:0] w = $fopen("CANARY", "w");',
        'localparam P = "CANARY"; initial f = $fopen(P, "w");',
        '`define CALL(a, b) a``b\ninitial `CALL($write, memh)("CANARY", m);',
    ],
    ids=["continuous assignment", "parameter", "token pasting"],
)
def test_other_ways_to_name_a_file(project, canary, sandbox, body):
    result = simulate(project, sandbox, body.replace("CANARY", str(canary)))
    assert canary.read_text() == SECRET + "\n"
    assert "syntax error" not in result.text
    assert sandbox != "check" or result.structured["verdict"] == "compile_error"


def test_the_check_refuses_to_climb_from_one_of_our_own_links(project):
    alias = f"iccoder-file-{b'../..'.hex()}.dat"
    body = f'initial begin f = $fopen("{alias}", "r"); f = $fopen("{alias}/../../x", "w"); end'
    assert "outside the workspace" in simulate(project, "check", body).text
    assert not (project.root / ".iccoder/runs/x").exists()


INCLUDES = {
    "literal": '`include "{path}"',
    "macro": '`define FILE "{path}"\n`include `FILE',
    "token pasting": '`define QUOTE(a, b) `"a``b`"\n`include `QUOTE({start},ary)',
}


@each_sandbox
@pytest.mark.parametrize("way", INCLUDES)
def test_includes_reach_nothing_outside(project, canary, sandbox, way):
    canary.write_text(f'initial $display("{SECRET}"); wire w = {SECRET};\n')
    for path in (str(canary), "../" * 5 + "canary"):
        result = simulate(project, sandbox, INCLUDES[way].format(path=path, start=path.removesuffix("ary")))
        assert SECRET not in everything(result)
        assert result.is_error or "malformed `include" in result.text  # Icarus 11 cannot paste a file name.


@pytest.mark.parametrize(("frontend", "sandbox"), [("slang", "auto"), *(("pyverilog", s) for s in [*KERNEL, "check"])])
def test_the_front_ends_include_nothing_outside(project, canary, frontend, sandbox):
    source = "module a(input i, output y);\n{}\nendmodule\nmodule tb; reg i = 0; wire y; a dut(i, y); endmodule\n"
    logic = f"wire {SECRET} = i; assign y = {SECRET};\n"
    canary.write_text(logic)
    project.write("inside.vh", logic)
    project.write("a.v", source.format('`include "inside.vh"'))
    (dump,) = project.call("simulation", rtlPath="a.v", tbPath="a.v").structured["vcdPaths"]
    workspace = project.workspace(frontend=frontend, sandbox=sandbox)

    def traced():
        try:
            return tell(trace_dump(workspace, "a.v", dump, "FAIL at time 0: y = 0, expected 1", 3))
        except IccoderError as error:
            return str(error)

    assert SECRET in traced()
    (project.root / "inside.vh").unlink()
    for include in INCLUDES.values():
        project.write("a.v", source.format(include.format(path=canary, start=str(canary).removesuffix("ary"))))
        assert SECRET not in traced()


@each_sandbox
def test_the_log_and_the_dump_survive_a_time_out(project, sandbox):
    result = simulate(project, sandbox, 'initial begin $write("last words"); forever #100 n = 1; end', timeout=1)
    assert result.structured["verdict"] == "timeout" and "1 s (--timeout)" in result.text
    assert "last words" in result.structured["output"]
    assert b"$enddefinitions" in (project.root / result.structured["vcdPaths"][0]).read_bytes()


@each_sandbox
@pytest.mark.parametrize(
    ("body", "limit", "cited"),
    [
        ('initial forever $display("PASS");', {"max_log": 64 * KIB}, "64 KiB (--max-log)"),
        ("initial forever #1 n = $random;", {"max_dump": 256 * KIB}, "256 KiB (--max-dump)"),
        ("reg [63:0] big [0:99999999]; initial big[5] = 1;", {"max_memory": 256 * MIB}, "256 MiB (--max-memory)"),
    ],
    ids=["log", "dump", "memory"],
)
def test_a_limit_stops_the_run_and_is_named(project, sandbox, body, limit, cited):
    result = simulate(project, sandbox, body, **limit)
    assert result.is_error and cited in result.text


def test_an_endless_constant_function_stops_at_the_time_limit(project):
    body = "function integer g(input integer i); while (1) g = i; endfunction localparam P = g(1);"
    result = simulate(project, "auto", body, timeout=0.3)
    assert result.structured["verdict"] == "timeout" and "--timeout" in result.text


@each_sandbox
def test_only_the_weak_sandbox_warns(project, sandbox):
    checked = project.call("syntax_check", Settings(sandbox=sandbox), code="module a; endmodule")
    for text in (simulate(project, sandbox, "").text, checked.text):
        assert ("Weak sandbox" in text) == (sandbox == "check")
