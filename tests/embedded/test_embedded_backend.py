from dataclasses import replace

import aiohttp
import counter
import pytest
from project import DEMO
from scripted_backend import Absent, conversation_with, notices, reaching

from iccoder_agent.backend.client import DIALOG, RESULT
from iccoder_agent.embedded.server import embedded_backend
from iccoder_agent.handlers.catalogue import TOOLS

GOOD, BENCH = (
    "module a; endmodule\n",
    'module tb; reg q = 0; initial begin #5 q = 1; #5 $display("PASS"); end endmodule\n',
)


async def say(project, message, **options):
    async with embedded_backend() as embedded, conversation_with(project, **reaching(embedded), **options) as talk:
        return await talk.send(message), talk.state


@pytest.mark.parametrize("route", [DIALOG, RESULT])
async def test_only_this_servers_token_is_let_in(route):
    async with embedded_backend() as ours, embedded_backend() as theirs, aiohttp.ClientSession() as web:
        url, token, other = ours.url, ours.token, theirs.token
        assert url.startswith("http://127.0.0.1:")
        for offered, status in ((None, 401), (other, 401), (token, 200)):
            headers = {"Authorization": f"Bearer {offered}"} if offered else {}
            async with web.post(url + route, json={"id": 1, "message": "hi"}, headers=headers) as response:
                assert response.status == status


async def test_it_says_that_it_has_no_model(project):
    code, state = await say(project, "design me a CPU")
    assert (code, len(state.steps)) == (0, 0) and "no language model" in state.answer


@pytest.mark.icarus
async def test_debug_finds_the_files_and_works_through_tool_calls(project):
    project.copy(DEMO)
    code, state = await say(project, "why does it fail?")
    assert code == 0 and "bcd_digit.v:" in state.answer
    assert {"simulation", "waveform_trace"} <= {step.name for step in state.steps if step.local}


@pytest.mark.parametrize(
    ("message", "code"), [("check rtl", 0), ("请检查rtl/a.v", 0), ("check a.v", 0), ("check", 1), ("check absent.v", 1)]
)
async def test_check_takes_the_files_that_are_named(project, message, code):
    project.write("rtl/a.v", GOOD)
    project.write("bad.v", "module b; wire; endmodule\n")
    assert (await say(project, message))[0] == code


async def test_a_folder_left_out_of_a_long_listing_is_still_found(project):
    for number in range(100):
        project.write(f"{'az'[number % 2]}/file_{number}.v", GOOD)
    project.write("middle/bad.v", "module b; wire; endmodule\n")
    code, state = await say(project, "check middle", max_result=600)
    assert code == 1 and "middle/bad.v:1: error" in state.answer


async def test_sim_and_then_wave(project):
    project.write("tb.v", BENCH)
    assert (await say(project, "sim"))[0] == 0
    code, state = await say(project, "show the waveform of q at 7")
    assert code == 0 and "tb.q" in state.answer


async def test_the_mode_binds_it_too(project):
    project.write("tb.v", BENCH)
    code, state = await say(project, "sim", mode="plan")
    assert code == 1 and "plan mode" in notices(state) and list(project.files()) == ["tb.v"]


async def test_it_lists_the_testbenches_when_there_are_several(project):
    project.write("tb_a.v", BENCH)
    project.write("tb_b.v", BENCH)
    code, state = await say(project, "sim")
    assert code == 1 and "tb_a.v, tb_b.v" in notices(state)


@pytest.fixture
def reworded(monkeypatch):
    """Every tool says something else. The text of `file_read` is the file, not our wording."""
    for name in TOOLS.keys() - {"file_read"}:
        tool = TOOLS[name]
        monkeypatch.setitem(
            TOOLS, name, replace(tool, run=lambda *given, run=tool.run: replace(run(*given), text="Reworded."))
        )


async def test_check_counts_errors_whatever_the_tool_says(project, reworded):
    project.write("rtl/bad.v", "module b;\n  wire;\nendmodule\n")
    code, state = await say(project, "check")
    assert code == 1 and "1 error" in notices(state)


@pytest.mark.parametrize(
    ("message", "tool", "said"),
    [
        ("run the regression", "regress", "1 passed"),
        ("回归 tb", "regress", "1 passed"),
        ("drivers of q", "design_query", "tb.v:1"),
        ("search tb.v for reg\\sq", "file_search", "tb.v:1"),
        ("wave when q == 1'b1", "waveform_query", "5ns: q=1"),
        ("wave vcd/tb.vcd vcd/tb.vcd", "waveform_diff", "None of 1"),
    ],
)
async def test_the_other_tools_have_their_requests(project, message, tool, said):
    project.write("tb.v", BENCH)
    await say(project, "sim")
    code, state = await say(project, message)
    assert (code, state.steps[-1].name) == (0, tool) and said in state.answer


async def test_a_symptom_is_traced_and_fixed(project):
    counter.install(project, "count + 2")
    assert "checks nothing" in (await say(project, "debug"))[1].answer
    code, state = await say(project, "fix total is 6 at 30ns, expected 3")
    assert (
        code == 0
        and "symptom is gone" in state.answer
        and "count + 2" not in (project.root / counter.INNER).read_text()
    )


async def test_debug_and_fix_do_not_read_the_wording_and_keep_the_encoding(project, reworded):
    project.copy(DEMO)
    [digit] = project.root.rglob("bcd_digit.v")
    digit.write_bytes(digit.read_text().replace(";\n", "; // 进位\n").replace("\n", "\r\n").encode("gbk"))
    before = digit.read_bytes().split(b"\n")
    code, state = await say(project, "debug")
    assert code == 0 and "most likely faulty line is `rtl/bcd_digit.v:" in state.answer
    assert (state.steps[-1].name, state.steps[-1].status) == ("waveform_summary", "ok")
    code, state = await say(project, "fix")
    [changed] = set(digit.read_bytes().split(b"\n")) - set(before)
    assert code == 0 and "now passes" in state.answer and changed.endswith("进位\r".encode("gbk"))


async def test_an_edit_made_during_the_search_is_not_overwritten(project):
    class Editing(Absent):
        def show(self, state):
            if "most plausible fix" in state.answer and digit.read_text() != edited:
                digit.write_text(edited)

    project.copy(DEMO)
    [digit] = project.root.rglob("bcd_digit.v")
    edited = digit.read_text() + "// mine\n"
    code, state = await say(project, "fix", face=Editing())
    assert code == 1 and "changed during the search" in notices(state) and digit.read_text() == edited


@pytest.mark.icarus
def test_a_testbench_is_found_by_a_loose_name_and_remembered_with_its_dump(project):
    for name in ("fifo", "async_fifo", "uart_rx"):
        project.write(f"tb/tb_{name}.v", BENCH.replace("module tb", f"module tb_{name}"))
    assert "Which testbench?" in project.run("run", "sim").stderr
    for message, taken in (
        ("sim the fifo", "tb/tb_fifo.v` for the testbench."),
        ("run the urat test", "tb/tb_uart_rx.v` for the testbench."),
        ("sim again", "tb/tb_uart_rx.v` for the testbench, as before."),
        ("wave q", "vcd/tb_uart_rx.vcd` for the dump, as before."),
        ("wave fifo q", "vcd/tb_fifo.vcd` for the dump."),
    ):
        done = project.run("run", message, "--task", "t")
        assert done.returncode == 0 and f"Taking `{taken}" in done.stdout
