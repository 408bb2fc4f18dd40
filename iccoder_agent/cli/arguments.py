"""The command line. Every shared option can also be given as an `ICCODER_*` variable."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from typing import Any, get_args

from iccoder_agent import __version__
from iccoder_agent.workspace.settings import (
    MODEL_CONTEXT,
    MODEL_STEPS,
    Limits,
    Mode,
    SimulatorName,
    format_size,
    parse_size,
)

_SIZE_LIMITS = {
    "max_file": "a text file",
    "max_event": "an event from the backend",
    "max_memory": "the memory of a simulation",
    "max_dump": "a dump",
    "max_log": "what a simulation prints",
    "max_result": "the text of a tool's result",
}


def parse_arguments(words: Sequence[str]) -> argparse.Namespace:
    parser, commands = build_parser()
    if "_ARGCOMPLETE" in os.environ:  # Set by the completion script.
        from iccoder_agent.cli.completion import complete

        complete(parser)
    if words and words[0] in commands:  # This way options may stand between a command's arguments.
        defaults = parser.parse_args([])
        del defaults.handler
        return commands[words[0]].parse_intermixed_args(words[1:], defaults)
    if words and not words[0].startswith("-"):
        parser.error(_unknown_command(words[0], list(commands)))
    return parser.parse_args(words)


def _unknown_command(word: str, commands: list[str]) -> str:
    from difflib import get_close_matches

    begun = [name for name in commands if word.lower().startswith(name)]  # As "simulate" is by "sim".
    if " " in word.strip():
        return f"there is no command {word!r}. To send it as a message, put `run` before it."
    if nearest := begun or get_close_matches(word.lower(), commands, 1):
        return f"there is no command {word!r}. Did you mean `{nearest[0]}`?"
    return f"there is no command {word!r}. The commands are {', '.join(commands)}."


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    parser = argparse.ArgumentParser(
        prog="iccoder-agent",
        usage="%(prog)s [COMMAND] [options]",
        description="Debugs RTL, and runs an AI backend's tool calls in your workspace. "
        "With no command it holds a conversation.",
        epilog="Options follow the command. Each shared option has a variable, such as ICCODER_MODE; "
        "ICCODER_TOKEN is sent to the backend, and ICCODER_MODEL_KEY to the model's server. "
        "Exit codes: 0 success, 1 the work failed, 2 wrong usage, 3 environment, 130 interrupted.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    parser.add_argument("--json", action="store_true", help="converse in JSON lines, for editors")
    parser.add_argument("--plain", action="store_true", help="plain lines instead of the terminal UI")
    parser.set_defaults(handler="converse:converse")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", prog=parser.prog)
    _add_shared(parser, with_defaults=True)

    def command(name: str, handler: str, purpose: str, *, json: bool = True) -> argparse.ArgumentParser:
        child = commands.add_parser(name, help=purpose, description=purpose[0].upper() + purpose[1:] + ".")
        child.set_defaults(handler=handler)
        if json:
            child.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")
        return child

    command("run", "converse:run", "send one message, then exit").add_argument("message", metavar="MESSAGE")
    call = command("call", "tools:call", "call one tool, with no backend, and print its MCP result", json=False)
    call.add_argument("tool", metavar="TOOL")
    call.add_argument(
        "arguments", metavar="JSON", nargs="?", default="{}", help="its arguments; - reads standard input"
    )
    check = command("check", "check:check", "lint sources, with no testbench")
    _path(check, "paths", "PATH", nargs="+")
    check.add_argument("--strict", action="store_true", help="exit with 1 for a warning too")
    check.add_argument("--sarif", metavar="FILE", help="write the findings as SARIF")
    design = command("design", "tools:design", "show the hierarchy, a module, or a signal's drivers and loads")
    _path(design, "rtl", "RTL")
    design.add_argument("name", metavar="NAME", nargs="?", default="", help="a module, instance, parameter or signal")
    for child in (check, design):
        child.add_argument("--top", default="", metavar="NAME", help="the top module (all that nothing instantiates)")
    sim = command("sim", "tools:sim", "run a testbench")
    _add_design(sim)
    sim.add_argument("--dump-modules", default="", metavar="NAME:SCOPE,…", help="also dump these scopes apart")
    sim.add_argument("--vcd-dir", default="vcd", metavar="DIR", help="the folder for dumps (vcd)")
    wave = command("wave", "wave:wave", "list, draw, query or compare the signals in a dump")
    _path(wave, "dump", "VCD")
    wave.add_argument("signals", metavar="SIGNALS", nargs="*", help="names, suffixes or globs")
    wave.add_argument("--at", "--checkpoints", default="", metavar="TIMES", help="give the values at these times")
    wave.add_argument("--from", dest="first", default="", metavar="TIME", help="start at this time")
    wave.add_argument("--to", dest="last", default="", metavar="TIME", help="end at this time")
    wave.add_argument("--when", metavar="EXPRESSION", help="list the times at which this Verilog expression holds")
    wave.add_argument("--clock", metavar="SIGNAL", help="list samples just before its rising edges")
    wave.add_argument("--limit", type=_count, metavar="N", help="list at most so many rows (50)")
    wave.add_argument("--diff", metavar="VCD", help="give each signal's first difference from this dump")
    wave.add_argument("--gtkw", metavar="FILE", help="write a GTKWave save file of these signals")
    debug = command("debug", "debug:debug", "simulate, trace the failure and rank the lines")
    _add_design(debug)
    debug.add_argument("--fix", action="store_true", help="search for an edit with which the testbench passes")
    debug.add_argument("--since", default="", metavar="REV", help="a git revision at which the test passed")
    debug.add_argument("--symptom", default="", metavar="TEXT", help="what is wrong, if the testbench does not say")
    debug.add_argument("--budget", type=_seconds, metavar="SECONDS", help="how long to search (60)")
    debug.add_argument("--apply", action="store_true", help="search, and write the best fix; `undo` takes it back")
    debug.add_argument("--pick", type=_count, metavar="N", help="with --apply, write fix N instead of the best")
    debug.add_argument("--html", metavar="FILE", help="write a report, as one page that works offline")
    debug.add_argument("--gtkw", metavar="FILE", help="write a GTKWave save file of the signals behind the failure")
    _add_regress(command("regress", "regress:regress", "run every testbench, and trace the failures"))
    command("mcp", "serve:serve", "serve the tools to an MCP host, over stdio", json=False)
    command("acp", "editor:serve", "serve the conversation to an editor, in the Agent Client Protocol", json=False)
    command("undo", "records:undo", "take back the latest change made by a tool", json=False)
    log = command("log", "records:log", "list what was run, approved and changed")
    log.add_argument("-n", "--last", type=_count, default=50, metavar="N", help="how many entries (50)")
    command(
        "doctor", "doctor:doctor", "report on the simulators, the sandbox, the libraries, the backend and the model"
    )
    command("demo", "demo:demo", "debug and fix the bundled example in a temporary folder", json=False)
    for child in commands.choices.values():
        _add_shared(child, with_defaults=False)
    completion = command("completion", "completion:print_script", "print a shell's completion script", json=False)
    completion.add_argument("shell", choices=("bash", "zsh", "fish"))
    return parser, commands.choices


def _path(parser: argparse.ArgumentParser, name: str, metavar: str, **options: Any) -> None:
    parser.add_argument(name, metavar=metavar, **options)


def _add_design(parser: argparse.ArgumentParser) -> None:
    _path(parser, "rtl", "RTL", nargs="?", help="a file, a folder or a .f list; several with commas; found if left out")
    _path(parser, "testbench", "TB", nargs="?", help="the testbench's file")
    add = parser.add_argument_group("the test case").add_argument
    add("--test", metavar="NAME", help="a test as `regress --list` names it; no paths are then needed")
    add("--param", type=_assignment, action="append", metavar="N=V", help="set a parameter of the top module")
    add("--define", action="append", metavar="N[=V]", help="define a macro")
    add("--plusarg", action="append", metavar="TEXT", help="give the simulation +TEXT")
    add("--seed", type=_whole, metavar="N", help="run with this seed")
    add("--top", metavar="NAME", help="the top module, if the testbench's file has several")
    add("--duration", metavar="TIME", help="a limit on simulated time, such as 500ns")


def _add_regress(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("patterns", metavar="PATTERN", nargs="*", help="a test's name, a part of it, a folder or a glob")
    add("--list", action="store_true", help="list the selected tests, and run nothing")
    add("-j", "--jobs", type=_count, metavar="N", help="how many simulations at a time (one for each core)")
    seeds = parser.add_mutually_exclusive_group()
    seeds.add_argument("--seeds", type=_count, metavar="N", help="run each test with the seeds 1 to N")
    seeds.add_argument("--seed", type=_whole, metavar="SEED", help="run each test with this one seed")
    add("--shard", type=_shard, default=(1, 1), metavar="I/N", help="run only part I of N, counting from 1")
    add("--junit", metavar="FILE", help="write a JUnit XML report")
    add("--html", metavar="FILE", help="write a report that works offline")
    add("--watch", action="store_true", help="stay, and rerun the tests that each save affects")
    add("--no-cache", action="store_true", help="also run the tests that passed before and have not changed")
    add("--allow-unchecked", action="store_true", help="count a test that prints no verdict as passed")
    add("--traces", type=_whole, default=10, metavar="N", help="trace at most N groups of failures (10)")
    add("--cluster", metavar="ADDRESS", help="run on the workers of this Dask scheduler")


def _add_shared(parser: argparse.ArgumentParser, *, with_defaults: bool) -> None:
    """Only the top parser has defaults, or a command's would replace an option given before it."""
    group = parser.add_argument_group("shared options")

    def add(name: str, default: Any, purpose: str, choices: Sequence[str] = (), **options: Any) -> None:
        default = os.environ.get(f"ICCODER_{name.upper()}") or default
        if choices:  # As a type too, since argparse checks a default only through that.
            options |= {"type": _one_of(choices), "choices": choices}
        flag = "--" + name.replace("_", "-")
        group.add_argument(flag, default=default if with_defaults else argparse.SUPPRESS, help=purpose, **options)

    add("workspace", ".", "the folder that tools may touch (the current one)", metavar="DIR")
    add("mode", None, "what runs without asking (agent; auto for a command that names its tool)", get_args(Mode))
    add("backend", None, "a hosted AI backend (the embedded one)", metavar="URL")
    add("model", None, "your own model, which is sent source; `none` overrides the settings file", metavar="NAME")
    add("model_url", None, "its OpenAI-compatible server, such as http://127.0.0.1:11434/v1", metavar="URL")
    add("model_context", None, f"its context ({MODEL_CONTEXT})", type=_count, metavar="TOKENS")
    add("model_steps", None, f"the most replies that it may make in a turn ({MODEL_STEPS})", type=_count, metavar="N")
    add("task", None, "go on with this task", metavar="ID")
    add("user", None, "the user's id for the backend (the login name)", metavar="ID")
    add("tier", None, "the backend's service tier", ("lite", "syntaxic", "max", "auto"))
    add("frontend", "auto", "the Verilog parser of the tracer", ("auto", "slang", "pyverilog"))
    add("wave_reader", "auto", "the reader of dumps", ("auto", "wellen", "vcdvcd"))
    add("simulator", "auto", "Icarus, and Verilator for what Icarus cannot build (auto)", get_args(SimulatorName))
    add("sandbox", "auto", "how simulators are confined", ("auto", "landlock", "bubblewrap", "check"))
    add(
        "timeout",
        Limits.timeout,
        f"wall clock for one simulation ({Limits.timeout:g})",
        type=_seconds,
        metavar="SECONDS",
    )
    add(
        "idle_timeout",
        Limits.idle_timeout,
        f"how long the backend may be silent ({Limits.idle_timeout:g})",
        type=_seconds,
        metavar="SECONDS",
    )
    for name, what in _SIZE_LIMITS.items():
        add(
            name,
            getattr(Limits, name),
            f"the limit on {what} ({format_size(getattr(Limits, name))})",
            type=_size,
            metavar="SIZE",
        )


def _one_of(choices: Sequence[str]) -> Callable[[str], str]:
    def check(text: str) -> str:
        if text not in choices:
            raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(choices)}")
        return text

    return check


def _seconds(text: str) -> float:
    try:
        seconds = float(text.removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 < seconds <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds between 0 and 1,000,000")
    return seconds


def _assignment(text: str) -> tuple[str, str]:
    name, assigned, value = text.partition("=")
    if not assigned:
        raise argparse.ArgumentTypeError(f"{text!r} has no value; write it like WIDTH=8")
    return name.strip(), value.strip()


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    part, _, parts = text.partition("/")
    if not (part.isdecimal() and parts.isdecimal() and 1 <= int(part) <= int(parts)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a shard; write it like 1/4, counting from 1")
    return int(part), int(parts)


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
