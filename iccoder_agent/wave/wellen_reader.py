"""The adapter for pywellen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from typing import Any

from iccoder_agent.wave.layout import Layout, label
from iccoder_agent.wave.model import Kind, ReaderFailed, Value, Variable
from iccoder_agent.wave.names import plain_name
from iccoder_agent.wave.tidy import TidyFile, with_header
from iccoder_agent.workspace.text import decode_loosely


class WellenReader:
    name = "wellen"

    def __init__(self, source: TidyFile) -> None:
        self.variables: dict[str, Variable] = {}
        self._handles: dict[str, Any] = {}
        self._layout: Layout | None = None  # Set when the handles are named by code.
        if source.header is None:
            self._open(source.path)
            return
        layout = Layout(source)
        if not layout.has_split_vectors:
            with suppress(ReaderFailed):
                self._open(source.path)
        if layout.has_split_vectors or self.variables != layout.variables:
            # wellen drops or misplaces parts of split vectors, and rejects some names. A copy avoids both.
            self._copy = with_header(source, layout.plain_header())
            self._open(f"/dev/fd/{self._copy.fileno()}")
            self._layout, self.variables = layout, layout.variables

    def _open(self, path: str) -> None:
        self.variables, self._handles = {}, {}
        with _panics_caught():
            import pywellen

            self._waveform = pywellen.Waveform(path)
            for handle in self._waveform.all_vars():
                name = plain_name(handle.full_name.replace(".[", "["))
                if name not in self.variables:
                    kind = _kind(handle)
                    self.variables[name] = Variable(name, handle.bitwidth if kind == "bits" else 1, kind)
                    self._handles[name] = handle

    @property
    def tick(self) -> Fraction | None:
        scale = self._waveform.timescale
        exponent = scale and scale.unit.to_exponent()
        return None if exponent is None else Fraction(scale.factor * Fraction(10) ** exponent)

    def read(self, names: Sequence[str]) -> list[Sequence[tuple[int, Value]]]:
        with _panics_caught():  # The body is parsed only now.
            if self._layout:
                return [self._layout.joined(name, lambda code: self._changes(label(code))) for name in names]
            return [self._changes(name) for name in names]

    def _changes(self, name: str) -> Sequence[tuple[int, Value]]:
        handle = self._handles[name]
        changes: Sequence[tuple[int, Any]] = handle.signal
        return [(time, _text(value)) for time, value in changes] if handle.is_string else changes


def _text(value: str) -> str:
    """wellen takes each byte of a string for a character."""
    try:
        return decode_loosely(value.encode("latin-1"))
    except UnicodeEncodeError:
        return value


def _kind(handle: Any) -> Kind:
    return "real" if handle.is_real else "string" if handle.is_string else "bits" if handle.bitwidth else "event"


@contextmanager
def _panics_caught() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:
        raise ReaderFailed(str(error).partition("\n")[0][:200]) from None
