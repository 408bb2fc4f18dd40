"""A long log repeats a few sentences with other numbers. Knowing one again is far cheaper than reading it."""

import re
from collections import Counter
from collections.abc import Callable

from iccoder_agent.sim.log.lines import NUMBER_OVER_ONE, Evidence, holds_for_other_numbers, read_line

_MOST_TEMPLATES = 16
_MOST_COUNTED = 10_000
_SIGHTINGS = 5  # Among the sampled lines. Compiling a template costs as much as reading a few hundred.
_SAMPLED = 37  # One unknown line in this many is counted. A prime, so that sentences which take turns are all seen.


class Repeats:
    """Gives what `classify` does, for the lines of one log."""

    def __init__(self, classify: Callable[[str], Evidence | None]) -> None:
        self._classify = classify
        self._templates: list[tuple[Callable[[str], object], Evidence | None]] = []
        self._sightings: Counter[str] = Counter()
        self._unknown = 0

    def classify(self, line: str) -> Evidence | None:
        for matches, known in self._templates:
            if matches(line):
                return known
        evidence = self._classify(line)
        self._unknown += 1
        if self._unknown % _SAMPLED == 0 and evidence != "fail" and len(self._templates) < _MOST_TEMPLATES:
            self._learn(line, evidence)
        return evidence

    def _learn(self, line: str, evidence: Evidence | None) -> None:
        if not holds_for_other_numbers(line):
            return
        if len(self._sightings) > _MOST_COUNTED:
            self._sightings.clear()
        template = _template(line)
        self._sightings[template] += 1
        if self._sightings[template] == _SIGHTINGS and read_line(line) == evidence:
            self._templates.append((re.compile(template).fullmatch, evidence))


def _template(line: str) -> str:
    """Numbers that are the same in this line must be the same in any that it matches."""
    first, *rest = map(re.escape, NUMBER_OVER_ONE.split(line))
    parts = [first]
    names: dict[str, str] = {}
    for number, after in zip(NUMBER_OVER_ONE.findall(line), rest, strict=True):
        if number in names:
            parts.append(f"(?P={names[number]}){after}")
        else:
            names[number] = f"n{len(names)}"
            parts.append(f"(?P<{names[number]}>{NUMBER_OVER_ONE.pattern}){after}")
    return "".join(parts)
