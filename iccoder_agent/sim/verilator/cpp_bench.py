"""A testbench in C++, written for Verilator: a `main` that includes the model's header, such as Vtop.h."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from iccoder_agent.design.index import Index, nearest
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.driver import Linkage
from iccoder_agent.sim.mirror import FileUse
from iccoder_agent.sim.result import RunResult
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Test

CPP_SUFFIXES = (".cpp", ".cc", ".cxx")
_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include\s*(["<])([^">\n]+)', re.MULTILINE)
_DIRECTIVE = re.compile(r'^[ \t]*#[ \t]*(\w+)[ \t]*["<]?([\w./-]*)', re.MULTILINE)
_MAIN = re.compile(r"\bint\s+main\s*\(")
_MODEL_HEADER = re.compile(r"(V\w+)\.h")
_OPENS_FILES = re.compile(r"open\b|fstream|\bsystem\b|\bexec\w*\b|filesystem|\bdlopen\b")
_CAN_FAIL = re.compile(
    r"\bassert\s*\(|\babort\s*\(|\bEXIT_FAILURE\b|\bexit\s*\((?!\s*(?:0|EXIT_SUCCESS)\s*\))|\bthrow\b"
)
_RETURNS_A_VERDICT = re.compile(r"\breturn\b(?![\s(]*(?:0|EXIT_SUCCESS)?[\s)]*;)")


@dataclass(frozen=True)
class CppBench:
    path: str
    code: Mapping[str, str]  # With its headers, and the sources that go with those.
    model: str
    libraries: tuple[str, ...] = ()
    simulators: tuple[str, ...] = ("verilator",)

    def linkage(self, simulator: str, workspace: Workspace, cancel: Cancel) -> Linkage:
        whole = _without_comments("\n".join(self.code.values()))
        wanted = {
            "--timing": "eventsPending" in whole or "nextTimeSlot" in whole,
            "--trace": "VerilatedVcd" in whole,
            "--trace-fst": "VerilatedFst" in whole and "VerilatedVcd" not in whole,
            "--public-flat-rw": "__DOT__" in whole,
            "--vpi": "verilated_vpi.h" in whole,
        }
        options = [option for option, is_wanted in wanted.items() if is_wanted]
        use = FileUse()
        if _OPENS_FILES.search(re.sub(r"->\s*open\b", "", whole)):  # That one is a dump's.
            strings = tuple(re.findall(r'"([^"\n%]*\.[^"\n%]+)"', _INCLUDE.sub("", whole)))
            use = FileUse(computed=("C++",), may_open=True, may_write=True, strings=strings)
        return Linkage(use, code=self.code, model=self.model, verilator_options=options, link_options=self.libraries)

    def environment(self, seed: int | None, folder: Path) -> Mapping[str, str]:
        return {}

    def judge(self, result: RunResult, status: int | None, folder: Path) -> RunResult:
        """A bench that says nothing may still report by its exit status, as C++ tests do."""
        source = _without_comments(self.code[self.path])
        main = source[found.start() :] if (found := _MAIN.search(source)) else ""
        if result.verdict == "unchecked" and (_CAN_FAIL.search(source) or _RETURNS_A_VERDICT.search(main)):
            return replace(result, verdict="pass", reason="it printed no verdict, but exited with 0 and not otherwise")
        return result


def find_cpp_benches(index: Index) -> list[Test]:
    found = []
    for path in (path for path in index.files() if path.lower().endswith(CPP_SUFFIXES)):
        with suppress(IccoderError):
            if _has_main(index, path) and _model(index, _with_headers(index, path))[1]:
                found.append(Test(testbench=path))
    return found


def describe_cpp_bench(index: Index, test: Test) -> tuple[Test, CppBench]:
    """Gives the test its top, if it names none."""
    path = index.workspace.resolve(test.testbench)
    code = _with_headers(index, path)
    model, top = _model(index, code, test.top)
    if not model:
        raise IccoderError(f'{path} includes no model, as with #include "Vtop.h"; name a Verilator testbench.')
    if not top:
        raise IccoderError(f"{path} includes {model}.h, but no module is named {model[1:]}; name its top with --top.")
    words = _build_words(index, path)
    for other in (index.workspace.find_file(posixpath.join(posixpath.dirname(path), word)) for word in words):
        if other and other.lower().endswith((*CPP_SUFFIXES, ".c")) and not _has_main(index, other):
            code = _with_headers(index, other) | code
    pending = list(code)
    while pending:  # uartsim.h is implemented by uartsim.cpp.
        stem = posixpath.splitext(pending.pop())[0]
        for other in filter(None, (index.workspace.find_file(stem + suffix) for suffix in (*CPP_SUFFIXES, ".c"))):
            if other not in code and not _has_main(index, other):
                more = {name: content for name, content in _with_headers(index, other).items() if name not in code}
                code |= more
                pending += more
    libraries = tuple(dict.fromkeys(word for word in words if re.fullmatch(r"-l\w[\w+.-]*", word)))
    return msgspec.structs.replace(test, top=top), CppBench(path, code, model, libraries)


def _build_words(index: Index, path: str) -> list[str]:
    """The first recipe that names the bench, in a Makefile beside it, tells its other sources and its libraries."""
    folder, name = posixpath.split(path)
    makefile = index.workspace.find_file(posixpath.join(folder, "Makefile"))
    lines = _read(index, makefile).replace("\\\n", " ").split("\n") if makefile else []
    recipes = (re.findall(r"""[^\s"']+""", line) for line in lines if line.startswith("\t"))
    return next((words for words in recipes if name in words), [])


def _has_main(index: Index, path: str) -> bool:
    return bool(_MAIN.search(_without_comments(_read(index, path))))


def _live_includes(source: str) -> Iterator[str]:
    """Apart from those that an #ifdef skips, where no macro comes from the command line."""
    defined: set[str] = set()
    live: list[bool | None] = []  # None for an #if, which may go either way.
    for directive, word in _DIRECTIVE.findall(_without_comments(source)):
        if directive in ("ifdef", "ifndef"):
            live.append((word in defined) == (directive == "ifdef"))
        elif directive == "if":
            live.append(None)
        elif live and directive in ("else", "elif"):
            live[-1] = None if live[-1] is None else not live[-1]
        elif live and directive == "endif":
            live.pop()
        elif False not in live and directive == "define":
            defined.add(word)
        elif False not in live and directive == "include":
            yield word


def _model(index: Index, code: Mapping[str, str], top: str = "") -> tuple[str, str]:
    """The model's class and its module."""
    names = (name for content in code.values() for name in _live_includes(content))
    own = {posixpath.basename(path) for path in code}
    headers = (_MODEL_HEADER.fullmatch(posixpath.basename(name)) for name in names)
    models = [found[1] for found in headers if found and found[0] not in own and "__" not in found[1]]
    if top:
        return (f"V{top}" if f"V{top}" in models else next(iter(models), "")), top
    known = next((model for model in models if index.definers(model[1:])), "")
    return known or next(iter(models), ""), known[1:]


def _with_headers(index: Index, path: str) -> dict[str, str]:
    code, pending = {}, [path]
    while pending:
        if (origin := pending.pop()) in code:
            continue
        code[origin] = _read(index, origin)
        for quote, name in _INCLUDE.findall(code[origin]):
            found = index.workspace.find_file(posixpath.join(posixpath.dirname(origin), name))
            is_generated = name.startswith("verilated") or (name[0] == "V" and index.definers(name[1:-2]))
            if not found and quote == '"' and (elsewhere := nearest(index.named(name), [origin])):
                found = elsewhere[0]
            if found and not is_generated:
                pending.append(found)
    return code


def _read(index: Index, path: str) -> str:
    return text.decode(index.workspace.read_bytes(index.real_path(path)), path)


def _without_comments(source: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", source)
