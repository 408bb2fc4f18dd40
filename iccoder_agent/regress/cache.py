"""Earlier passes, and how long each test took. Losing either costs only time, so no fault here stops a run."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TypeVar

import msgspec

from iccoder_agent.errors import IccoderError
from iccoder_agent.regress.model import SeedResult
from iccoder_agent.sim.case import Job, Seed
from iccoder_agent.sim.data_files import data_digests
from iccoder_agent.workspace import state
from iccoder_agent.workspace.paths import Workspace

MOST_ENTRIES = 50_000
_FILE = "regress.json"
_SAVE_EVERY_SECONDS = 30

Value = TypeVar("Value")


class _Pass(msgspec.Struct, array_like=True):
    data: dict[str, str]
    reason: str
    day: int  # Of its last use.


class _Stored(msgspec.Struct):
    """Oldest first."""

    passes: dict[str, _Pass] = {}
    seconds: dict[str, float] = {}


class Cache:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stored = self._load()
        self._passes: dict[str, _Pass | None] = {}  # Changes not yet saved; None removes.
        self._seconds: dict[str, float] = {}
        self._saved_at, self._today = time.monotonic(), int(time.time() // 86400)

    def find(self, fingerprint: str, job: Job, seed: Seed) -> SeedResult | None:
        key = f"{fingerprint}:{seed}"
        found = self._stored.passes.get(key)
        if found is None or data_digests(self._workspace, job.case.sources, found.data) != found.data:
            return None
        if found.day != self._today:
            self._passes[key] = _Pass(found.data, found.reason, self._today)
        return SeedResult(job.case.name, seed, "pass", found.reason, data=found.data)

    def seconds(self, name: str) -> float | None:
        return self._stored.seconds.get(name)

    def record(self, fingerprint: str, result: SeedResult) -> None:
        key = f"{fingerprint}:{result.seed}"
        is_sure = result.verdict == "pass" and result.data is not None
        self._passes[key] = _Pass(dict(result.data or {}), result.reason[:200], self._today) if is_sure else None
        self._seconds[result.job] = round(result.seconds, 3)
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:  # A CI job may be killed with no warning.
            self.save()

    def save(self) -> None:
        """Merges into what is on disk now, which another run may have added to."""
        if self._passes or self._seconds:
            with suppress(IccoderError, OSError), state.locked(self._workspace):
                stored = self._load()
                merged = _Stored(_merged(stored.passes, self._passes), _merged(stored.seconds, self._seconds))
                state.save(self._workspace, _FILE, merged, durable=False)
        self._passes, self._seconds, self._saved_at = {}, {}, time.monotonic()

    def _load(self) -> _Stored:
        with suppress(IccoderError):
            return state.load(self._workspace, _FILE, _Stored) or _Stored()
        return _Stored()


def _merged(old: dict[str, Value], changes: Mapping[str, Value | None]) -> dict[str, Value]:
    kept = [(key, value) for key, value in old.items() if key not in changes]
    kept += [(key, value) for key, value in changes.items() if value is not None]
    return dict(kept[-MOST_ENTRIES:])
