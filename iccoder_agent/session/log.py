"""A sequence that never changes in place, and whose next version costs the same however long it is."""

from __future__ import annotations  # The types of rpds take no parameters at run time.

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from rpds import HashTrieMap

Item = TypeVar("Item")


@dataclass(frozen=True)
class Log(Generic[Item]):
    _items: HashTrieMap[int, Item] = field(default_factory=HashTrieMap)

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, position: int) -> Item:
        return self._items[range(len(self))[position]]

    def __iter__(self) -> Iterator[Item]:
        return self.since(0)

    def since(self, position: int) -> Iterator[Item]:
        return (self._items[at] for at in range(position, len(self)))

    def added(self, item: Item) -> Log[Item]:
        return self.put(len(self), item)

    def put(self, position: int, item: Item) -> Log[Item]:
        return Log(self._items.insert(position, item))
