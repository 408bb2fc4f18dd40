"""Rewrites recursion, which Verilator 5.006 refuses, as a chain of copies that each call the next. No line moves.

The last copy stops the run, so a recursion that goes deeper is never taken for a pass.
"""

import re
from collections.abc import Callable, Iterator

from iccoder_agent.design.scan import inserted, mask, on_one_line
from iccoder_agent.repair.closed_loop.call_graph import MODULE, PORT, SUBROUTINE, WORD

_WORDS_IN_COPIES, _LEAST_DEPTH, _MOST_DEPTH = 3000, 8, 64
_MOST_INLINED = 60_000  # Words.
_NAME = re.compile(r"(?<![\w$`.])(?P<own>disable\s+)?(?P<name>\w+)(?P<call>(?=\s*\())?")
_COPY = "_iccoder_depth"


def with_unrolled_recursion(text: str, is_inlined: Callable[[str], bool]) -> str:
    """The copies of those that Verilator will inline multiply, so they get fewer."""
    masked, additions, bodies = mask(text), [], []
    for unit in MODULE.finditer(masked):
        subroutines = {it[2]: it for it in SUBROUTINE.finditer(masked, *unit.span())}
        for cycle in _cycles(subroutines):
            depth = _depth(subroutines, cycle, is_inlined=any(map(is_inlined, cycle)))
            for found in map(subroutines.__getitem__, cycle):
                first, *copies = (_copy(text, found, cycle, level) for level in range(depth))
                last = f"{masked[found.start() : found.end(2)]}{_suffix(depth)}{text[found.end(2) : found.start(3)]}"
                last += f"\n{' '.join(PORT.findall(found[3]))} $fatal; end{found[1]}"
                additions.append((found.start(), (0, 0), on_one_line("\n".join([*copies, last, first]))))
                bodies.append(found.span())
    return inserted(text, additions, bodies)


def original_of(name: str) -> str:
    return name.partition(_COPY)[0]


def _calls(found: re.Match[str]) -> Iterator[re.Match[str]]:
    """Without brackets, a function's own name is its value."""
    names = _NAME.finditer(found.string, *found.span(3))
    return (it for it in names if not it["own"] and (found[1] == "task" or it["call"] is not None))


def _cycles(subroutines: dict[str, re.Match[str]]) -> set[frozenset[str]]:
    reach = {name: {it["name"] for it in _calls(found)} & subroutines.keys() for name, found in subroutines.items()}
    for via in reach:
        for reached in (it for it in reach.values() if via in it):
            reached |= reach[via]
    return {frozenset(it for it in own if name in reach[it]) for name, own in reach.items() if name in own}


def _depth(subroutines: dict[str, re.Match[str]], cycle: frozenset[str], *, is_inlined: bool) -> int:
    def size(name: str, callers: frozenset[str]) -> int:
        callees = (it["name"] for it in _calls(subroutines[name]) if it["name"] in subroutines.keys() - callers)
        return len(WORD.findall(subroutines[name][0])) + sum(size(it, callers | {it}) for it in callees)

    words = sum(len(WORD.findall(subroutines[name][0])) for name in cycle)
    depth = min(_MOST_DEPTH, max(_LEAST_DEPTH, _WORDS_IN_COPIES // words))
    if not is_inlined:
        return depth
    whole = sum(size(name, cycle) for name in cycle)
    branching = max(sum(call["name"] in cycle for call in _calls(subroutines[name])) for name in cycle)
    return max(it for it in range(1, depth + 1) if it == 1 or whole * it * branching ** (it - 1) <= _MOST_INLINED)


def _copy(text: str, found: re.Match[str], cycle: frozenset[str], level: int) -> str:
    calls = {it.end() for it in _calls(found) if it["name"] in cycle}
    own = {it.end() for it in _NAME.finditer(found.string, *found.span()) if it["name"] == found[2]} - calls
    suffixes = [(at - found.start(), (0, 0), _suffix(level + (at in calls))) for at in own | calls]
    return inserted(text[found.start() : found.end()], suffixes)


def _suffix(level: int) -> str:
    return f"{_COPY}{level}" if level else ""
