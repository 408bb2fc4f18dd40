"""A whole design in memory, so that it can go to another process or machine."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import Unit, scan

_DEFAULT_TIMESCALE = (-9, -9)


@dataclass(frozen=True)
class Sources:
    order: tuple[str, ...]  # What is compiled; `files` also holds what those include.
    files: Mapping[str, SourceFile]
    includes: Mapping[tuple[str, str], str]  # (including file, name as written) → file
    include_folders: tuple[str, ...]
    defines: Mapping[str, str]
    tops: tuple[str, ...]
    testbench: str | None
    parameters: Mapping[str, str] = field(default_factory=dict)  # Of the first top, as Verilog literals.
    predefined: str = "__ICARUS__"  # The simulator's own macro.
    given_timescale: tuple[int, int] | None = None
    data_folders: tuple[str, ...] = ("",)  # Where a plain run might be started, likeliest first.
    data_files: Mapping[str, str] = field(default_factory=dict)  # Placed by a project file: name → file.
    native: Mapping[str, str] = field(default_factory=dict)  # C++ and .vlt files, for Verilator: path → text.
    bench_modules: frozenset[str] = frozenset()  # See `roles`.
    bench_files: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    ambiguous: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # Name → the files that tied for it.

    @property
    def timescale(self) -> tuple[int, int]:
        """For modules with no `timescale in force: a list's, else the testbench's, rather than Icarus's one second."""
        paths = [self.testbench or "", *self.files]
        found = (self.files[path].facts.timescale for path in paths if path in self.files)
        return self.given_timescale or next(filter(None, found), _DEFAULT_TIMESCALE)

    @property
    def precision(self) -> int:
        declared = (source.facts.finest_precision for source in self.files.values())
        return min([self.timescale[1], *(exponent for exponent in declared if exponent is not None)])

    @property
    def stamp(self) -> str:
        """All that decides how it elaborates."""
        texts = [source.text for source in self.files.values()], self.order, self.tops, self.testbench
        return repr((texts, self.defines, self.predefined, self.parameters, self.timescale, sorted(self.bench_modules)))

    def units(self) -> Iterator[tuple[SourceFile, Unit]]:
        return ((source, unit) for source in self.files.values() for unit in source.facts.units)

    def line(self, path: str, number: int) -> str:
        lines = self.files[path].text.split("\n", number) if path in self.files else []
        return lines[number - 1] if 0 < number <= len(lines) else ""

    def with_texts(self, texts: Mapping[str, str]) -> "Sources":
        changed = {path: SourceFile(path, content, scan(content)) for path, content in texts.items()}
        return replace(self, files={**self.files, **changed})
