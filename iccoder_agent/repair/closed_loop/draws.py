"""Makes Verilator draw a statement's random numbers as Icarus does: from left to right, and none in an idle arm.

Verilator 5.006 calls a statement's functions from right to left, and those of both arms of a `?:`, which it also makes
of an `if` whose arms assign one variable. It calls one again for each label of a `case`, each part of a concatenated
target and each check of an index, and drops one whose value it does not need. Every later number is then another, and
so is the test. So each draw is made ahead of its statement, into a variable.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from iccoder_agent.design.scan import FUNCTION, blank, inserted, mask, on_one_line, statement_end, substituted
from iccoder_agent.repair.closed_loop.call_graph import variable_type
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, CONTINUOUS, TARGET

_SYSTEM_DRAWS = {
    "$random": "integer", "$dist_uniform": "integer", "$urandom": "int unsigned", "$urandom_range": "int unsigned",
}  # fmt: skip
_NAME = re.compile(r"(?:\w+\.)*(\$?\w+)")
_CHANGED = re.compile(r"(?<![\w$.])(\w+)\s*(?:\[[^;=]*\]\s*)?(?:[-+*^|&]?=(?!=)|\+\+|--)")
_MENTION = re.compile(r"(\w++|[^\w\s])\s*(?=([A-Za-z_]\w*))")
_ENDS_A_TYPE = re.compile(r"[],]|(?!(?:begin|end|endcase|else|do|return)$)\w+")
_BEFORE_A_STATEMENT = re.compile(r"(?:[;):]|\b(?:begin(?:\s*:\s*\w+)?|end|else|do|forever)\b|#\s*[\w.`]+)\s*")
_STATEMENT = re.compile(
    r"(?!(?:if|for|foreach|while|repeat|wait|case[xz]?|assert|forever|else|do|begin|end)\b)"
    rf"(?P<target>\$?{TARGET}|\{{[^{{}};]*\}})\s*(?:<?=(?!=)(?:\s*#\s*[\w.`]+)?|(?=\()|(?<=\breturn)\b)(?P<value>[^;]*);"
)
_CHOICE = re.compile(rf"(?<![\w$`])(?:(?:unique|priority)\s+)?(?:if|case[xz]?)\s*(?P<subject>{BRACKETED})")
_PUNCTUATION = re.compile(r"'\s*[sS]?[bhoBHO][\w?]+|::|[][(){},?:]")


def drawing_functions(texts: Iterable[str]) -> dict[str, str]:
    """Those that draw a number or call one that does, each with the type of its value.

    One that changes its module's variable counts too, as a generator of the testbench's own does. So does one that
    may stop the run, as a recursive one then must not be called in an idle arm.
    """
    functions = [it for text in texts for it in FUNCTION.finditer(mask(text)) if "void" not in it[1] and it[2] != "new"]
    drawing = dict(_SYSTEM_DRAWS)

    def draws(function: re.Match[str]) -> bool:
        is_stateful = not {function[2], *_own_variables(function[3])}.issuperset(_CHANGED.findall(function[3]))
        return is_stateful or "$fatal" in function[3] or not drawing.keys().isdisjoint(_NAME.findall(function[3]))

    while new := [it for it in functions if it[2] not in drawing and draws(it)]:
        for found in new:
            drawing[found[2]] = variable_type(found[1])
    return drawing


def has_own_generator(texts: Iterable[str]) -> bool:
    return drawing_functions(texts).keys() > _SYSTEM_DRAWS.keys()


def _own_variables(function: str) -> set[str]:
    """Those whose first mention follows a type, a range or a comma."""
    befores = {found[2]: found[1] for found in reversed(list(_MENTION.finditer("(" + function)))}
    return {name for name, before in befores.items() if _ENDS_A_TYPE.fullmatch(before)}


def with_ordered_draws(text: str, drawing: Mapping[str, str]) -> str:
    masked = mask(text := _with_conditions_drawn_ahead(text, drawing))

    def is_at_risk(found: re.Match[str]) -> bool:
        code = f"{found['target'].partition('[')[2]} {found['value']}"
        return not drawing.keys().isdisjoint(_NAME.findall(code))

    def rewritten(found: re.Match[str]) -> str:
        hoisting = _Hoisting(text, masked, drawing)
        value = hoisting.without_draws(*found.span("value"))  # Icarus draws for it before an index of the target.
        index = found.start() + len(found["target"].partition("[")[0])
        statement = text[found.start() : index] + hoisting.without_draws(index, found.start("value")) + value
        return on_one_line("\n".join([" begin", *hoisting.declarations, *hoisting.steps, statement, "; end "]))

    procedural = CONTINUOUS.sub(lambda it: blank(it[0]), masked)
    return substituted(filter(is_at_risk, _statements(procedural)), rewritten, text)


def _with_conditions_drawn_ahead(text: str, drawing: Mapping[str, str]) -> str:
    masked, additions, subjects = mask(text), [], []
    for found in _CHOICE.finditer(masked):
        if drawing.keys() & set(_NAME.findall(found["subject"])):
            hoisting = _Hoisting(text, masked, drawing, f"iccoder_at{found.start()}_")
            start, end = found.span("subject")
            subject = on_one_line(hoisting.without_draws(start, end))
            ahead = on_one_line("\n".join([" begin", *hoisting.declarations, *hoisting.steps, ""]))
            additions += [(found.start(), (1, 0), ahead), (start, (1, 0), subject)]
            additions.append((statement_end(masked, found.start()), (0, 0), " end "))
            subjects.append((start, end))
    return inserted(text, additions, subjects)


def _statements(masked: str) -> Iterator[re.Match[str]]:
    """Assignments and calls of tasks, but not those in the header of a `for`."""
    position = depth = 0
    while before := _BEFORE_A_STATEMENT.search(masked, position):
        passed, position = masked[position : before.end()], before.end()
        depth += passed.count("(") - passed.count(")")
        if not depth and (found := _STATEMENT.match(masked, position)):
            yield found
            position = found.end() - 1


@dataclass
class _Hoisting:
    text: str
    masked: str
    drawing: Mapping[str, str]
    prefix: str = "iccoder_draw"
    declarations: list[str] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)

    def without_draws(self, start: int, end: int) -> str:
        """The expression, or a list of them, with a variable for each draw."""
        marks = list(self._outermost(start, end))
        if comma := next((at for at, mark in marks if mark == ","), None):
            return f"{self.without_draws(start, comma)},{self.without_draws(comma + 1, end)}"
        if (choice := _choice(marks)) is None:
            brackets = [at for at, mark in marks if mark in "([{)]}"]
            return self._operands(start, end, dict(zip(brackets[::2], brackets[1::2], strict=False)))
        self.steps.append(f"if ({(condition := self.without_draws(start, choice[0]))}) begin")
        first = self.without_draws(choice[0] + 1, choice[1])
        self.steps.append("end else begin")
        second = self.without_draws(choice[1] + 1, end)
        self.steps.append("end")
        return f"{condition}?{first}:{second}"

    def _operands(self, start: int, end: int, closings: Mapping[int, int]) -> str:
        pieces, position = [], start
        for found in re.compile(rf"{_NAME.pattern}\s*|[([{{]").finditer(self.masked, start, end):
            if found.start() < position or (found[1] and found[1] not in self.drawing):
                continue
            pieces.append(self.text[position : found.start()])
            opening = found.end() if found[1] else found.start()
            piece, position = self.text[found.start() : opening], closings.get(opening, opening - 1) + 1
            if opening in closings:
                piece += f"{self.text[opening]}{self.without_draws(opening + 1, position - 1)}{self.text[position - 1]}"
            pieces.append(self._drawn(piece, self.drawing[found[1]]) if found[1] else piece)
        return "".join([*pieces, self.text[position:end]])

    def _drawn(self, call: str, kind: str) -> str:
        name = f"{self.prefix}{len(self.declarations)}"
        if re.match(r"\w+\.", call):  # Its range may name the parameters of its own module.
            kind = re.sub(r"\[.*[A-Za-z].*\]", lambda _: f"[$bits({call})-1:0]", kind)
        self.declarations.append(f"{kind} {name};")
        self.steps.append(f"{name} = {call};")
        return f" {name} "

    def _outermost(self, start: int, end: int) -> Iterator[tuple[int, str]]:
        """The punctuation that no bracket encloses."""
        depth = 0
        for found in _PUNCTUATION.finditer(self.masked, start, end):
            depth -= found[0] in ")]}"
            if not depth:
                yield found.start(), found[0]
            depth += found[0] in "([{"


def _choice(marks: list[tuple[int, str]]) -> tuple[int, int] | None:
    """Where the outermost `?:` has its `?` and its `:`."""
    questions: list[int] = []
    for at, mark in marks:
        if mark == "?":
            questions.append(at)
        elif mark == ":" and len(questions) == 1:
            return questions[0], at
        elif mark == ":" and questions:
            questions.pop()
    return None
