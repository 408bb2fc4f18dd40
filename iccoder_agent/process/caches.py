"""Small caches for the worker. An entry is used only while its stamp still matches the files."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Hashable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_ALL: list["FileCache[Any]"] = []


class FileCache(Generic[Value]):
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[frozenset[str], tuple[Hashable, Value]] = OrderedDict()
        _ALL.append(self)

    def get(self, paths: Collection[str], stamp: Hashable, build: Callable[[], Value]) -> Value:
        key = frozenset(paths)
        entry = self._entries.pop(key, None)
        if entry is None or entry[0] != stamp:
            entry = None  # Free the old value before building the new.
            while len(self._entries) >= self._capacity:
                self._entries.popitem(last=False)
            entry = stamp, build()
        self._entries[key] = entry
        return entry[1]

    def drop(self, path: str) -> None:
        for key in [key for key in self._entries if path in key]:
            del self._entries[key]


def forget(path: str) -> None:
    for cache in _ALL:
        cache.drop(path)
