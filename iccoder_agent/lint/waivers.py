"""Warnings that the user has accepted: in `iccoder.toml`, by a comment of ours, or by one for Verilator."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import cache

from iccoder_agent.design.expressions import Span
from iccoder_agent.design.roles import matches_path
from iccoder_agent.design.scan import comments
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import UsageError
from iccoder_agent.lint.rules import RULES, warning
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.workspace.project import Waiver
from iccoder_agent.workspace.protection import PROJECT_FILE

_OURS = re.compile(r"iccoder[:：]?\s*waive(-file)?\b[ \t]*([a-z-]*(?:\s*[,，]\s*[a-z-]+)*)")
_VERILATORS = re.compile(r"verilator\s+lint_(off|on)\s+(\w+)")


class Waivers:
    def __init__(self, sources: Sources, listed: Sequence[Waiver]) -> None:
        for waiver in listed:
            if waiver.rule not in RULES:
                raise UsageError(f"{PROJECT_FILE}: a waiver names no rule. {_unknown(waiver.rule)}.")
        self._sources, self._listed = sources, listed
        self._spans = cache(lambda path: list(self._commented(path)))

    def cover(self, finding: Diagnostic) -> bool:
        if finding.severity == "error":
            return False
        for waiver in self._listed:
            is_here = not waiver.files or matches_path(waiver.files, finding.file)
            if waiver.rule == finding.rule and is_here and waiver.match in finding.message:
                return True
        spans = self._spans(finding.file) if finding.file in self._sources.files else ()
        return any(rule == finding.rule and finding.line in lines for rule, lines in spans)

    def misspelt(self) -> Iterator[Diagnostic]:
        for path, source in self._sources.files.items():
            for rule, lines in self._spans(path) if "iccoder" in source.text else ():
                if rule not in RULES:
                    yield warning("waiver", Span(path, lines[0], 0, 0), f"{rule!r} is no rule", _unknown(rule), rule)

    def _commented(self, path: str) -> Iterator[tuple[str, range]]:
        text = self._sources.files[path].text
        end, line, offset = text.count("\n") + 2, 1, 0
        switched_off: dict[str, int] = {}
        regions: list[tuple[str, range]] = []
        for comment in comments(text):
            line, offset = line + text.count("\n", offset, comment.start()), comment.start()
            if ours := _OURS.search(comment[0]):
                stands_alone = not text[text.rfind("\n", 0, offset) + 1 : offset].strip()
                lines = range(1, end) if ours[1] else range(line, line + comment[0].count("\n") + 1 + stands_alone)
                yield from ((rule.strip(), lines) for rule in re.split("[,，]", ours[2]))
            elif (theirs := _VERILATORS.search(comment[0])) and theirs[1] == "off":
                switched_off.setdefault(theirs[2], line)
            elif theirs and theirs[2] in switched_off:
                regions.append((theirs[2], range(switched_off.pop(theirs[2]), line + 1)))
        regions += ((code, range(start, end)) for code, start in switched_off.items())
        yield from ((rule, lines) for code, lines in regions for rule, codes in RULES.items() if code in codes)


def _unknown(rule: str) -> str:
    nearest = difflib.get_close_matches(rule, RULES, 1)
    return f"For {rule!r}, write {nearest[0]}" if nearest else f"For {rule!r}, write one of {', '.join(RULES)}"
