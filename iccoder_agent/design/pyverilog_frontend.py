"""The adapter for pyverilog's dataflow analyser.

It cannot read most testbenches, so it is given only the design. Its dataflow has no line numbers, loses `casez`
conditions and keeps one of two driving blocks, so lines and the missing edges are taken from its syntax tree.
"""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import ply.yacc
from pyverilog.dataflow import dataflow as flow_nodes
from pyverilog.dataflow.dataflow_analyzer import VerilogDataflowAnalyzer
from pyverilog.vparser import ast
from pyverilog.vparser.lexer import VerilogLexer
from pyverilog.vparser.parser import VerilogParser

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.graph import Dataflow, EdgeKind
from iccoder_agent.errors import IccoderError

LINE_MARK = re.compile(r"/\*@(\d+):(\d+)\*/")
_MADE_UP = re.compile(r"(?:[a-z]{2}_)*block\d+")
_UNNAMED_BLOCK = "genblk1"


def build_dataflow(
    text: str, files: Sequence[str], tops: Sequence[str], scopes_of: Callable[[str, set[str]], list[str]]
) -> Dataflow:
    """`text` is preprocessed, with a `LINE_MARK` (index into `files`, line) starting its lines.

    `scopes_of(module, its ports)` says where a top module is instantiated.
    """
    places: list[Place] = [(files[0], 1)]
    for line in text.split("\n"):
        mark = LINE_MARK.search(line)
        places.append((files[int(mark[1])], int(mark[2])) if mark else places[-1])
    flow = Dataflow()
    try:
        parser = _parser()
        parser.lexer.reset_lineno()
        tree = parser.parse(LINE_MARK.sub("", text))
        modules = {node.name: node for node in tree.description.definitions if isinstance(node, ast.ModuleDef)}
        for top in tops:
            analyser = _Analyser(tree, top)
            analyser.generate()
            ports = {getattr(port, "first", port).name for port in modules[top].portlist.ports}
            for scope in scopes_of(top, ports):
                _Builder(flow, analyser, modules, places, scope).run()
    except Exception as error:  # It raises anything from ParseError to AttributeError on code that it cannot read.
        found = re.search(r"line:(\d+)", str(error))
        where = "{}:{}: ".format(*places[min(int(found[1]), len(places) - 1)]) if found else ""
        problem = re.sub(r"^.*line:\d+:?\s*", "", str(error))[:200]
        raise IccoderError(f"pyverilog cannot read this design ({where}{problem}); use --frontend slang.") from None
    return flow


class _Analyser(VerilogDataflowAnalyzer):  # type: ignore[misc]
    """Takes a finished tree: the library's own constructor runs `iverilog` unconfined and litters the folder."""

    def __init__(self, tree: Any, top: str) -> None:
        self._tree, self.topmodule, self.noreorder, self.nobind = tree, top, True, False

    def parse(self) -> Any:
        return self._tree


@functools.cache
def _parser() -> Any:
    parser = VerilogParser.__new__(VerilogParser)
    parser.lexer = VerilogLexer(error_func=parser._lexer_error_func)
    parser.lexer.build()
    parser.tokens = parser.lexer.tokens
    # Building the tables takes seconds, so they are kept in the user's cache; never in a workspace, being a pickle.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "iccoder-agent")
    table, private = cache / "pyverilog-tables.pickle", cache / f"pyverilog-tables.{os.getpid()}"
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
    quiet = {"debug": False, "write_tables": False, "errorlog": ply.yacc.NullLogger()}
    parser.parser = ply.yacc.yacc(module=parser, picklefile=str(table if table.exists() else private), **quiet)
    with suppress(OSError):
        private.replace(table)
    return parser


class _Builder:
    def __init__(self, flow: Dataflow, analyser: Any, modules: dict[str, Any], places: list[Place], scope: str) -> None:
        self._flow, self._analyser, self._modules, self._places, self._scope = flow, analyser, modules, places, scope
        self._blocks: dict[str, dict[str, None]] = defaultdict(dict)  # A block's name → its generated copies.

    def run(self) -> None:
        flow, terms = self._flow, self._analyser.getTerms()
        for chain, term in terms.items():
            if not term.termtype & {"Parameter", "Localparam", "Genvar"}:
                is_local = any(label.scopetype.startswith(("function", "task")) for label in chain.scopechain)
                hidden = is_local or bool(term.termtype & {"Rename", "Function", "Integer"})
                flow.add_signal(self._name(chain), hidden=hidden)
        for chain, binds in self._analyser.getBinddict().items():
            for bind in binds:
                for source, kind in _sources(bind.tree, "data"):
                    crosses = _module_path(source) != _module_path(chain)
                    flow.add_edge(self._name(source), self._name(chain), "port" if crosses else kind, None)
        instances = [(self._name(chain), module) for chain, module in self._analyser.getInstances()]
        for name in [*flow.graph, *(name for name, _ in instances)]:
            while "." in (name := name.rpartition(".")[0]):
                self._blocks[re.sub(r"\[-?\d+\]$", "", name)][name] = None
        for name, module in instances:
            self._read_statements(self._modules[module], [name], {})

    def _name(self, chain: Any) -> str:
        """As a simulator names it. pyverilog gives each `if`, `for` and `begin` a scope of its own."""
        parts, turn = [self._scope], ""
        for label in chain.scopechain[1:]:
            if label.scopetype == "for":
                turn = f"[{label.scopeloop}]"
            elif label.scopetype == "block" and not _MADE_UP.fullmatch(label.scopename):
                parts.append(label.scopename + turn)
                turn = ""
            elif label.scopetype in ("module", "signal", "any", "function", "task"):
                parts += [_UNNAMED_BLOCK + turn] * bool(turn) + [label.scopename]
                turn = ""
        return ".".join(parts)

    def _find(self, name: str, scopes: list[str]) -> str:
        """The innermost signal of that name, or "" if there is none."""
        return next((found for scope in reversed(scopes) if (found := f"{scope}.{name}") in self._flow.graph), "")

    def _read_statements(self, node: Any, scopes: list[str], guards: dict[str, EdgeKind]) -> None:
        nested = [scopes]
        if isinstance(node, ast.Assign | ast.Substitution):
            place = self._places[min(node.left.lineno or node.lineno, len(self._places) - 1)]
            written = _written(node.left.var)
            read = [*_identifiers(node.right), *(name for name in _identifiers(node.left) if name not in written)]
            operands: dict[str, EdgeKind] = dict.fromkeys(read, "data")
            for target in filter(None, (self._find(name, scopes) for name in written)):
                self._flow.add_driver(target, place)
                for name, kind in (guards | operands).items():
                    self._flow.add_edge(self._find(name, scopes), target, kind, place)
        elif isinstance(node, ast.Always):
            clocks = (event for event in node.sens_list.list if event.type.endswith("edge"))
            guards = {name: "clock" for event in clocks for name in _identifiers(event)}
        elif isinstance(node, ast.IfStatement | ast.CaseStatement):
            guards = guards | dict.fromkeys(_identifiers(getattr(node, "cond", None) or node.comp), "control")
        elif isinstance(node, ast.Case):  # As in `case (1'b1)`.
            guards = guards | {name: "control" for label in node.cond or () for name in _identifiers(label)}
        elif isinstance(node, ast.Block) and (
            copies := self._blocks.get(f"{scopes[-1]}.{node.scope or _UNNAMED_BLOCK}")
        ):
            nested = [[*scopes, copy] for copy in copies]
        for child in node.children():
            for inner in nested:
                self._read_statements(child, inner, guards)


def _module_path(chain: Any) -> list[str]:
    return [label.scopename for label in chain.scopechain if label.scopetype == "module"]


def _sources(node: Any, kind: EdgeKind) -> Iterator[tuple[Any, EdgeKind]]:
    if isinstance(node, flow_nodes.DFTerminal):
        yield node.name, kind
    elif node is not None:
        for child in node.children():
            yield from _sources(child, "control" if child is getattr(node, "condnode", None) else kind)


def _identifiers(node: Any) -> list[str]:
    return (
        [node.name]
        if isinstance(node, ast.Identifier)
        else [name for child in node.children() for name in _identifiers(child)]
    )


def _written(node: Any) -> list[str]:
    if isinstance(node, ast.Concat):
        return [name for part in node.list for name in _written(part)]
    return _identifiers(node)[:1]
