"""The formats of Verilator's messages, and of the C++ compiler's."""

import re
from collections.abc import Collection

from iccoder_agent.sim.diagnostic import Diagnostic, Kind, classified

# While it runs. An assertion names its file without the folder.
REPORT = re.compile(
    r"(?:\[ *(\d+(?:\.\d+)? ?(?:[munpf]?s)?)[^\]\d]{0,20}\] )?[%-](Error|Fatal|Warning|Info): "
    r"(?:\./)*(.{1,300}?):(\d+): "
    r"(?:Assertion failed in \S+: )?(.*)"
)
CHATTER = re.compile(
    r"- .{1,300}:\d+: (?:Second v|V)erilog \$finish|-Info: .{1,300}:\d+: Verilog \$stop, ignored|Aborting\.\.\.$"
)
FINISH = re.compile(r"- (?=[^\n]{1,300}:\d+: Verilog \$finish$)", re.MULTILINE)
MISSING_DATA = re.compile(r"%Warning: (.+):0: \$readmem file not found")

# While it builds.
_PLACED = re.compile(r"%(Error|Warning)(?:-(\w+))?: (?:(?:Internal Error: )?(?:\./)*(.+?):(\d+):(?:\d+:)? )?(.*)")
_PLACED_IN_CPP = re.compile(r"(?:\./)*(.+?):(\d+):\d+: (?:fatal )?error: (.*)")
_OTHER_CPP_ERROR = re.compile(r"undefined reference to .*|multiple definition of .*|cannot find -l.*|.*out of memory.*")
_ONLY_ABOUT_SPEED = ("UNOPTFLAT", "UNOPT", "MULTIDRIVEN", "TIMESCALEMOD")
_KINDS: dict[Kind, str] = {
    "syntax": r"^syntax error",
    "unsupported": r"^Unsupported",
    "unknown module": r"Cannot find file containing (?:module|interface): '(.+?)'",
    "declared twice": r"Duplicate declaration of module: '(.+?)'",
    "missing include": r"Cannot find include file: '?([^'\s]+)",
    "bad parameter": r"Parameters from the command line were not found in the design: (\S+)",
}


def build_diagnostics(output: str, files: Collection[str]) -> list[Diagnostic]:
    found = []
    for match in filter(None, map(_PLACED.match, output.splitlines())):
        severity, code, file, line, message = match.groups()
        if code in _ONLY_ABOUT_SPEED or message.startswith(("Exiting due to", "This may be because", "Command Failed")):
            continue
        place = (file, int(line)) if file in files else ("", 0)
        found.append(
            classified(Diagnostic(severity.lower(), *place, f"{message} [{code}]" if code else message), _KINDS)
        )
    return list(dict.fromkeys(found))


def cpp_diagnostics(output: str, files: Collection[str]) -> list[Diagnostic]:
    found = []
    for line in output.splitlines():
        if placed := _PLACED_IN_CPP.match(line):
            is_theirs = placed[1] in files
            place, message = ((placed[1], int(placed[2])), placed[3]) if is_theirs else (("", 0), line)
            found.append(Diagnostic("error", *place, message))
        elif other := _OTHER_CPP_ERROR.search(line):
            found.append(Diagnostic("error", "", 0, other[0]))
    return list(dict.fromkeys(found)) or [
        Diagnostic("error", "", 0, f"The C++ compiler failed: {output[-300:].strip()}")
    ]
