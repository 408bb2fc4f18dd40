"""`iccoder.toml`: design settings and tests. It comes with a repository, so it can name no command or privilege."""

import difflib
import re
import tomllib
from typing import Annotated, Any

import msgspec

from iccoder_agent.errors import UsageError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.protection import PROJECT_FILE
from iccoder_agent.workspace.settings import SimulatorName

Scalar = str | int | float | bool
MOST_SEEDS, LARGEST_SEED = 100_000, 2**32 - 1
_Seeds = Annotated[list[Annotated[int, msgspec.Meta(ge=0, le=LARGEST_SEED)]], msgspec.Meta(min_length=1)]
_NESTED_REPEAT = re.compile(r"[+*]\??\)+[+*]")
_USER_ONLY = {"mode", "backend", "token", "sandbox", "command"}


class Design(msgspec.Struct, forbid_unknown_fields=True):
    sources: list[str] = []
    includes: list[str] = []
    defines: dict[str, Scalar] = {}
    simulator: SimulatorName = "auto"


class Patterns(msgspec.Struct, forbid_unknown_fields=True):
    passes: list[str] = msgspec.field(default_factory=list, name="pass")
    fails: list[str] = msgspec.field(default_factory=list, name="fail")
    ignores: list[str] = msgspec.field(default_factory=list, name="ignore")


class Test(Design):
    testbench: str = ""
    name: str = ""
    top: str = ""
    parameters: dict[str, Scalar] = {}
    plusargs: list[str] = []
    data: dict[str, str] = {}  # The name that the testbench opens → the file.
    seeds: Annotated[int, msgspec.Meta(ge=1, le=MOST_SEEDS)] | _Seeds | None = None
    timeout: Annotated[float, msgspec.Meta(gt=0, le=1e6)] | None = None
    duration: str = ""
    expect_fail: bool = False


class Regress(msgspec.Struct, forbid_unknown_fields=True):
    discover: bool = True
    exclude: list[str] = []


class Roles(msgspec.Struct, forbid_unknown_fields=True):
    """Modules, files, folders or globs."""

    testbench: list[str] = []
    design: list[str] = []


class Waiver(msgspec.Struct, forbid_unknown_fields=True):
    rule: str
    files: list[str] = []  # Files, folders or globs.
    match: str = ""  # A part of the message.
    reason: str = ""  # For people.


class Project(msgspec.Struct, forbid_unknown_fields=True):
    design: Design = msgspec.field(default_factory=Design)
    patterns: Patterns = msgspec.field(default_factory=Patterns)
    regress: Regress = msgspec.field(default_factory=Regress)
    roles: Roles = msgspec.field(default_factory=Roles)
    tests: list[Test] = msgspec.field(default_factory=list, name="test")
    waivers: list[Waiver] = msgspec.field(default_factory=list, name="waiver")


_TABLES: dict[str, type[msgspec.Struct]] = {
    "": Project, "design": Design, "patterns": Patterns, "regress": Regress, "roles": Roles, "test": Test,
    "waiver": Waiver,
}  # fmt: skip


def load_project(workspace: Workspace) -> Project:
    path = workspace.find_file(PROJECT_FILE)
    if path is None:
        return Project()
    source = text.decode(workspace.read_bytes(path), PROJECT_FILE)
    try:
        project = msgspec.convert(tomllib.loads(source), Project)
    except tomllib.TOMLDecodeError as error:
        advice = "; write a path or pattern that has backslashes in 'single quotes'" if "\\" in source else ""
        raise UsageError(f"{PROJECT_FILE} is not valid TOML: {error}{advice}.") from None
    except RecursionError:
        raise UsageError(f"{PROJECT_FILE} is nested too deeply; use plain lists and tables.") from None
    except msgspec.ValidationError as error:
        raise UsageError(_explain(source, str(error))) from None
    for kind, patterns in msgspec.to_builtins(project.patterns).items():
        for pattern in patterns:
            if problem := _pattern_problem(pattern):
                raise UsageError(f"{PROJECT_FILE}:{_line_of(source, 'patterns', 0, kind)}: {pattern!r} {problem}.")
    for design in (project.design, *project.tests):
        for name, value in design.defines.items():
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or "\0" in str(value):
                line = _line_of(source, "", 0, name)
                raise UsageError(f"{PROJECT_FILE}:{line}: {name!r} is not a macro; write it as NAME = value.")
    names: set[str] = set()
    for index, test in enumerate(project.tests):
        if test.name and test.name in names:
            line = _line_of(source, "test", index, "name")
            raise UsageError(f"{PROJECT_FILE}:{line}: another test is named {test.name!r}; give each its own name.")
        names.add(test.name)
        if not test.testbench:
            line = _line_of(source, "test", index, "")
            raise UsageError(f'{PROJECT_FILE}:{line}: this test needs a key such as testbench = "tb/tb.v".')
    return project


def define_values(defines: dict[str, Any]) -> dict[str, str]:
    """`true` defines a macro as 1 and `false` leaves it undefined."""
    return {name: "1" if value is True else str(value) for name, value in defines.items() if value is not False}


def _pattern_problem(pattern: str) -> str | None:
    try:
        compiled = re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return f"is not a regular expression: {error}"
    if compiled.search("") and compiled.search("\0"):
        return "matches every line; give some of the text to look for"
    if _NESTED_REPEAT.search(re.sub(r"\\.|\[[^\]]*\]", "x", pattern)):
        return "repeats a group that ends in a repeat, which can take for ever; drop one of the two"
    return None


def _explain(source: str, problem: str) -> str:
    message, _, where = problem.partition(" - at ")
    place = re.match(r"`\$\.(\w+)(?:\[(\d+)\])?(?:\.(\w+))?", where)
    table, index, key = (place[1], int(place[2] or 0), place[3] or "") if place else ("", 0, "")
    if unknown := re.search(r"unknown field `(.*)`", message):
        key = unknown[1]
        known = _TABLES[table].__struct_encode_fields__
        nearest = difflib.get_close_matches(key, known, 1, 0.5)
        advice = f"did you mean {nearest[0]!r}?" if nearest else f"the keys here are {', '.join(known)}."
        if key in _USER_ONLY:
            advice = "a workspace file can never set it. Use the command line or an ICCODER_* variable."
        message = f"unknown key {key!r}; {advice}"
    else:
        message = f"wrong value for {key or table!r}: {message}."
    return f"{PROJECT_FILE}:{_line_of(source, table, index, key)}: {message}"


def _line_of(source: str, table: str, index: int, key: str) -> int:
    headers = list(re.finditer(rf"^[ \t]*\[\[?\s*{table}\s*\]", source, re.MULTILINE)) if table else []
    start = headers[index].start() if index < len(headers) else 0
    spelled = re.compile(rf"^[^#\n]*?(?<![\w-]){re.escape(key)}[\"']?\s*[=.\]]", re.MULTILINE).search(source, start)
    return source.count("\n", 0, spelled.start() if key and spelled else start) + 1
