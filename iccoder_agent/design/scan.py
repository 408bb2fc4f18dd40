"""A quick look at Verilog text, with no parser: what a file defines and what it needs."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|\\[^\s]+', re.DOTALL)
_NAME = r"[A-Za-z_][\w$]*"
_UNIT = re.compile(
    rf"(?<![\w$`])(?<!virtual )(module|macromodule|primitive|package|interface|program)\s+"
    rf"(?:(?:automatic|static)\s+)?({_NAME})(.*?)(?:\bend(?:module|primitive|package|interface|program)\b|\Z)",
    re.DOTALL,
)
_INSTANCE = re.compile(rf"(?<![\w$`.'\\])({_NAME})(?=\s*#|\s+(?:`?{_NAME}|\\\S+)\s*(?:\[[^\]]*\]\s*)?\()")
# A statement that starts with a name and goes on with a directive or a macro: ram `ifdef BIG #(12) `endif u(…);
_INSTANCE_WITH_DIRECTIVE = re.compile(
    rf"(?:;|\bbegin|\bend\w*|\bgenerate|\belse|`\w+|\*\)|:\s*\w+)\s+({_NAME})(?=\s+`)"
)
_MACRO_STATEMENT = re.compile(rf"(?:;|\bbegin|\bend\w*)\s*`\w+\s*\(\s*({_NAME})\s*[,)]")
_TESTED_MACRO = re.compile(r"`(?:ifdef|ifndef|elsif)\s+(\w+)")
_DEFINITION = re.compile(r"`define[ \t]+\w+(?:\([^)]*\))?((?:\\\n|[^\n])*)")
_INTERFACE_PORT = re.compile(rf"[(,]\s*({_NAME})(?:\.{_NAME})?\s+{_NAME}\s*(?=[,)])")
_PORT_DIRECTION = re.compile(r"\b(?:input|output|inout)\b")
SUBROUTINE = re.compile(r"\b(task|function)\b.*?\bend\1\b", re.DOTALL)
# Its type, its name and its body.
FUNCTION = re.compile(r"\bfunction\b(?:\s+(?:automatic|static)\b)?([^;(]*?)(\w+)\s*[(;](.*?)\bendfunction\b", re.DOTALL)
_SUBROUTINE_OR_REST = re.compile(r"\b(task|function)\b.*?(?:\bend\1\b|\Z)", re.DOTALL)
_PROCESS = re.compile(rf"{SUBROUTINE.pattern}|\b(initial|always)\b", re.DOTALL)
_CONDITIONAL = re.compile(r'`(ifdef|ifndef|elsif)\s+(\w+)|`(else|endif)\b|`include\s*"( +)"')
_BRACKETING = re.compile(r"(?<![\w$`])(?<!virtual )(?:end)?(module|package|interface)(?![\w$])|`(?:ifn?def|endif)\b")
_NESTING = re.compile(
    r"(?P<opens>(?:(?<![#@])`\w+)?\(|(?<![\w$`])(?:begin|case[xz]?|(?<!disable )(?<!wait )fork)\b)|;|(?<![\w$`])if\b"
    r"|(?P<closes>\)|(?<![\w$`])(?:endcase\b|(?:end|join(?:_any|_none)?)\b(?:\s*:\s*\w+)?))"
)
_NEXT = re.compile(r"\s*[A-Za-z_$`]")
_ELSE = re.compile(r"\s*else\b")
_TIME = r"(10{0,2})\s*([munpf]?s)"
_TIMESCALE = re.compile(rf"`timescale\s+{_TIME}\s*/\s*{_TIME}")
_TIME_DECLARATION = re.compile(rf"\btime(?:unit|precision)\s+{_TIME}(?:\s*/\s*{_TIME})?")
_EXPONENTS = {"s": 0, "ms": -3, "us": -6, "ns": -9, "ps": -12, "fs": -15}
_KEYWORD = re.compile(
    r"always\w*|and|assert|assign|assume|automatic|begin|bit|buf\w*|byte|case[xz]?|cover|default|disable|do|else|"
    r"end(?:case|function|generate|task|specify)?|final|for|forever|fork|function|generate|if|initial|inout|input|int|"
    r"integer|join\w*|localparam|logic|longint|modport|nand|negedge|nor|not|or|output|parameter|posedge|priority|"
    r"property|real|reg|repeat|return|shortint|signed|static|string|task|time|unique|unsigned|void|wait|while|wire|"
    r"xnor|xor"
)
_DIRECTIVES = frozenset({
    "define", "undef", "ifdef", "ifndef", "elsif", "else", "endif", "include", "timescale", "default_nettype",
    "resetall", "celldefine", "endcelldefine", "line", "pragma", "begin_keywords", "end_keywords", "__FILE__",
    "__LINE__", "unconnected_drive", "nounconnected_drive",
})  # fmt: skip


@dataclass(frozen=True)
class Unit:
    kind: str
    name: str
    has_ports: bool
    uses: frozenset[str]
    start: int
    end: int

    @property
    def is_module(self) -> bool:
        return self.kind in ("module", "macromodule", "program")


@dataclass(frozen=True)
class Include:
    name: str
    start: int  # Of the name, inside its quotes.
    end: int
    conditions: frozenset[str] = frozenset()  # Macros without which the `include is skipped.


@dataclass(frozen=True)
class FileFacts:
    units: tuple[Unit, ...]
    uses: frozenset[str]  # Names that may be modules or interfaces.
    packages: frozenset[str]
    includes: tuple[Include, ...]
    macro_strings: tuple[str, ...]  # Any of them may name a file that is included through its macro.
    macros_defined: frozenset[str]
    macros_used: frozenset[str]
    macros_tested: frozenset[str]  # By `ifdef, so the file is content without them.
    timescale: tuple[int, int] | None  # The first one: powers of ten of its unit and precision.
    finest_precision: int | None
    only_directives: bool


def is_plain_path(name: str) -> bool:
    """Whether a hierarchical name can stand in generated Verilog as it is."""
    return all(re.fullmatch(rf"{_NAME}(?:\[\d+\])?", part, re.ASCII) for part in name.split("."))


def comments(text: str) -> Iterator[re.Match[str]]:
    return (match for match in _COMMENT_OR_STRING.finditer(text) if match[0][0] == "/")


def statement_end(masked: str, start: int) -> int:
    """The offset after the statement that starts there. An `else` is part of it only if its `if` is."""
    depth = open_ifs = 0
    is_a_macro = False  # The outermost brackets are its arguments. It may be a whole statement, with no `;`.
    for found in _NESTING.finditer(masked, start):
        is_a_macro = found[0][0] == "`" if found["opens"] and depth <= 0 else is_a_macro
        depth += bool(found["opens"]) - bool(found["closes"])
        goes_on = found[0] == ")" and not (is_a_macro and _NEXT.match(masked, found.end()))
        if found[0] == "if":
            open_ifs += depth <= 0
        elif depth <= 0 and not found["opens"] and not goes_on:
            if not (open_ifs and _ELSE.match(masked, found.end())):
                return found.end()
            open_ifs -= 1
    return len(masked)


def procedures(masked: str, *kinds: str) -> Iterator[range]:
    """Those that start with one of these words: `initial`, `always`, `task` or `function`."""
    for found in _PROCESS.finditer(masked):
        if (found[1] or found[2]) in kinds:
            yield range(found.start(), found.end() if found[1] else statement_end(masked, found.end()))


def substituted(matches: Iterable[re.Match[str]], new: Callable[[re.Match[str]], str], text: str) -> str:
    """No line moves, so long as the new text is on one."""
    pieces, position = [], 0
    for found in matches:
        pieces += [text[position : found.start()], new(found), "\n" * found[0].count("\n")]
        position = found.end()
    return "".join([*pieces, text[position:]])


def on_one_line(code: str) -> str:
    """A `//` comment is dropped, since it would swallow what follows."""
    if "//" in code:
        code = _COMMENT_OR_STRING.sub(lambda found: " " if found[0].startswith("//") else found[0], code)
    return code.replace("\n", " ")


def mask(text: str) -> str:
    """The text with comments and the inside of strings turned into spaces, so that offsets still hold."""

    def hide(match: re.Match[str]) -> str:
        found = match[0]
        if found[0] == "\\":
            return found.replace('"', "_").replace("/", "_")
        return f'"{blank(found[1:-1])}"' if found[0] == '"' else blank(found)

    return _COMMENT_OR_STRING.sub(hide, text)


def inserted(
    text: str, additions: list[tuple[int, tuple[int, int], str]], blanked: Iterable[tuple[int, int]] = ()
) -> str:
    """Each addition is an offset, its order among those at that offset, and new text. The spans turn into spaces."""
    text, pieces, position = with_blanks(text, blanked), [], 0
    for at, _, new in sorted(additions):
        pieces += [text[position:at], new]
        position = at
    return "".join([*pieces, text[position:]])


def with_blanks(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """They may overlap. Offsets and lines still hold."""
    pieces, position = [], 0
    for start, end in sorted(spans):
        pieces += [text[position:start], blank(text[max(start, position) : end])]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def calls(masked: str, name_pattern: str) -> Iterator[tuple[int, int]]:
    """The spans of system calls whose names match, arguments included."""
    for match in re.finditer(rf"\$(?<![\w$]\$)(?:{name_pattern})(?![\w$])(\s*\()?", masked):
        end, depth = match.end(), 1 if match[1] else 0
        while depth and end < len(masked):
            depth += {"(": 1, ")": -1}.get(masked[end], 0)
            end += 1
        if not depth:
            yield match.start(), end


def scan(text: str) -> FileFacts:
    masked = mask(text)
    units = tuple(_unit(match) for match in _UNIT.finditer(masked))
    aliases = re.findall(rf"`define[ \t]+\w+[ \t]+({_NAME})[ \t]*$", masked, re.MULTILINE)
    aliases += [
        name for body in _DEFINITION.findall(masked) if ";" in body for name in _uses(body.replace("\\\n", " "))
    ]
    macro_strings = re.finditer(r'`define[ \t]+\w+[ \t]+"( +)"', masked)
    scales = [_exponents(match) for match in _TIMESCALE.finditer(masked)]
    declared = [_exponents(match) for match in _TIME_DECLARATION.finditer(masked)] if "time" in masked else []
    return FileFacts(
        units=units,
        uses=frozenset(aliases).union(*(unit.uses for unit in units)) if units else _uses(masked).union(aliases),
        packages=frozenset(re.findall(rf"\b({_NAME})\s*::", masked) if "::" in masked else ()),
        includes=tuple(_includes(text, masked)),
        macro_strings=tuple(text[match.start(1) : match.end(1)] for match in macro_strings),
        macros_defined=frozenset(re.findall(r"`define\s+(\w+)", masked)),
        macros_used=frozenset(re.findall(r"`(\w+)", masked)) - _DIRECTIVES,
        macros_tested=frozenset(_TESTED_MACRO.findall(masked)),
        timescale=(scales[0][0], scales[0][1]) if scales else None,
        finest_precision=min((min(found) for found in scales + declared), default=None),
        only_directives=not units and not re.sub(r"`(?:\\\n|[^\n])*", "", masked).strip(),
    )


def parse_timescale(text: str) -> tuple[int, int] | None:
    """`1ns/10ps` is (-9, -11)."""
    match = _TIMESCALE.fullmatch(f"`timescale {text}")
    return (_exponents(match)[0], _exponents(match)[1]) if match else None


def format_exponent(exponent: int) -> str:
    """-8 is `10ns`."""
    unit = next(name for name, value in _EXPONENTS.items() if value <= exponent)
    return f"{10 ** (exponent - _EXPONENTS[unit])}{unit}"


def unclosed(text: str) -> tuple[int, str] | None:
    """The line of a module, package, interface or `ifdef that nothing closes, and the word that should."""
    masked = mask(text)
    opened: dict[str, list[int]] = {}
    for match in _BRACKETING.finditer(masked):
        closer = "`endif" if match[0][0] == "`" else f"end{match[1]}"
        if not match[0].startswith(("end", "`end")):
            opened.setdefault(closer, []).append(match.start())
        elif opened.get(closer):
            opened[closer].pop()
    left = [(starts[0], closer) for closer, starts in opened.items() if starts]
    return (masked.count("\n", 0, max(left)[0]) + 1, max(left)[1]) if left else None


def _includes(text: str, masked: str) -> Iterator[Include]:
    branches: list[tuple[str, bool]] = []  # A macro, and whether this branch needs it to be defined.
    for match in _CONDITIONAL.finditer(masked):
        directive, macro = match[1] or match[3], match[2]
        if match[4]:
            conditions = frozenset(name for name, needed in branches if needed)
            yield Include(text[match.start(4) : match.end(4)], *match.span(4), conditions)
        elif directive in ("ifdef", "ifndef"):
            branches.append((macro, directive == "ifdef"))
        elif branches:
            name, needed = branches.pop()
            if directive != "endif":
                branches.append((macro, True) if macro else (name, not needed))


def _unit(match: re.Match[str]) -> Unit:
    body = match[3]
    ports = _INTERFACE_PORT.findall(body.partition(";")[0])
    uses = _uses(body).union(name for name in ports if not _KEYWORD.fullmatch(name)) - {match[2]}
    has_ports = bool(ports or _PORT_DIRECTION.search(_SUBROUTINE_OR_REST.sub("", body)))
    return Unit(match[1], match[2], has_ports, uses, *match.span())


def _uses(masked: str) -> frozenset[str]:
    patterns = [_INSTANCE]
    if "`" in masked:
        masked = _TESTED_MACRO.sub("`ifdef ", masked)
        patterns += [_INSTANCE_WITH_DIRECTIVE, _MACRO_STATEMENT]
    found = {name for pattern in patterns for name in pattern.findall(masked)}
    return frozenset(name for name in found if not _KEYWORD.fullmatch(name))


def _exponents(match: re.Match[str]) -> list[int]:
    parts = match.groups()
    return [len(size) - 1 + _EXPONENTS[unit] for size, unit in zip(parts[::2], parts[1::2], strict=True) if size]
