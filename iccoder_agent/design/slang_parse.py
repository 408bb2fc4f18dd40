"""Parses and elaborates with pyslang, from memory: it is given no file to open."""

import posixpath
import re
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyslang
from pyslang import ast, parsing, syntax

from iccoder_agent.design.expressions import Const, Span
from iccoder_agent.design.scan import calls, format_exponent, mask, with_blanks
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.confine import Grants, landlock_works, under_landlock

_ROOT = "/iccoder-sources/a/b/c/d/"  # Deep enough that `../` in an include stays below it.
_INCLUDES = "/iccoder-includes/a/b/c/d"
_FLAGS = (
    "AllowUseBeforeDeclare", "RelaxEnumConversions", "RelaxStringConversions", "AllowHierarchicalConst",
    "AllowMergingAnsiPorts", "DisableInstanceCaching", "IgnoreUnknownModules", "AllowTopLevelIfacePorts",
)  # fmt: skip
# slang voids a whole block over one call that it does not know, and these never matter to a trace.
_IRRELEVANT_TASKS = r"dump\w+|fsdb\w+|vcdplus\w*|shm_\w+|wlf\w+|record\w+|monitor\w*|timeformat|sdf_annotate"


@dataclass
class Parsed:
    """Keep it alive while any symbol is in use: one that outlives its compilation crashes the process."""

    sources: Sources
    manager: Any
    compilation: Any
    tops: set[str]  # The options hold pointers into these strings.
    paths: dict[str, str]  # The name that slang knows → the workspace path.
    syntax_errors: int
    constants: dict[Any, Const | None] = field(default_factory=dict)  # The value of each parameter met so far.
    _buffers: dict[int, tuple[str, list[int]]] = field(default_factory=dict)

    def span(self, start: Any, end: Any) -> Span | None:
        manager = self.manager
        in_macro = manager.isMacroLoc(start) and manager.isMacroLoc(end)
        while manager.isMacroLoc(start):
            start = manager.getExpansionRange(start).start
        while manager.isMacroLoc(end):
            end = manager.getExpansionRange(end).end
        buffer = start.buffer
        if buffer.id not in self._buffers:
            path = self.paths.get(str(manager.getFullPath(buffer)), "")
            text = self.sources.files[path].text if path else ""
            self._buffers[buffer.id] = path, [match.end() for match in re.finditer("\n", text)]
        path, line_starts = self._buffers[buffer.id]
        first = start.offset
        return (
            Span(path, bisect_right(line_starts, first) + 1, first, max(first, end.offset), in_macro) if path else None
        )

    def text(self, span: Span) -> str:
        return self.sources.files[span.file].text[span.start : span.end]

    def errors(self) -> list[tuple[Span, str]]:
        engine = pyslang.DiagnosticEngine(self.manager)
        found = [
            item for item in self.compilation.getAllDiagnostics() if item.isError() or "SystemName" in str(item.code)
        ]
        placed = ((self.span(item.location, item.location), item) for item in found if item.location)
        return [(span, engine.formatMessage(item)) for span, item in placed if span]


def parse(sources: Sources, blanked: Mapping[str, Sequence[int]] | None = None) -> Parsed:
    """`blanked` gives, by file, offsets whose enclosing system calls are to be left out."""
    texts = {path: _for_slang(source.text, (blanked or {}).get(path, ())) for path, source in sources.files.items()}
    modern = _parse_as(sources, texts, pyslang.LanguageVersion.v1800_2017)
    if not modern.syntax_errors:
        return modern
    return min(modern, _parse_as(sources, texts, pyslang.LanguageVersion.v1364_2005), key=lambda it: it.syntax_errors)


def _for_slang(text: str, offsets: Sequence[int]) -> str:
    """The same length in bytes as the original has in characters, so that offsets carry over."""
    if not text.isascii():
        text = re.sub(r"[^\x00-\x7f]", "_", text)
    if "$" in text:
        masked = mask(text)
        faulty = (
            [span for span in calls(masked, r"\w+") if any(span[0] <= offset <= span[1] for offset in offsets)]
            if offsets
            else []
        )
        statements = (
            (start, end)
            for start, end in [*calls(masked, _IRRELEVANT_TASKS), *faulty]
            if masked[end:].lstrip().startswith(";") and not masked[:start].rstrip().endswith("=")
        )
        text = with_blanks(text, statements)
    return text


def _parse_as(sources: Sources, texts: dict[str, str], language: Any) -> Parsed:
    manager = pyslang.SourceManager()
    paths = {_virtual(path): path for path in texts}
    # Each include is also placed where slang will look first, however we found it, and in an include folder, for
    # the includes of a file that was itself found in such a place.
    for (origin, name), path in sources.includes.items():
        for folder in (posixpath.dirname(_virtual(origin)), _INCLUDES):
            paths.setdefault(posixpath.normpath(posixpath.join(folder, _ascii(name))), path)
    buffers = {virtual: manager.assignText(virtual, texts[path]) for virtual, path in paths.items()}
    preprocessor, lexer, options = parsing.PreprocessorOptions(), parsing.LexerOptions(), ast.CompilationOptions()
    preprocessor.predefines = [
        f"{name}={value}" for name, value in {sources.predefined: "1", **sources.defines}.items()
    ]
    preprocessor.additionalIncludePaths = [_INCLUDES]
    preprocessor.languageVersion = lexer.languageVersion = language
    flags = ast.CompilationFlags.None_
    for name in _FLAGS:
        flags |= getattr(ast.CompilationFlags, name)
    tops = set(sources.tops)
    options.flags, options.topModules = flags, tops
    options.paramOverrides = [f"{name}={_ascii(value)}" for name, value in sources.parameters.items()]
    options.defaultTimeScale = pyslang.TimeScale.fromString("/".join(map(format_exponent, sources.timescale)))
    bag = pyslang.Bag([preprocessor, lexer, options])

    def read() -> Any:
        return syntax.SyntaxTree.fromBuffers([buffers[_virtual(path)] for path in sources.order], manager, bag)

    tree = under_landlock(Grants(), read) if landlock_works() else read()
    if any(
        str(manager.getFullPath(buffer)) not in (*paths, ".") and manager.getFullPath(buffer).is_file()
        for buffer in manager.getAllBuffers()
    ):
        raise IccoderError(
            "An `include leads outside the workspace or to a protected file; include only workspace files."
        )
    compilation = ast.Compilation(bag)
    compilation.addSyntaxTree(tree)
    return Parsed(sources, manager, compilation, tops, paths, sum(item.isError() for item in tree.diagnostics))


def _virtual(path: str) -> str:
    return _ROOT + "".join(character if character.isascii() else f"%{ord(character):x}" for character in path)


def _ascii(name: str) -> str:
    return re.sub(r"[^\x00-\x7f]", "_", name)
