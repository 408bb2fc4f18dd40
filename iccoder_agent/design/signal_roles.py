"""What a signal is for: a clock, a reset or a handshake.

Structure decides where the model shows it:

- A clock is an edge that its process waits for and does not read.
- An asynchronous reset is an edge that its process also tests.
- A synchronous reset is one bit, tested at the top of a clocked process, whose branch gives constants to most of the
  process's registers.

A name is the last resort, and all there is for a handshake or for a dump with no sources. Names are matched as whole
words, so `packet_errors` holds no `ack` and `burst` no `rst`.
"""

import re
from typing import NamedTuple

from iccoder_agent.design.codegen import constant_value
from iccoder_agent.design.expressions import Ref, Signal, is_op
from iccoder_agent.design.model import Model, Process, Site

# A bus or a domain often joins its letters to the word: `aclk`, `presetn`, `tvalid`, `arready`.
_CLOCK = re.compile(r"[a-z]{0,4}clk(?:[a-z]|in)?|(?:sys|[a-z])?clock|[st]?ck")
_RESET = re.compile(r"(?P<before>sys|[a-z])?(?:rst|reset)(?P<after>[nb]i?)?")
_SHORT_RESET = re.compile(r"res(?P<after>_?n)?")  # Only as a whole name: `res_valid` is about a result.
_CLEAR = re.compile(r"[ans]?(?:clr|clear)n?")
_HANDSHAKE = re.compile(
    r"(?:a[rw]|[rt]x|rd|wr|out|data|[a-z])?(?:valid|vld|ready|rdy|done)(?:out|in)?|ack|strobe|stb|grant|gnt"
)
_ACTIVE_LOW = {"n", "ni", "b", "l"}
_ABOUT_A_CLOCK = {"en", "ena", "enable", "sel", "cnt", "count", "counter", "period"}
_ABOUT_ERRORS = re.compile(r"err(?:or)?s?|fail(?:s|ed|ures?)?|mismatch(?:es)?")


class ResetBranch(NamedTuple):
    """The branch that a process takes while it is reset or cleared."""

    test: Site
    taken: bool  # How the test comes out.

    def holds(self, site: Site) -> bool:
        return site.guards == ((self.test, self.taken),)

    @property
    def level(self) -> int | None:
        """Of the one bit that is tested, while it resets. None if the test is more than that."""
        level = _level_that_passes(self.test)
        return level if level is None or self.taken else 1 - level


def clock_edges(process: Process) -> list[Signal]:
    return [signal for signal, _ in process.edges if signal not in process.reads]


def clocks(model: Model) -> set[Signal]:
    """Under every name that they have across ports."""
    return {alias for process in model.processes for edge in clock_edges(process) for alias in model.aliases[edge]}


def reset_branches(process: Process) -> list[ResetBranch]:
    edges, found = {signal for signal, _ in process.edges}, []
    for test in (site for site in process.sites if site.kind == "test" and not site.guards):
        then, otherwise = ResetBranch(test, True), ResetBranch(test, False)
        if edges.intersection(test.reads) or any(is_reset_name(signal.leaf) for signal in test.reads):
            is_inverted = _constants_given(otherwise) and not _constants_given(then)  # `if (rst_n) … else q <= 0;`
            found.append(otherwise if is_inverted else then)
        elif _is_synchronous_reset(then) or any(_has_word(signal.leaf, _CLEAR) for signal in test.reads):
            found.append(then)
    return found


def resets(model: Model) -> dict[Signal, int]:
    """Each reset, under every name that it has, with the level at which it resets."""
    branches = [it for process in model.processes if not process.in_bench for it in reset_branches(process)]
    tests = {branch.test for branch in branches}
    found: dict[Signal, int] = {}
    for branch in branches:
        if (level := branch.level) is not None:
            wire = model.aliases[signal := branch.test.reads[0]]
            readers = (site for alias in wire for site in model.readers.get(alias, ()) if not site.process.in_bench)
            # A `start` may clear one block's registers, but it has other uses too.
            only_resets = all(site in tests or site.kind == "port" for site in readers)
            if only_resets or is_reset_name(signal.leaf) or signal in dict(branch.test.process.edges):
                found = dict.fromkeys(wire, level) | found
    for signal in model.signals:  # One that reaches its registers through a synchroniser or a gate.
        if signal.width == 1 and signal not in found and (level := _level_by_name(signal.leaf)) is not None:
            found[signal] = level
    return found


def is_clock_name(name: str) -> bool:
    return _has_word(name, _CLOCK) and _ABOUT_A_CLOCK.isdisjoint(_words(name))


def is_reset_name(name: str) -> bool:
    return _level_by_name(name) is not None


def is_handshake_name(name: str) -> bool:
    return _has_word(name, _HANDSHAKE) and not _has_word(name, _ABOUT_ERRORS)


def _is_synchronous_reset(branch: ResetBranch) -> bool:
    process, given = branch.test.process, _constants_given(branch)
    if process.kind != "clocked" or branch.level is None or 0 not in given.values():
        return False
    registers = [signal for signal in process.writes if not signal.temporary]
    is_a_choice = bool(_constants_given(branch._replace(taken=False)))  # `if (a) q <= 0; else q <= 1;`
    return 2 * len(given) > len(registers) and not is_a_choice


def _constants_given(branch: ResetBranch) -> dict[Signal, int | None]:
    """What the branch assigns. Empty if it reads any signal but a loop's counter."""
    inside = [site for site in branch.test.process.sites if site.guards[:1] == ((branch.test, branch.taken),)]
    if any(not signal.temporary for site in inside for signal in site.reads):
        return {}
    return {
        signal: constant_value(site.value)
        for site in inside
        for signal in site.writes
        if site.value and not signal.temporary
    }


def _level_that_passes(test: Site) -> int | None:
    node, level = test.value, 1
    if node and is_op(node, "==", "===", "!=", "!==") and (other := constant_value(node.operands[1])) in (0, 1):
        node, level = node.operands[0], int(bool(other) == is_op(node, "==", "==="))
    while node and is_op(node, "!", "~"):
        node, level = node.operands[0], 1 - level
    return level if isinstance(node, Ref) and node.width == 1 else None


def _level_by_name(name: str) -> int | None:
    if short := _SHORT_RESET.fullmatch(name.lower()):
        return 0 if short["after"] else 1
    words = _words(name)
    marks = [found for word in words if (found := _RESET.fullmatch(word))]
    if not marks:
        return None
    return 0 if _ACTIVE_LOW & words or any(it["before"] == "n" or it["after"] for it in marks) else 1


def _has_word(name: str, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.fullmatch, _words(name)))


def _words(name: str) -> set[str]:
    """Split at underscores and digits, and also by case. `PRESETn` is a word only in the first way."""
    parts = re.findall(r"[A-Za-z]+", name) + re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    return {part.lower() for part in parts}
