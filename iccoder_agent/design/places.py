"""Files of which one is wanted, arranged so that the nearest is found without a look at the rest."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

_BENCH_AFFIX = re.compile(r"^(?:tb|testbench|test)[_-]|[_-](?:tb|test|testbench)$")
# Folders that say what kind of file they hold, and not whose.
_COMMON_FOLDER = re.compile(r"tb|tests?|(?:test)?bench(?:es)?|sim|dv|verif\w*|rtl|src|sources?|hdl|verilog|inc\w*|lib")


class Places:
    def __init__(self, paths: Iterable[str]) -> None:
        self._under: dict[str, set[str]] = defaultdict(set)
        self._in_folder_named: dict[str, set[str]] = defaultdict(set)
        for path in paths:
            folders = path.split("/")[:-1]
            for depth in range(len(folders) + 1):
                self._under["/".join(folders[:depth])].add(path)
            for folder in folders:
                self._in_folder_named[folder.lower()].add(path)

    def __bool__(self) -> bool:
        return bool(self._under)

    def outwards(self, origins: Sequence[str]) -> Iterator[set[str]]:
        """Ever wider circles round `origins`. In each, namesakes come first, as rtl/uart/ is to tb/uart/."""
        routes = [origin.split("/") for origin in origins]
        for up in range(1, max(map(len, routes)) + 1):
            circles = [self._under.get("/".join(route[:-up])) for route in routes]
            if not (found := [circle for circle in circles if circle]):
                continue
            circle = found[0] if len(found) == 1 else set().union(*found)
            if len(circle) > 1:
                names = {name for route in routes for name in _own_names(route[-up:])}
                shared = Counter(path for name in names for path in circle & self._in_folder_named.get(name, set()))
                if most := max(shared.values(), default=0):
                    yield {path for path, count in shared.items() if count == most}
            yield circle


def _own_names(route: list[str]) -> Iterator[str]:
    names = (_BENCH_AFFIX.sub("", name.lower()) for name in (*route[:-1], posixpath.splitext(route[-1])[0]))
    return (name for name in names if not _COMMON_FOLDER.fullmatch(name))
