"""What the user chose on the command line or in the environment. No workspace file can set these."""

import functools
import os
import re
from dataclasses import dataclass, field
from typing import Literal

Mode = Literal["plan", "ask", "agent", "auto"]
SimulatorName = Literal["auto", "icarus", "verilator"]

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
MODEL_KEY, NO_MODEL = "ICCODER_MODEL_KEY", "none"
MODEL_CONTEXT, MODEL_STEPS = 32768, 50
_SIZE_UNITS = {"": 1, "k": KIB, "m": MIB, "g": GIB}


@dataclass(frozen=True)
class Limits:
    """Seconds and bytes. Each has the option of the same name."""

    timeout: float = 120.0
    idle_timeout: float = 300.0
    max_file: int = 8 * MIB
    max_event: int = 32 * MIB
    max_memory: int = 4 * GIB
    max_dump: int = 4 * GIB
    max_log: int = 64 * MIB
    max_result: int = 16 * KIB

    def cite(self, name: str) -> str:
        """The limit and its option, for a refusal."""
        value = f"{getattr(self, name):g} s" if name.endswith("timeout") else format_size(getattr(self, name))
        return f"the limit of {value} (--{name.replace('_', '-')})"


@dataclass(frozen=True)
class Settings:
    frontend: str = "auto"
    wave_reader: str = "auto"
    sandbox: str = "auto"
    simulator: str = "auto"
    limits: Limits = field(default_factory=Limits)


@functools.cache
def take_model_key() -> str:
    """It leaves the environment, so that no child inherits it and no file list expands it."""
    return os.environ.pop(MODEL_KEY, "").strip()


def parse_size(text: str) -> int:
    match = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([kmg]?)(?:i?b)?\s*", text.lower())
    size = int(float(match[1]) * _SIZE_UNITS[match[2]]) if match else 0
    if size <= 0:
        raise ValueError(f"{text!r} is not a size; write it like 512KiB or 2GiB")
    return size


def format_size(size: int) -> str:
    for name, unit in (("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"
