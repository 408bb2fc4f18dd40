"""Rewrites a `disable` that ends another process, as a testbench's time-outs do. Verilator 5.006 has no such thing.

What is disabled gets a flag. Each of its waits also wakes on that flag, and then leaves by a jump, which Verilator
does have. The last process to leave clears the flag.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from iccoder_agent.design.scan import inserted, mask, statement_end
from iccoder_agent.repair.closed_loop.call_graph import MODULE, CallGraph
from iccoder_agent.repair.closed_loop.syntax import BRACKETED, FORK, branches_of

_TASK = re.compile(r"\btask\s+(?:automatic\s+)?(\w+).*?\bendtask\b", re.DOTALL)
_PROCESS = re.compile(r"\b(?:initial|always\w*|task)\b")
_NAMED = re.compile(r"\b(?:begin|fork)\s*:\s*(\w+)")
_DISABLE = re.compile(r"\bdisable\s+(?:(?P<outer>\w+)\.)?(?P<name>\w+)\s*;")
# The first alternative passes over the delay of an assignment.
_WAITING = re.compile(rf"=\s*[#@]|(?P<kind>[#@]|\bwait\b(?=\s*\())\s*(?P<what>{BRACKETED}|[\w.`]+)")
_CALL = re.compile(r"(?<![\w.$])(\w+)\s*[(;]")


@dataclass
class _Target:
    """A fork or a block that is disabled."""

    span: range
    processes: list[range]
    tasks: list[range] = field(default_factory=list)  # Those that it calls, and that wait.

    @property
    def flag(self) -> str:
        return f"iccoder_ended{self.span.start}"

    @property
    def count(self) -> str:
        return f"iccoder_alive{self.span.start}"

    def holds(self, position: int) -> bool:
        return any(position in span for span in (self.span, *self.tasks))


def with_jumps_for_disable(text: str) -> str:
    if "disable" not in text:
        return text
    for module in reversed(list(MODULE.finditer(mask(text)))):
        text = text[: module.start()] + _Module(text[module.start() : module.end()]).rewritten() + text[module.end() :]
    return text


class _Module:
    def __init__(self, text: str) -> None:
        self._text, self._masked = text, mask(text)
        self._forks = {self._statement(it.start()): branches_of(self._masked, it) for it in FORK.finditer(self._masked)}
        self._tasks = {it[1]: range(it.end(1), it.end()) for it in _TASK.finditer(self._masked)}
        self._targets: dict[range, _Target] = {}
        self._branches: set[range] = set()  # Those that may have to be left.
        self._additions: list[tuple[int, tuple[int, int], str]] = []

    def rewritten(self) -> str:
        text, disables = self._text, {it: found for it in _DISABLE.finditer(self._masked) if (found := self._ended(it))}
        if not disables:
            return text
        targets, graph = self._targets.values(), CallGraph(self._masked)
        timed = graph.reaching(_WAITING) & self._tasks.keys()
        for target in targets:
            target.tasks = [self._tasks[name] for name in timed & graph.reached_from(self._calls(target.span))]
        self._branches = {it for span, branches in self._forks.items() if self._flags(span.start) for it in branches}
        for span in dict.fromkeys([*self._forks, *self._targets]):
            self._rewrite_construct(span)
        for call in _CALL.finditer(self._masked):
            if call[1] in timed and (check := self._check(call.start())):
                self._wrap(self._statement(call.start()), "begin", f"{check} end")
        for waiting in _WAITING.finditer(self._masked):
            if waiting["kind"] and self._flags(waiting.start()):
                self._rewrite_wait(waiting)
        for disable, ended in disables.items():
            raising = " ".join(f"{it.flag} = {it.count} != 0;" for it in ended)
            self._wrap(range(*disable.span()), f"begin {raising}", f"{self._check(disable.start())} end")
        text = inserted(text, self._additions, (it.span() for it in disables))
        return text + "".join(f" bit {it.flag}; int {it.count}; " for it in targets)

    def _ended(self, disable: re.Match[str]) -> list[_Target]:
        """None for a plain jump out of a block or a task."""
        here = disable.start()
        process = max((it.start() for it in _PROCESS.finditer(self._masked, 0, here)), default=0)
        if disable["name"] == "fork":
            spans = [span for span in self._forks if process < span.start and span.stop <= here]
        else:
            named = self._blocks(disable["name"])
            if outer := disable["outer"]:
                scopes = [self._tasks.get(outer, range(0)), *self._blocks(outer)]
                named = [span for span in named if any(span.start in scope for scope in scopes)]
            spans = sorted(named, key=lambda span: (here not in span, span.start < process, abs(span.start - here)))[:1]
            crossed = [fork for fork in self._forks if here in fork and any(fork.start in span for span in spans)]
            spans = [span for span in spans if crossed or here not in span]
        return [self._targets.setdefault(span, _Target(span, self._forks.get(span, [span]))) for span in spans]

    def _blocks(self, name: str) -> list[range]:
        return [self._statement(it.start()) for it in _NAMED.finditer(self._masked) if it[1] == name]

    def _rewrite_construct(self, span: range) -> None:
        """A fork, or a block that is disabled. Whoever comes out of it may have been disabled too."""
        target, check = self._targets.get(span), self._check(span.start, around=span)
        if target:
            entering = f"wait (!{target.flag}); {target.count} += {len(target.processes)};"
            self._wrap(span, f"begin {entering}", f"{check} end")
        elif check:
            self._wrap(span, "begin", f"{check} end")
        for process in target.processes if target else self._forks[span]:
            if target:
                self._wrap(process, "begin", f"{target.count} -= 1; if ({target.count} == 0) {target.flag} = 0; end")
            if target or process in self._branches:
                label = _label(process, is_block=span not in self._forks)
                self._wrap(process, f"begin : {label} if ({self._flags(span.start)}) disable {label};", "end")

    def _rewrite_wait(self, waiting: re.Match[str]) -> None:
        start, what, flags = waiting.start(), range(*waiting.span("what")), self._flags(waiting.start())
        leaving = f"{self._check(start)} else"
        if waiting["kind"] == "#":
            self._wrap(self._statement(start), "begin fork", "end")
            self._wrap(what, "", f"; wait ({flags}); join_any {leaving}")
        elif waiting["kind"] == "wait":
            self._wrap(what, "(", f"|| {flags}) {leaving}")
        elif self._masked[what.start] == "(":
            self._additions.append((what.stop - 1, (0, 0), f" or posedge ({flags})"))
            self._wrap(what, "", leaving)
        else:
            self._wrap(what, "(", f"or posedge ({flags})) {leaving}")

    def _flags(self, position: int, around: range | None = None) -> str:
        return " || ".join(it.flag for it in self._targets.values() if it.holds(position) and it.span != around)

    def _check(self, position: int, around: range | None = None) -> str:
        """A statement that leaves the process or the task if it has been disabled. Empty where it cannot be."""
        if not (flags := self._flags(position, around)):
            return ""
        blocks = [(it, True) for it in self._targets if it not in self._forks and it != around]
        scopes = [it for it in (*blocks, *((it, False) for it in self._branches)) if position in it[0]]
        if not scopes:
            return f"if ({flags}) return;"
        innermost, is_block = min(scopes, key=lambda it: len(it[0]))
        return f"if ({flags}) disable {_label(innermost, is_block=is_block)};"

    def _wrap(self, span: range, before: str, after: str) -> None:
        """Of two around one span, the first is the outer."""
        order = len(self._additions)
        self._additions += [
            (span.start, (1 + len(self._text) - span.stop, order), f" {before} "),
            (span.stop, (-1 - span.start, -order), f" {after} "),
        ]

    def _statement(self, start: int) -> range:
        return range(start, statement_end(self._masked, start))

    def _calls(self, span: range) -> Iterator[str]:
        return (it[1] for it in _CALL.finditer(self._masked, span.start, span.stop))


def _label(span: range, *, is_block: bool) -> str:
    """A block may be the whole of a fork's branch, and each then has its own."""
    return f"iccoder_{'block' if is_block else 'branch'}{span.start}"
