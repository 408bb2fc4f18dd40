"""Reads the first fix out of `fix_search`'s text, as a model would have to, and applies it to a file's text."""

import re

from iccoder_agent.embedded.dialog import Stuck


def first_fix(report: str) -> dict[str, str]:
    """Each file of the first fix, with its hunks."""
    found = re.search(r"^Fix 1: .*\n((?:[-+ @\\].*\n)+)", report + "\n", re.MULTILINE)
    parts = re.split(r"^--- a/(.*)\n\+\+\+ b/.*\n", found[1] if found else "", flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def apply_hunks(path: str, content: str, hunks: str) -> str:
    lines = content.split("\n")
    for start, body in reversed(re.findall(r"^@@ -(\d+).*\n((?:[-+ \\].*\n)+)", hunks, re.MULTILINE)):
        old, new = ([line[1:] for line in body.split("\n") if line[:1] in marks] for marks in ((" ", "-"), (" ", "+")))
        span = slice(int(start) - 1, int(start) - 1 + len(old))
        if lines[span] != old:
            raise Stuck(f"{path} changed during the search, so it was left alone; ask again.")
        lines[span] = new
    return "\n".join(lines)
