"""What docs/editors.md promises."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest
import stopwatch
from project import AGENT, DEMO, REPOSITORY

from iccoder_agent.cli.arguments import parse_arguments

PAGE = (REPOSITORY / "docs/editors.md").read_text("utf-8")
ACP, TASKS, VS_CODE_MCP, OTHER_MCP = map(json.loads, re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL))
MATCHER = re.compile(TASKS["tasks"][0]["problemMatcher"]["pattern"]["regexp"])


def problems(project, folder, *words):
    """What VS Code would list, as (file in the workspace, line, severity)."""
    here = project.root / folder
    here.mkdir(exist_ok=True)
    done = subprocess.run([*AGENT, *words, "--workspace", project.root], cwd=here, capture_output=True, text=True)
    found = filter(None, map(MATCHER.match, done.stdout.splitlines()))
    return [(str((here / it[1]).resolve(strict=True).relative_to(project.root)), int(it[2]), it[3]) for it in found]


@pytest.mark.icarus
@pytest.mark.parametrize("folder", [".", "tb", "../elsewhere"])
def test_errors_of_compiling_and_running_can_be_jumped_to(project, folder):
    project.write("源 码/bad.v", "module bad;\nwire w;\nassign w = nothing;\nendmodule\n")
    project.write(
        "tb/tb.v", 'module tb; initial begin\n$warning("hm");\n$error("no");\n$fatal(1, "end");\nend endmodule\n'
    )
    assert set(problems(project, folder, "check", "源 码")) == {("源 码/bad.v", 3, "error")}
    assert problems(project, folder, "sim", "tb/tb.v", "tb/tb.v") == [
        ("tb/tb.v", 2, "warning"),
        ("tb/tb.v", 3, "error"),
        ("tb/tb.v", 4, "error"),
    ]


def test_suspects_and_the_failed_check_can_be_jumped_to(project):
    project.copy(DEMO)
    _, check_line = stopwatch.swap(project, stopwatch.BENCH, '$display("ERROR', '$error("ERROR')
    found = problems(project, "tb", "debug", "../rtl", "tb_stopwatch.v")
    assert (stopwatch.DIGIT, 14, None) in found and (stopwatch.BENCH, check_line, "error") in found


def test_the_documented_commands_exist():
    settings = TASKS["tasks"][0], VS_CODE_MCP["servers"]["iccoder"], OTHER_MCP["mcpServers"]["iccoder"]
    assert [parse_arguments(it["args"]).handler for it in settings] == ["debug:debug", "serve:serve", "serve:serve"]


def test_bash_completes(project, tmp_path):
    project.copy(DEMO)
    launcher = tmp_path / "iccoder-agent"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.join(AGENT)} "$@"\n')
    launcher.chmod(0o755)
    expected = {
        "deb": "debug",
        "debug --bud": "--budget",
        "mcp --mode pl": "plan",
        "call waveform_t": "waveform_trace",
        "sim rtl tb/": stopwatch.BENCH,
        "check --workspace r": "rtl/",
    }
    script = """
        eval "$(iccoder-agent completion bash)"
        function=$(complete -p iccoder-agent | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        for typed; do
            COMP_LINE="iccoder-agent $typed" COMP_TYPE=9; COMP_POINT=${#COMP_LINE}
            $function iccoder-agent; echo ${COMPREPLY[@]}
        done
    """
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    shown = subprocess.check_output(["bash", "-c", script, "bash", *expected], cwd=project.root, env=env, text=True)
    assert shown.splitlines() == list(expected.values())


def test_other_commands_load_neither_the_sdk_nor_completion(project):
    project.write("a.v", "module a; endmodule\n")
    imports = project.run("check", "a.v", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "msgspec" in imports and not re.search(r"\b(mcp|argcomplete)\b", imports)


@pytest.mark.parametrize(
    ("word", "advice"),
    [("debgu", "`debug`?"), ("simulation", "`sim`?"), ("MCP", "`mcp`?"), ("fix it", "`run`"), ("xyz", "are run, call")],
)
def test_a_mistyped_command_gets_the_nearest(capsys, word, advice):
    with pytest.raises(SystemExit) as raised:
        parse_arguments([word, "rtl"])
    assert raised.value.code == 2 and advice in capsys.readouterr().err


def test_the_example_client_gets_a_fix_approved(project):
    project.copy(DEMO)
    words = shlex.split(re.search(r"^python (examples/.*)", PAGE, re.MULTILINE)[1])
    command = [sys.executable, REPOSITORY / words[0], *words[1:]]
    shown = subprocess.check_output(command, cwd=project.root, input="y\n" * 9, text=True, timeout=180)
    assert "+    assign carry = step && at_max;" in shown and b"step && at_max" in project.files()[stopwatch.DIGIT]


def test_the_place_of_a_fix_is_given_from_the_current_folder(project):
    ((file, line),) = stopwatch.install(project, (stopwatch.DIGIT, "step && at_max", "step || at_max"))
    words = ["debug", "rtl", stopwatch.BENCH, "--fix", "--workspace", project.root]
    done = subprocess.run([*AGENT, *words], cwd=project.root / "tb", capture_output=True, text=True)
    assert f"--apply writes the fix at ../{file}:{line}." in done.stdout


def test_the_agent_servers_entry_is_a_command():
    assert parse_arguments(ACP["agent_servers"]["iccoder"]["args"]).handler == "editor:serve"
