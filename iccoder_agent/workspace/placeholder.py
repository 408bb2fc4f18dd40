"""Spots a write in which a model put "the rest is unchanged" in place of the rest."""

import re

_SUBJECT = r"(?:code|file|module|logic|lines?|content|implementation|ports?|declarations?|parts?|body|blocks?)"
_PHRASE = re.compile(
    rf"\b(?:rest|remainder|remaining|existing|previous|original|other|everything)\b.{{0,60}}"
    r"\b(?:unchanged|same|omitted|as before|as is|here|follows?|continues?|untouched|unmodified|kept)\b"
    rf"|\b(?:rest|remainder) of\b.{{0,30}}{_SUBJECT}|\b(?:existing|original|remaining|previous) {_SUBJECT}"
    r"|\b(?:unchanged|omitted|elided|truncated|snip(?:ped)?|same as (?:before|above|original)|no changes)\b"
    r"|(?:其余|其他|其它|剩余|以下|以上|后面|前面|原有|原来|现有|代码|部分|逻辑).{0,20}(?:不变|相同|一样|略|保持|未改|未修改|同前)"
    r"|省略|同上|保持原样|保持不变|^\W*(?:\.\.\.|…)\W*$",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"//|/\*|<!--|^\s*(?:#|--|\.\.\.|…|[(\[（])")


def find_placeholder(old: str, new: str) -> str | None:
    """The placeholder line, if `new` has one and has lost most of `old`."""
    old_lines, new_lines = _meaningful(old), _meaningful(new)
    known, kept = set(old_lines), set(new_lines)
    lost = sum(line not in kept for line in old_lines)
    if lost < 3 or lost * 2 < len(old_lines) or len(new_lines) > 0.7 * len(old_lines):
        return None
    for line in new_lines:
        if line not in known and (aside := _ASIDE.search(line)) and _PHRASE.search(line[aside.start() :]):
            return line
    return None


def _meaningful(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
