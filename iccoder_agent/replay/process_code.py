"""Compiles a process to a Python function `(S, Q, F) -> mask of the processes to wake`.

`S` holds the values and `Q` the pending `<=` writes. The plain form has its sites written in. The hooked form calls
`F[site number]` for each, which is how a site is watched, or replaced by an edited one.
"""

import functools
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from iccoder_agent.design.codegen import RUNTIME, assigned_source, truth_source, writes_source
from iccoder_agent.design.expressions import Expr, Ref
from iccoder_agent.design.model import Block, Body, Branch, Exit, Loop, Process, Site

Run = Callable[[list[Any], list[Any], Any], int]


class Unsettled(Exception):
    """A loop, in a process or among them, that does not end."""


class EndlessLoop(Unsettled):
    """One in a process."""


class _Leave(Exception):
    pass


def site_source(site: Site, target: Expr | None, value: Expr | None) -> str:
    """A test gives its truth, and anything else its writes."""
    if value is None:
        return "()"
    return truth_source(value) if site.kind == "test" else writes_source(target, value) if target else "()"


def compile_process(process: Process, wakes: list[int], turns: list[int], *, hooked: bool) -> Run:
    """`wakes` and `turns[0]`, the most that a loop may take, are read when the process runs."""
    changed = {} if hooked else dict.fromkeys(it.slot for site in process.sites if site.blocking for it in site.writes)
    lines = ["def run(S,Q,F):", " woken=0", *(f" old{slot}=S[{slot}]" for slot in changed)]
    lines += _body(process.body, " ", hooked)
    lines += (f" if S[{slot}]!=old{slot}: woken|=W[{slot}]" for slot in changed)
    namespace = {**RUNTIME, "W": wakes, "T": turns, "Leave": _Leave, "EndlessLoop": EndlessLoop}
    exec(_compiled("\n".join([*lines, " return woken"])), namespace)
    run: Run = namespace["run"]
    return run


@functools.lru_cache(maxsize=2048)
def _compiled(source: str) -> CodeType:
    return compile(source, "<process>", "exec")


def _body(body: Body, indent: str, hooked: bool) -> Iterator[str]:
    deeper = indent + " "
    yield f"{indent}pass"
    for item in body:
        match item:
            case Site():
                yield from (indent + line for line in _assignment(item, hooked))
            case Branch(arms, otherwise):
                for position, (test, arm) in enumerate(arms):
                    condition = f"F[{test.number}](S)" if hooked else site_source(test, None, test.value)
                    yield f"{indent}{'elif' if position else 'if'} {condition}:"
                    yield from _body(arm, deeper, hooked)
                yield f"{indent}{'else' if arms else 'if 1'}:"
                yield from _body(otherwise, deeper, hooked)
            case Loop(turn):
                yield f"{indent}for _ in range(T[0]):"
                yield from _body(turn, deeper, hooked)
                yield f"{indent}else: raise EndlessLoop"
            case Block(label, inner) if _leaves(inner, label):
                yield f"{indent}try:"
                yield from _body(inner, deeper, hooked)
                yield f"{indent}except Leave as left:\n{deeper}if left.args[0]!={label}: raise"
            case Block(_, inner):
                yield from _body(inner, indent, hooked)
            case Exit(label):
                yield f"{indent}raise Leave({label})"


def _assignment(site: Site, hooked: bool) -> list[str]:
    target, value = site.target, site.value
    if not hooked and not (target and value):
        return []
    writes = f"F[{site.number}](S)" if hooked else site_source(site, target, value)
    if not site.blocking or (site.kind == "gap" and site.process.kind == "clocked"):
        return [f"Q+={writes}"]
    if hooked:
        return [f"for n,keep,bits in {writes}:", " bits=S[n]&keep|bits", " if bits!=S[n]: S[n]=bits; woken|=W[n]"]
    if isinstance(target, Ref) and value and not target.signal.two_state:
        return [f"S[{target.signal.slot}]={assigned_source(value, target.width)}"]
    return [f"for n,keep,bits in {writes}: S[n]=S[n]&keep|bits"]


def _leaves(body: Body, label: int) -> bool:
    for item in body:
        inner = [arm for _, arm in item.arms] + [item.otherwise] if isinstance(item, Branch) else []
        inner += [item.body] if isinstance(item, Loop | Block) else []
        if item == Exit(label) or any(_leaves(part, label) for part in inner):
            return True
    return False
