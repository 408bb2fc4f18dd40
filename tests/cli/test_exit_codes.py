import json
import os
import signal
import socket

import pytest
from running_agent import running_agent
from scripted_backend import ScriptedBackend


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [
        (["run", "hello"], 0, "no language model"),
        (["call", "file_read", '{"path": "absent.v"}'], 1, "absent.v"),
        (["undo"], 1, "iccoder-agent: "),
        (["dance"], 2, "dance"),
        (["run", " "], 2, "empty"),
        (["run", "hello", "--mode", "wild"], 2, "wild"),
        (["run", "hello", "--backend", "example"], 2, "must be a URL"),
        (["log", "--workspace", "absent"], 2, "absent"),
        (["call", "file_read", "{"], 2, "not JSON"),
    ],
)
def test_exit_code_and_message(project, words, code, said):
    done = project.run(*words)
    assert done.returncode == code and said in done.stdout + done.stderr


@pytest.mark.parametrize("words", [["sim", "tb.v", "tb.v"], ["doctor"], ["demo"]])
def test_no_icarus_is_3_and_names_the_install_step(project, tmp_path, words):
    project.write("tb.v", "module tb; endmodule\n")
    done = project.run(*words, env=os.environ | {"PATH": str(tmp_path), "XDG_DATA_HOME": str(tmp_path)})
    assert done.returncode == 3 and "install iverilog" in done.stdout + done.stderr


def test_doctor_tries_icarus_and_the_backend(project):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        done = project.run("doctor", "--json", "--backend", f"http://127.0.0.1:{unlistening.getsockname()[1]}")
    report = json.loads(done.stdout)
    assert (done.returncode, report["icarus"]["status"], report["backend"]["status"]) == (3, "ok", "problem")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_during_an_endless_simulation_is_130_and_the_task_is_kept(project, number):
    project.write("tb.v", "module tb; reg a = 0; initial forever a = !a; endmodule\n")
    async with (
        ScriptedBackend(lambda stream: stream.call("simulation", rtlPath="tb.v", tbPath="tb.v")) as backend,
        running_agent(project, "run", "go", "--backend", backend.url, env={"ICCODER_TOKEN": "s3cret"}) as agent,
    ):
        await agent.expect("tb.v")
        agent.process.send_signal(number)
        assert await agent.finish() == 130
    stored = b"".join(path.read_bytes() for path in project.root.rglob("*.json*"))
    assert b'"go"' in stored and b"s3cret" not in stored
