"""A question about a dump, as it crosses to the worker."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    when: str
    clock: str
    signals: str
    start: str
    end: str
    limit: int
