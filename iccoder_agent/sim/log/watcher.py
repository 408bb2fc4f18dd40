"""Reads a log as it arrives, to end a run whose verdict is settled."""

from iccoder_agent.sim.fence import Separator
from iccoder_agent.sim.log.notices import MAY_MISS_DATA, missing_file
from iccoder_agent.sim.log.reader import classify
from iccoder_agent.workspace.project import Patterns
from iccoder_agent.workspace.text import decode_loosely

_SECONDS_WITHOUT_DATA = 1.0  # A CPU with no program never finishes, but a short test should print its whole log.
_LONGEST_LINE = 4096


class Watcher:
    def __init__(self, patterns: Patterns, until_failure: bool) -> None:
        self._patterns, self._until_failure = patterns, until_failure
        self._separator, self._pending = Separator(), b""

    def see(self, piece: bytes) -> float | None:
        """How many seconds more the run may take, if it is to be ended."""
        whole, _, self._pending = (self._pending[-_LONGEST_LINE:] + self._separator.feed(piece)).rpartition(b"\n")
        if self._until_failure:
            lines = decode_loosely(whole).split("\n")
            return 0.0 if any(classify(line, self._patterns) == "fail" for line in lines) else None
        lines = decode_loosely(whole).split("\n") if MAY_MISS_DATA in whole else []
        is_missing = any(missing_file(line) and classify(line, self._patterns) == "fail" for line in lines)
        return _SECONDS_WITHOUT_DATA if is_missing else None
