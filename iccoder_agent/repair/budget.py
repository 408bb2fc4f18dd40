"""How long a search may take, and what else can stop it."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from iccoder_agent.errors import Cancelled
from iccoder_agent.process.cancel import Cancel

# However long the trace took, there is time to simulate its best edit and to validate it.
_LEAST_SECONDS, _LEAST_RUNS = 2, 8


@dataclass(frozen=True)
class Budget:
    seconds: float
    deadline: float  # By `time.monotonic`.
    stops: Sequence[Cancel]  # Any of them ends the search, which keeps what it has.
    progress: Callable[[float, str], None]

    @property
    def is_stopped(self) -> bool:
        return any(cancel.requested for cancel in self.stops)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def report(self, words: str) -> None:
        self.progress(min(1, 1 - self.seconds_left / self.seconds), words)

    @contextmanager
    def share(self, fraction: float, run_seconds: float | None) -> Iterator[Cancel]:
        """Gives what ends the block, without an error, once that fraction of the budget is gone.

        With `run_seconds`, the time of one simulation, it allows for a few of them even if that takes longer.
        """
        wanted = 0 if run_seconds is None else _LEAST_SECONDS + _LEAST_RUNS * run_seconds
        least = min(max(self.seconds, _LEAST_SECONDS), wanted)
        stop = Cancel()
        end = time.monotonic() + max(least, self.seconds_left - (1 - fraction) * self.seconds)
        with stop.when(lambda: time.monotonic() > end), ExitStack() as stack, suppress(Cancelled):
            for cancel in self.stops:
                stack.enter_context(cancel.calling(stop.request))
            yield stop
