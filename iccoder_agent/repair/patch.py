"""Turns a model's edits into a candidate. Unlike a mutant they can be any text, so they are kept from the verdict."""

import difflib
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from iccoder_agent.design.scan import mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.mutate.mutant import Mutant, Splice, brief
from iccoder_agent.repair.candidate import Candidate
from iccoder_agent.workspace import text
from iccoder_agent.workspace.replacing import replace_piece

_PURE = "signed|unsigned|clog2|bits|countones|onehot0?|size|left|right|high|low"
# What can print, end or check a run, or reach into the testbench.
_MEDDLING = re.compile(rf"\$(?!(?:{_PURE})\b)[\w$]+|\b(?:assert|assume|force|release|defparam|bind|disable)\b")
# A macro, or the first name of a hierarchical path. Those that the file has already may be used again.
_BORROWED = re.compile(r"`\w+|(?<![\w$.'])[A-Za-z_][\w$]*(?=\s*(?:\[[^\]]*\]\s*)?\.\s*[A-Za-z_\\])|\\\S+")
_DIRECTIVE = re.compile(r"`(?:define|undef\w*|include|timescale|ifn?def|elsif|else|endif|resetall)\b[^\n]*")


def candidate_of(edits: list[dict[str, Any]], sources: Sources, originals: Mapping[str, bytes]) -> Candidate:
    """`originals` is the files that may be edited. The error is for the model."""
    texts: dict[str, str] = {}
    for edit in edits:
        path, old, new = (edit.get(name) for name in ("path", "oldText", "newText"))
        if not (isinstance(path, str) and isinstance(old, str) and isinstance(new, str) and old):
            raise IccoderError("each edit needs path, oldText and newText.")
        if (path := path.removeprefix("./")) not in originals:
            raise IccoderError(f"{path} is not one of the design's files: {', '.join(sorted(originals))}.")
        current = texts.get(path, sources.files[path].text)
        texts[path] = replace_piece(current, text.to_lf(old), text.to_lf(new), path, everywhere=False).text
    changed = {path: new for path, new in texts.items() if new != sources.files[path].text}
    if not changed:
        raise IccoderError("it changes nothing.")
    for path, new in changed.items():
        text.encode_like(new, originals[path], path)  # Raises for a character that the file's encoding lacks.
        if word := _meddling(sources.files[path].text, new):
            raise IccoderError(f"it adds or removes {word} in {path}; a patch may change only the design's logic.")
    return Candidate.of(sources, (_as_mutant(path, sources.files[path].text, new) for path, new in changed.items()))


def _meddling(old_text: str, new_text: str) -> str:
    old, new = mask(old_text), mask(new_text)
    before, after = (Counter([*_MEDDLING.findall(it), *map(str.strip, _DIRECTIVE.findall(it))]) for it in (old, new))
    strings = (Counter(re.findall(r'"(?:[^"\\\n]|\\.)*"', it)) for it in (new_text, old_text))
    borrowed = set(_BORROWED.findall(new)) - set(_BORROWED.findall(old))
    reworded = next(strings) - next(strings) if "$" in old else Counter()
    return next(iter([*(after - before), *(before - after), *sorted(borrowed), *reworded]), "")


def _as_mutant(path: str, old: str, new: str) -> Mutant:
    old_lines, new_lines = old.split("\n"), new.split("\n")
    changes = [
        it for it in difflib.SequenceMatcher(None, old_lines, new_lines, False).get_opcodes() if it[0] != "equal"
    ]
    _, first, last, start, end = changes[0]
    what = brief(" ".join(new_lines[start:end])) or f"removing {brief(' '.join(old_lines[first:last]))}"
    more = f" and {len(changes) - 1} more" if changes[1:] else ""
    summary = f"the model's patch (`{what}`{more})"
    return Mutant("model", 1, path, (Splice(0, len(old), new),), min(first + 1, len(old_lines)), summary)
