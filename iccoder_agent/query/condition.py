"""A Verilog expression over a dump's signals, compiled to a function of their values.

Each name becomes a variable of a small module, and slang reads that, so sizes, signs and X are Verilog's own.
`$past`, and the edges that are made of it, read the same names at earlier samples.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import NamedTuple

from iccoder_agent.design.codegen import function, truth_source, value_source
from iccoder_agent.design.expressions import Opaque
from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.logic import Bits, digits, partly
from iccoder_agent.design.scan import scan
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.query.naming import Naming
from iccoder_agent.wave.dump import Dump
from iccoder_agent.wave.names import NAME, UnknownSignal, find_signals, name_prefixes

_TOKEN = re.compile(
    r"""(?P<literal>(?:\d[\d_]*\s*)?'[sS]?[bodhBODH]\s*[\w?]+|'[01xzXZ]|0[xX]\w+|\d[\w.]*|"[^"\\]*")"""
    rf"|(?P<call>\$\w+)|(?P<edge>posedge|negedge)\b|(?P<word>inside|signed|unsigned)\b|(?P<name>`?{NAME})"
    r"|(?P<other>[-+*%&|^~!<>=?:,()\[\]{}']|/(?![/*])|\s+)"
)
# {0} is the argument now, and {1} at the sample before.
_EDGES = {
    "$rose": "(1'({0})===1'b1&&1'({1})!==1'b1)",
    "$fell": "(1'({0})===1'b0&&1'({1})!==1'b0)",
    "$stable": "(({0})===({1}))",
    "$changed": "(({0})!==({1}))",
}
_FUNCTIONS = ("$isunknown", "$countones", "$onehot", "$onehot0", "$signed", "$unsigned", "$clog2", "$bits")
_LONGEST, _OLDEST = 20_000, 1000


class Input(NamedTuple):
    name: str  # In the dump.
    age: int  # In samples.


@dataclass(frozen=True)
class Compiled:
    inputs: list[Input]
    width: int
    holds: Callable[[Sequence[Bits]], Bits]
    value: Callable[[Sequence[Bits]], Bits]
    typed: dict[str, str]  # Each name as it was typed → the dump's.


def compile_expression(text: str, dump: Dump, naming: Naming) -> Compiled:
    if not find_spec("pyslang"):
        raise EnvironmentFault("Expressions need pyslang, which this platform lacks; use waveform_summary.")
    from iccoder_agent.design.slang_frontend import lower
    from iccoder_agent.design.slang_parse import parse

    rewriting = _Rewriting(text, dump, naming)
    body = rewriting.rewritten(rewriting.tokens, 0)
    declarations = "".join(f"logic {dump.declared_type(it.name)} v{at};" for at, it in enumerate(rewriting.inputs))
    module = f"module m; {declarations} wire y; assign y = ({body}); endmodule"
    parsed = parse(Sources(("m.sv",), {"m.sv": SourceFile("m.sv", module, scan(module))}, {}, (), {}, ("m",), None))
    for _, message in parsed.errors():
        named = re.sub(r"\bv(\d+)\b", lambda it: rewriting.inputs[int(it[1])].name, message)
        raise IccoderError(f"{text!r} is not a Verilog expression: {named}. Write it like valid && !ready.")
    value = lower(parsed, with_checks=True).sites[-1].value
    if not value or any(isinstance(node, Opaque) for node in value.walk()):
        raise IccoderError(f"{text!r} cannot be evaluated; use bits and Verilog's operators, with no real number.")
    sources = truth_source(value), value_source(value)
    return Compiled(rewriting.inputs, value.width, function(sources[0]), function(sources[1]), rewriting.typed)


class _Rewriting:
    def __init__(self, text: str, dump: Dump, naming: Naming) -> None:
        self._text, self._dump, self._naming = text, dump, naming
        self.inputs: list[Input] = []
        self.typed: dict[str, str] = {}
        self.tokens = self._split(text)
        self._unknown: dict[str, UnknownSignal] = {}
        self._resolved = {word: self._resolve(word) for kind, word in self.tokens if kind == "name"}

    def rewritten(self, tokens: list[tuple[str, str]], age: int) -> str:
        parts, position = [], 0
        while position < len(tokens):
            kind, word = tokens[position]
            position += 1
            if kind == "edge" or word in (*_EDGES, "$past"):
                argument, position = self._argument(tokens, position, word)
                parts.append(self._earlier(word, argument, age))
            elif kind == "call" and word not in _FUNCTIONS:
                known = ", ".join([*_EDGES, "$past", *_FUNCTIONS])
                raise IccoderError(
                    f"{word} cannot be used here; the functions are {known}. For times, use from and to."
                )
            elif kind == "name":
                parts.append(self._variable(word, age))
            else:
                parts.append(re.sub("^0[xX]", "'h", word))
            if sum(map(len, parts)) > _LONGEST:
                raise IccoderError("The expression is too long, or nests too many edges; simplify it.")
        return "".join(parts)

    def _split(self, text: str) -> list[tuple[str, str]]:
        tokens, position = [], 0
        while position < len(text):
            if not (token := _TOKEN.match(text, position)):
                raise IccoderError(f"{text!r} is not a Verilog expression: {text[position]!r} cannot stand in one.")
            tokens.append((token.lastgroup or "", token[0]))
            position = token.end()
        return tokens

    def _resolve(self, word: str) -> tuple[str, str] | None:
        """The signal, and the selects that follow it. `m[3]` is a word of a memory if the dump has one."""
        for prefix in name_prefixes(word):
            try:
                name = find_signals(self._dump.variables, prefix)[0]
            except UnknownSignal as error:
                self._unknown[word] = error
                continue
            if self._dump.variables[name].kind != "bits":
                raise IccoderError(f"{name} is a {self._dump.variables[name].kind}; name it in signals instead.")
            self.typed[prefix] = name
            return name, word[len(prefix) :]
        return None

    def _variable(self, word: str, age: int) -> str:
        if not (found := self._resolved[word]):
            if not (constant := self._naming.constant(word, self.typed.values())):
                raise self._unknown[word]
            bits = digits(partly(constant.bits, constant.unknown), constant.width)
            return f" {constant.width}'{'s' if constant.signed else ''}b{bits} "
        if (wanted := Input(found[0], age)) not in self.inputs:
            self.inputs.append(wanted)
        return f" v{self.inputs.index(wanted)}{found[1]}"

    def _argument(self, tokens: list[tuple[str, str]], start: int, word: str) -> tuple[list[tuple[str, str]], int]:
        """What stands in brackets, or a name after `posedge`. Also gives the position after it."""
        depth = 0
        for position in range(start, len(tokens)):
            kind, text = tokens[position]
            depth += (text == "(") - (text == ")")
            if not depth and text == ")":
                inside = tokens[start:position]
                return inside[inside.index(("other", "(")) + 1 :], position + 1
            if not depth and kind == "name" and word.endswith("edge"):
                return [tokens[position]], position + 1
            if depth <= 0 and text.strip():
                break
        raise IccoderError(f"{self._text!r} is not a Verilog expression: {word} needs a signal, as in $rose(valid).")

    def _earlier(self, word: str, argument: list[tuple[str, str]], age: int) -> str:
        if word != "$past":
            form = _EDGES[{"posedge": "$rose", "negedge": "$fell"}.get(word, word)]
            return form.format(self.rewritten(argument, age), self.rewritten(argument, age + 1))
        words = [token for token in argument if token[1].strip()]
        if len(words) > 2 and words[-2][1] == "," and words[-1][1].isdecimal():
            if not 0 < int(words[-1][1][:9]) <= _OLDEST:
                raise IccoderError(f"$past reaches back 1 to {_OLDEST} samples.")
            last_comma = len(argument) - 1 - argument[::-1].index(words[-2])
            return f"({self.rewritten(argument[:last_comma], age + int(words[-1][1]))})"
        return f"({self.rewritten(argument, age + 1)})"
