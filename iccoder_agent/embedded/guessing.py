"""Finds the file that a request names loosely, as `fifo` names `tb/tb_sync_fifo.v`."""

import difflib
import posixpath
import re

_SAYS_NOTHING = frozenset({"tb", "test", "tests", "testbench", "bench", "sim", "rtl", "src", "the", "vcd", "v", "sv"})


def named_loosely(candidates: list[str], words: list[str]) -> list[str]:
    """Those that share the most words with the request; none if none shares any."""
    wanted = {part for word in words for part in _parts(word)}

    def fit(path: str) -> tuple[float, int]:
        own = _parts(posixpath.splitext(path)[0])
        shared = sum(1 if part in own else 0.8 * bool(difflib.get_close_matches(part, own, 1, 0.75)) for part in wanted)
        return shared, own <= wanted  # `fifo` is tb_fifo rather than tb_async_fifo.

    fits = {path: fit(path) for path in candidates}
    best = max(fits.values(), default=(0, 0))
    return [path for path in candidates if fits[path] == best] if best[0] else []


def _parts(text: str) -> set[str]:
    return set(re.findall("[a-z][a-z0-9]*", re.sub("(?<=[a-z])(?=[A-Z])", "_", text).lower())) - _SAYS_NOTHING
