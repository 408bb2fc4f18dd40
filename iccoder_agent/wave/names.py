"""Finds signals from what a person typed."""

import difflib
import re
from collections.abc import Collection

from iccoder_agent.errors import IccoderError

_PART = r"(?:[A-Za-z_][A-Za-z0-9_$]*|\\\S+ ?)(?:\[\d{1,9}\])*"
NAME = rf"{_PART}(?:\.{_PART})*"  # As it stands in an expression, with any constant indices.
_BIT_RANGE = re.compile(r"\s*\[\s*-?\d+\s*:\s*-?\d+\s*\]$")


class UnknownSignal(IccoderError):
    pass


def name_prefixes(name: str) -> list[str]:
    """Itself, then without each of its last indices, which may select bits."""
    found = [name]
    while shorter := re.fullmatch(r"(.+)\[\d+\]", found[-1]):
        found.append(shorter[1])
    return found


def plain_name(name: str) -> str:
    """Without the backslashes and spaces that mark escaped identifiers."""
    return re.sub(r"(^|\.)\\", r"\1", name).replace(" .", ".").strip() if "\\" in name else name


def split_list(text: str) -> list[str]:
    """At the commas that stand outside brackets."""
    return [part.strip() for part in re.split(r"[,，](?![^({]*[)}])", text) if part.strip()]


def find_signals(names: Collection[str], typed: str) -> list[str]:
    """A full name, else a unique suffix, else a glob of `*` and `?`. Brackets are always part of the name."""
    wanted = _BIT_RANGE.sub("", plain_name(typed))
    if wanted in names:
        return [wanted]
    suffixed = [name for name in names if name.endswith("." + wanted)]
    if len(suffixed) > 1:
        suffixed.sort(key=lambda name: name.count("."))
        more = f" and {len(suffixed) - 8} more" if len(suffixed) > 8 else ""
        raise IccoderError(f"{typed!r} matches {', '.join(suffixed[:8])}{more}; give one in full, or '*.{wanted}'.")
    if suffixed:
        return suffixed
    if "*" in wanted or "?" in wanted:
        glob = re.escape(re.sub(r"\*+", "*", wanted)).replace(r"\*", ".*").replace(r"\?", ".")
        pattern = re.compile(rf"(?:.*\.)?{glob}")
        if matches := [name for name in names if pattern.fullmatch(name)]:
            return matches
    close = _nearest(names, wanted)
    advice = f"The nearest are {', '.join(close)}" if close else "waveform_summary with no signals lists them all"
    raise UnknownSignal(f"The dump has no signal {typed!r}. {advice}.")


def _nearest(names: Collection[str], wanted: str) -> list[str]:
    by_leaf: dict[str, list[str]] = {}
    for name in names:
        by_leaf.setdefault(name.rpartition(".")[2].lower(), []).append(name)
    leaves = difflib.get_close_matches(wanted.rpartition(".")[2].lower(), list(by_leaf)[:20_000], 4, 0.5)
    return [name for leaf in leaves for name in by_leaf[leaf][:3]][:6]
