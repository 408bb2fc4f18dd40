"""Which Python files are cocotb test modules. They are only parsed, never run."""

import ast
import posixpath
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from iccoder_agent.design.index import Index
from iccoder_agent.design.roles import matches_path
from iccoder_agent.errors import IccoderError
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import Project, Test
from iccoder_agent.workspace.text import decode

MAKEFILE_NAMES = ("GNUmakefile", "makefile", "Makefile")
_DECORATORS = frozenset({"cocotb.test", "cocotb.parametrize", "pyuvm.test"})
_MARK = re.compile(r"^[ \t]*@(?:cocotb\.|pyuvm\.)?(?:test|parametrize)\b|\.generate_tests\(", re.MULTILINE)
_TOP_VARIABLE = re.compile(r"^\s*(?:export\s+)?(?:COCOTB_)?TOPLEVEL\s*[:?]*=\s*(\w+)", re.MULTILINE)
_TOP_ARGUMENT = re.compile(r"toplevel\s*=\s*[\"'](\w+)")


def find_cocotb_tests(index: Index, project: Project) -> list[Test]:
    named = {index.workspace.find_file(test.testbench) for test in project.tests}
    paths = (
        index.real_path(path)
        for path in (own_files(index) if project.regress.discover else ())
        if path.endswith(".py") and not matches_path(project.regress.exclude, path)
    )
    return [
        Test(testbench=path)
        for path in dict.fromkeys(paths)
        if path not in named and has_cocotb_tests(text_of(index.workspace, path))
    ]


def is_cocotb_wrapper(index: Index, path: str) -> bool:
    """A Verilog top that only holds the design for cocotb to drive. Run alone, it would test nothing."""
    source, folder = None, posixpath.dirname(path)
    with suppress(IccoderError):
        source = index.source(path)
    if source is None or re.search(r"\$(?:finish|stop)\b", source.text):
        return False
    tops: set[str] = set()
    for other in index.files():
        is_near = posixpath.dirname(other) in (folder, posixpath.dirname(folder))
        if is_near and other.endswith((".py", *MAKEFILE_NAMES)):
            text = text_of(index.workspace, index.real_path(other))
            tops.update([*_TOP_VARIABLE.findall(text), *_TOP_ARGUMENT.findall(text)] if "cocotb" in text else ())
    return any(unit.name in tops for unit in source.facts.units)


def own_files(index: Index) -> list[str]:
    """Less those of virtual environments, whatever they are called."""
    files = index.files()
    environments = tuple(path.removesuffix("pyvenv.cfg") for path in files if path.endswith("/pyvenv.cfg"))
    return [path for path in files if not path.startswith(environments) and "site-packages/" not in path]


def text_of(workspace: Workspace, path: str) -> str:
    """Nothing, if it cannot be read."""
    try:
        return decode(workspace.read_bytes(path), path)
    except IccoderError:
        return ""


def has_cocotb_tests(text: str) -> bool:
    """A module too broken to parse is still a test: left out, it would leave the regression green."""
    if "cocotb" not in text and "pyuvm" not in text:
        return False
    tree = parse(text)
    if tree is None:
        return bool(_MARK.search(text))
    return any(_marks(tree)) or any(
        isinstance(node, ast.Attribute) and node.attr == "generate_tests" for node in ast.walk(tree)
    )


def names_used(text: str) -> set[str]:
    """What the module looks up in the design's top."""
    tree, handles = parse(text), {"dut"}
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.AsyncFunctionDef) and node.decorator_list and node.args.args:
            handles.add(node.args.args[0].arg)
    handles.discard("self")
    return {
        node.attr
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.Attribute) and not node.attr.startswith("_") and node.attr != "log"
        if (owner := _dotted(node.value)) == "cocotb.top" or owner.rpartition(".")[2] in handles
    }


def parse(text: str) -> ast.Module | None:
    with warnings.catch_warnings(action="ignore"), suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.parse(text)
    return None


def _marks(tree: ast.Module) -> Iterator[str]:
    imported: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom) and node.module in ("cocotb", "pyuvm"):
            names = [(alias.asname or alias.name, alias.name) for alias in node.names]
            for local, name in [("test", "test")] if names == [("*", "*")] else names:
                imported[local] = f"{node.module}.{name}"
    for node in ast.walk(tree):
        used = [node.func] if isinstance(node, ast.Call) else getattr(node, "decorator_list", [])
        for first, dot, rest in (_dotted(it).partition(".") for it in used):
            if (name := imported.get(first, first) + dot + rest) in _DECORATORS:
                yield name


def _dotted(node: ast.expr) -> str:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id if isinstance(node, ast.Name) else "", *reversed(parts)])
