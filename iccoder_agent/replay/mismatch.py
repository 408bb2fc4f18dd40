"""A failure, placed in the dump."""

from dataclasses import dataclass

from iccoder_agent.design.logic import Bits, differing, known_ones, unknown_mask
from iccoder_agent.replay.values import show


@dataclass(frozen=True)
class Mismatch:
    """A value of the design that a check rejected."""

    signal: str  # Its name in the design.
    width: int
    time: int
    actual: Bits
    expected: Bits | None = None
    checked: int = -1  # A mask of the bits that were compared.
    before: bool = True  # The check saw the value from just before `time`, not the one that settled then.
    since: int | None = None  # Only known to have gone wrong somewhere between this and `time`.
    inferred: str = ""  # What the log did not say, and where it came from.

    @property
    def sampled_at(self) -> int:
        return self.time - self.before

    @property
    def wrong_bits(self) -> int:
        everything = self.checked & ((1 << self.width) - 1)
        if self.expected is None:
            return unknown_mask(self.actual) & everything or everything
        return differing(self.actual, self.expected) & everything or everything

    def is_cured_by(self, value: Bits) -> bool:
        if self.expected is None:
            return not unknown_mask(value) & self.checked and bool(differing(value, self.actual) & self.checked)
        cared = self.checked & ~unknown_mask(self.expected)
        return not (unknown_mask(value) | (known_ones(value) ^ known_ones(self.expected))) & cared

    def describe(self) -> str:
        values = [self.actual] if self.expected is None else [self.actual, self.expected]
        texts = [show(value, self.width) for value in values]
        if any("'h" in text for text in texts):  # One radix for both; a decimal here is a single digit.
            texts = [text.replace("'d", "'h") for text in texts]
        return f"{self.signal} was {', expected '.join(texts)}"
