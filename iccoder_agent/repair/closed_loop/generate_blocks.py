"""Rewrites calls into an instance of a generate block, which Verilator 5.006 only finds by their whole path."""

import re

from iccoder_agent.design.scan import inserted, mask, procedures, statement_end, with_blanks
from iccoder_agent.repair.closed_loop.syntax import BRACKETED

_BLOCK = re.compile(
    rf"(?:\bfor\s*(?=\(\s*(?:genvar\s+)?(?P<index>\w+)){BRACKETED}\s*)?\b(?P<begin>begin)\b(?:\s*:\s*(?P<label>\w+))?"
)
_INSTANCE = re.compile(rf"\w\s*(?:#\s*{BRACKETED}\s*|\s)(\w+)\s*\(")
_DOTTED_CALL = re.compile(rf"(?<![\w$`.])(\w+)(?:\.\w+)+\s*({BRACKETED}|;)")


def with_whole_paths(text: str) -> str:
    masked = mask(text)
    items = with_blanks(
        masked, ((it.start, it.stop) for it in procedures(masked, "initial", "always", "task", "function"))
    )
    blocks = {found: range(found.end(), statement_end(items, found.start("begin"))) for found in _BLOCK.finditer(items)}
    additions = set()
    for instance in _INSTANCE.finditer(items):
        around = [block for block, span in blocks.items() if instance.start(1) in span]
        calls = _DOTTED_CALL.finditer(masked, around[-1].end(), blocks[around[-1]].stop) if around else ()
        for call in (it for it in calls if it[1] == instance[1]):
            additions.add((call.start(), (1, 0), "".join(map(_step, around))))
            additions.update((it.end(), (0, 0), f" : {_label(it)} ") for it in around if not it["label"])
            for loop in (it for it in around if it["index"]):  # In such a call's arguments, a genvar is lost.
                index = loop["index"]
                additions.add((loop.end(), (1, 0), f" localparam integer iccoder_{index} = {index}; "))
                uses = re.compile(rf"(?<![\w$`.']){index}\b").finditer(masked, *call.span(2))
                additions.update((it.start(), (0, 0), "iccoder_") for it in uses)
    return inserted(text, list(additions))


def _label(block: re.Match[str]) -> str:
    return block["label"] or f"iccoder_block{block.start()}"


def _step(block: re.Match[str]) -> str:
    return f"{_label(block)}[{block['index']}]." if block["index"] else f"{_label(block)}."
