"""A measured row, and the Markdown table of them."""

from dataclasses import dataclass
from typing import Literal

HEADING = "| Work | Ours | Baseline | Ratio | Target | Result |\n|---|---|---|---|---|---|"


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    against: str
    baseline: float
    target: float
    unit: Literal["seconds", "bytes", "characters"] = "seconds"
    as_speed_up: bool = False  # The target is the least baseline ÷ ours, not the most ours ÷ baseline.

    @property
    def ratio(self) -> float:
        return self.baseline / self.ours if self.as_speed_up else self.ours / self.baseline

    @property
    def is_missed(self) -> bool:
        return self.ratio < self.target if self.as_speed_up else self.ratio > self.target

    def __str__(self) -> str:
        bound, faster = ("at least", " faster") if self.as_speed_up else ("at most", "")
        return (
            f"| {self.work} | {self._amount(self.ours)} | {self._amount(self.baseline)}, {self.against} "
            f"| {self.ratio:.2f}×{faster} | {bound} {self.target:g}× | {'**missed**' if self.is_missed else 'met'} |"
        )

    def _amount(self, value: float) -> str:
        if self.unit == "characters":
            return f"{value:,.0f} characters"
        if self.unit == "bytes":
            return f"{value / 1e6:.0f} MB"
        return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


@dataclass(frozen=True)
class Unmeasured:
    work: str
    why: str
    is_missed = False

    def __str__(self) -> str:
        return f"| {self.work} | | | | | not measured: {self.why} |"
