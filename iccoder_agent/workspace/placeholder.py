"""Spots a write in which a model put "the rest is unchanged" in place of the rest."""

import re

# Honest comments say "the count is unchanged" too, so a phrase counts only if it speaks of the text itself.
_TEXT = (
    r"(?:code|file|module|logic|lines|contents?|implementation|ports|declarations?|parts?|body|design|testbench|"
    r"sections?|functions|tasks|always blocks?|instances|instantiations|assignments|cases|states|definitions|tests)"
)
_REST = r"(?:rest|remainder|remaining|existing|previous|original|other|unchanged|same)"
_LEFT_OUT = (
    r"(?:unchanged|(?:the )?same(?: as (?:before|above|(?:the )?original))?|omitted|elided|truncated|snip(?:ped)?|"
    r"as before|as[ -]is|untouched|unmodified|no changes?|not shown)"
)
_TEXT_ZH = r"(?:代码|内容|部分|逻辑|模块|文件|实现|端口|声明|定义|例化)"
_REST_ZH = r"(?:其余|其他|其它|剩余|剩下|余下|以下|以上|后面|后续|前面|中间|原有|原来|原始|现有)"
_LEFT_OUT_ZH = r"(?:不变|相同|一样|一致|省略|略|原样|未改动?|未修改|无改动|无需修改|同前|同上)"
_OF_THE_TEXT = re.compile(
    rf"\b(?:rest|remainder) of\b(?: \w+){{0,3}} {_TEXT}\b"
    rf"|\b{_REST}(?: \w+){{0,2}} {_TEXT}\b.{{0,40}}\b(?:{_LEFT_OUT}|here|follows?|continues?|remains?|kept)\b"
    rf"|\b(?:{_TEXT}|the rest|everything (?:else|below|above))(?: (?:is|are|stays?|remains?|left))* {_LEFT_OUT}\W*$"
    rf"|\bfor brevity\b|\bkeep (?:the )?{_REST} {_TEXT}\b|(?:\.\.\.|…).*\b{_REST}\b"
    rf"|{_REST_ZH}.{{0,10}}{_TEXT_ZH}.{{0,12}}{_LEFT_OUT_ZH}|(?:代码|内容)(?:保持)?{_LEFT_OUT_ZH}"
    rf"|(?:此处|这里|以下|以上)省略|省略.{{0,10}}(?:{_TEXT_ZH}|行)|(?:\.\.\.|…).*{_REST_ZH}",
    re.IGNORECASE,
)
# These count only as a line of their own.
_BARE = re.compile(
    rf"\W*(?:(?:rest |remainder )?{_LEFT_OUT}|{_REST}(?: \w+)? {_TEXT}|\.\.\.|…"
    rf"|{_REST_ZH}?(?:保持)?{_LEFT_OUT_ZH}|{_REST_ZH}的?{_TEXT_ZH})\W*",
    re.IGNORECASE,
)
_ASIDE = re.compile(r"//|/\*|<!--|^(?:#|--|\.\.\.|…|[(\[（<])")
_LONGEST = 300


def find_placeholder(old: str, new: str) -> str | None:
    """The placeholder line, if `new` has one and has lost most of `old`."""
    old_lines, new_lines = _meaningful(old), _meaningful(new)
    known, kept = set(old_lines), set(new_lines)
    lost = sum(line not in kept for line in old_lines)
    if lost < 3 or lost * 2 < len(old_lines) or len(new_lines) > 0.7 * len(old_lines):
        return None
    for line in new_lines:
        aside = None if line in known or len(line) > _LONGEST else _ASIDE.search(line)
        if aside and (_OF_THE_TEXT.search(line, aside.start()) or _BARE.fullmatch(line)):
            return line
    return None


def _meaningful(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
