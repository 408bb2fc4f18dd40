import asyncio
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager, closing, suppress
from pathlib import Path

import jsonschema
import pytest
import stopwatch
from mcp import Client, MCPError, StdioServerParameters, types
from project import AGENT, DEMO

from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.mcp.deadline import Deadline
from iccoder_agent.mcp.server import ToolServer
from iccoder_agent.ui.terminal import inert
from iccoder_agent.workspace.settings import Limits
from iccoder_agent.workspace.tasks import Task

OLD, NEW = "2025-11-25", "2026-07-28"
each_version = pytest.mark.parametrize("version", [OLD, NEW])
DESIGN = {"rtlPath": "rtl", "tbPath": stopwatch.BENCH}
ENDLESS = {"rtlPath": "tb.v", "tbPath": "tb.v"}
WRITE = {"path": "a.v", "content": "new\n"}


def answer(decision, **more):
    return types.ElicitResult(action="accept", content={"decision": decision, **more})


class User:
    def __init__(self, *answers):
        self.answers, self.shown = list(answers), []

    async def __call__(self, context, params):
        self.shown.append(params.message)
        return self.answers.pop(0)


@asynccontextmanager
async def host(project, version, mode="agent", user=None, stdio=False, deadline=None, **limits):
    with closing(Toolbox(project.workspace(limits=Limits(**limits)), mode, Task("test"))) as toolbox:
        server = ToolServer(toolbox, inert, deadline).protocol
        if stdio:
            words = [*AGENT[1:], "mcp", "--workspace", str(project.root)]
            server = StdioServerParameters(command=AGENT[0], args=words, env=dict(os.environ))
        async with Client(server, mode="legacy" if version == OLD else "auto", elicitation_callback=user) as client:
            assert client.protocol_version == version
            yield client


def simulators(project):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "comm").read_text() == "vvp\n" and (process / "cwd").readlink().is_relative_to(project.root):
                found.append(process)
    return found


async def eventually(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def endless_bench(project):
    project.write("tb.v", "module tb; reg c = 0; initial forever c = ~c; endmodule\n")


@each_version
async def test_a_session_over_stdio(project, version):
    project.copy(DEMO)
    endless_bench(project)
    user, reports = User(answer("approve")), []

    async def note(done, total, words):
        reports.append((done, words))

    async with host(project, version, user=user, stdio=True) as client:
        found = await client.call_tool("fix_search", DESIGN, progress_callback=note)
        assert found.structured_content["fixes"][0]["file"] == stopwatch.DIGIT
        figures = [done for done, _ in reports]
        assert [words for _, words in reports[:2]] == ["simulating", "tracing"] and figures == sorted(set(figures))

        running = asyncio.create_task(client.call_tool("simulation", ENDLESS))
        await eventually(lambda: simulators(project))
        running.cancel()
        await eventually(lambda: not simulators(project))

        project.write(os.fsdecode(b"odd/\xff.v"), "")
        assert len((await client.call_tool("file_list", {"path": "odd"})).structured_content["files"]) == 1
        assert not (await client.call_tool("file_write", WRITE)).is_error and not user.shown  # Agent mode.
        assert not (await client.call_tool("file_delete", {"path": "a.v"})).is_error
        assert "-new" in user.shown[0] and "a.v" not in project.files()


@each_version
async def test_the_listing_follows_the_declarations(project, version):
    async with host(project, version) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert list(tools) == list(TOOLS)
    for tool in tools.values():
        jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        assert tool.annotations.read_only_hint == (TOOLS[tool.name].effect == "read")
    destructive = {name for name, tool in tools.items() if tool.annotations.destructive_hint}
    assert destructive == {"file_write", "file_edit", "file_delete", "knowledge_save"}


@each_version
async def test_mistakes_are_named(project, version):
    async with host(project, version, "plan") as client:
        assert "It takes path" in (await client.call_tool("file_read")).content[0].text
        assert "refused in plan mode" in (await client.call_tool("file_write", WRITE)).content[0].text
        with pytest.raises(MCPError, match="the tools are file_read") as raised:
            await client.call_tool("read")
    assert raised.value.code == types.INVALID_PARAMS and project.files() == {}


@each_version
async def test_only_an_approval_writes(project, version):
    project.write("a.v", "old\u202e\n")
    refusals = [
        answer("decline", reason="too wide"),
        types.ElicitResult(action="decline"),
        types.ElicitResult(action="cancel", content={"decision": "approve"}),
        types.ElicitResult(action="accept", content={}),
    ]
    user = User(*refusals, answer("always allow this tool"))
    async with host(project, version, "ask", user) as client:
        results = [await client.call_tool("file_write", WRITE) for _ in refusals]
        assert all(result.is_error for result in results) and "too wide" in results[0].content[0].text
        assert "-old\\u202e\n+new" in user.shown[0] and project.files()["a.v"].startswith(b"old")
        await client.call_tool("file_write", WRITE)
        await client.call_tool("file_write", WRITE | {"path": "b.v"})
    assert project.files() == {"a.v": b"new\n", "b.v": b"new\n"} and len(user.shown) == 5


@pytest.mark.parametrize(
    ("version", "user"), [(OLD, None), (NEW, None), (OLD, User(types.ErrorData(code=-32603, message="no dialog")))]
)
async def test_a_host_that_cannot_ask_declines(project, version, user):
    async with host(project, version, "ask", user) as client:
        result = await client.call_tool("file_write", WRITE)
    assert result.is_error and "nobody is there" in result.content[0].text and project.files() == {}


async def test_an_answer_counts_once_and_only_for_its_own_call_and_diff(project):
    async with host(project, NEW, "ask", User()) as client:

        async def approve(state, arguments=WRITE):
            result = await client.session.call_tool(
                "file_write",
                arguments,
                input_responses={"approval": answer("approve")},
                request_state=state,
                allow_input_required=True,
            )
            return getattr(result, "request_state", None)  # Set if the server asks again.

        assert await approve("made up")
        assert await approve(await approve(None), WRITE | {"path": "b.v"})
        state = await approve(None)
        assert project.files() == {}
        project.write("a.v", "mine\n")
        state = await approve(state)
        assert state and project.files() == {"a.v": b"mine\n"}
        assert not await approve(state) and project.files() == {"a.v": b"new\n"}

        project.write("a.v", "mine\n")
        await client.call_tool("file_read", {"path": "a.v"})
        assert await approve(state) and project.files() == {"a.v": b"mine\n"}


@each_version
async def test_calls_keep_their_order_when_one_between_them_is_cancelled(project, version):
    endless_bench(project)
    async with host(project, version) as client:

        async def begin(name, arguments):
            call = asyncio.create_task(client.call_tool(name, arguments))
            await client.list_tools(cache_mode="bypass")  # A round trip, by which the call has arrived.
            return call

        first = await begin("simulation", ENDLESS)
        await eventually(lambda: simulators(project))
        (await begin("file_write", WRITE | {"path": "withdrawn.v"})).cancel()
        writes = [await begin("file_write", WRITE | {"content": f"{number}\n"}) for number in range(10)]
        read = await begin("file_read", {"path": "a.v"})
        assert set(project.files()) == {"tb.v"}
        first.cancel()
        assert (await read).content[0].text == "9\n" and not any(r.is_error for r in await asyncio.gather(*writes))
    assert "withdrawn.v" not in project.files()


@pytest.mark.parametrize(("ending", "code"), [("end of input", 0), ("SIGTERM", 130)])
async def test_the_simulation_ends_with_the_server(project, ending, code):
    endless_bench(project)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    hello = {"protocolVersion": OLD, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with subprocess.Popen([*AGENT, "mcp"], cwd=project.root, text=True, **pipes) as server:
        try:
            for message in (
                {"id": 1, "method": "initialize", "params": hello},
                {"method": "notifications/initialized"},
                {"id": 2, "method": "tools/call", "params": {"name": "simulation", "arguments": ENDLESS}},
            ):
                print("not JSON\n" + json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            await eventually(lambda: simulators(project))
            server.send_signal(signal.SIGTERM) if ending == "SIGTERM" else server.stdin.close()
            assert server.wait(60) == code
        finally:
            server.kill()
        assert {json.loads(line)["jsonrpc"] for line in server.stdout} == {"2.0"}
        assert "Traceback" not in server.stderr.read() and not simulators(project)


@pytest.mark.parametrize("most", [2000, 16384])
async def test_text_and_fields_each_hold_the_answer_within_the_limit(project, most):
    project.write(
        "tb.v",
        """module tb; reg clk = 0; integer n = 0; always #5 clk = ~clk;
        always @(posedge clk) begin $display("周期 %0d", n); n++; if (n == 5000) begin $display("PASS"); $finish; end end
        endmodule""",
    )
    for number in range(1200):
        project.write(f"many/a_long_name_{number:04}.txt", "")
    checkpoints = ",".join(map(str, range(3000)))
    async with host(project, NEW, max_result=most) as client:

        async def fields(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert len(result.content[0].text.encode()) <= most >= len(json.dumps(result.structured_content))
            return result.structured_content

        run = await fields("simulation", **ENDLESS)
        assert run["verdict"] == "pass" and "周期 0\n" in run["output"] and "PASS" in run["output"]
        assert "output.log" in run["text"]
        assert "period 10ns" in (await fields("waveform_summary", vcdPath="vcd/tb.vcd", signals="clk"))["text"]
        wave = await fields("waveform_summary", vcdPath="vcd/tb.vcd", signals="clk,n", checkpoints=checkpoints)
        assert wave["signals"][0]["at"]["5"] == "1" and "fewer checkpoints" in wave["notes"][-1]
        listed = await fields("file_list", path="many")
        assert f"first {len(listed['files'])} of 1200" in listed["notes"][-1] and "subfolder" in listed["notes"][-1]
        assert "Created a.v" in (await fields("file_write", **WRITE))["text"]
        assert "Cannot read" in (await fields("file_read", path="x" * 20000))["text"]
        await client.call_tool("file_write", WRITE | {"content": "x\n" * most})
        whole = await client.call_tool("file_read", {"path": "a.v"})
        assert whole.content[0].text == whole.structured_content["text"] == "x\n" * most


async def test_a_search_with_no_budget_gives_its_suspects_at_the_deadline(project):
    project.copy(DEMO)
    async with host(project, NEW, deadline=Deadline(wrap_up=0)) as client:
        for unset in ({}, {"budget": ""}):
            hurried = await client.call_tool("fix_search", DESIGN | unset)
            assert hurried.structured_content["suspects"] and not hurried.structured_content["fixes"]
            assert "give a budget" in hurried.content[0].text
        assert (await client.call_tool("fix_search", DESIGN | {"budget": 60})).structured_content["fixes"]


async def test_a_search_that_cannot_finish_still_answers(project):
    endless_bench(project)
    async with host(project, NEW, deadline=Deadline(give_up=0.5)) as client:
        result = await client.call_tool("fix_search", ENDLESS)
        assert result.is_error and "No answer was ready" in result.content[0].text
        await eventually(lambda: not simulators(project))


async def test_a_hanging_testbench_is_stopped_in_time_for_a_verdict(project):
    project.write("a.v", "module a(input clk, output reg done = 0); always @(posedge clk) done <= 0; endmodule\n")
    project.write(
        "tb.v",
        "module tb; reg clk = 0; wire done; a u(clk, done); initial begin #1 clk = 1; #1 forever clk = ~clk; end endmodule\n",
    )
    async with host(project, NEW, deadline=Deadline(simulation=1, budget=1)) as client:
        result = await client.call_tool("fix_search", {"rtlPath": "a.v", "tbPath": "tb.v"})
    assert result.structured_content["verdict"] == "timeout" and "give a budget" in result.content[0].text
