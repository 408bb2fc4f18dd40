"""The adapter for pywellen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

from iccoder_agent.errors import IccoderError
from iccoder_agent.wave.layout import Layout, label
from iccoder_agent.wave.model import Kind, ReaderFailed, Value, Variable
from iccoder_agent.wave.names import plain_name
from iccoder_agent.wave.sieve import sieved
from iccoder_agent.wave.stretches import Chained, boundaries, stretch_files
from iccoder_agent.wave.tidy import TidyFile
from iccoder_agent.workspace.text import decode_loosely

_MOST_SIEVED, _SIEVES = 16, 2


class WellenReader:
    name = "wellen"

    def __init__(self, source: TidyFile) -> None:
        self.variables: dict[str, Variable] = {}
        self._handles: dict[str, Any] = {}
        self._source, self._sieves_left = source, _SIEVES
        self._layout: Layout | None = None  # Set when wellen reads copies, whose variables are named by code.
        if source.header is None:
            self._open()
            return
        layout = Layout(source)
        # wellen drops or misplaces parts of split vectors, and rejects some names. A copy avoids both.
        needs_copies = layout.has_split_vectors or len(boundaries(source)) > 2
        if not needs_copies:
            with suppress(ReaderFailed):
                self._open()
        if needs_copies or self.variables != layout.variables:
            self._layout, self.variables = layout, layout.variables

    def _open(self) -> None:
        with _panics_caught():
            self._waveform = _load(self._source.path)
            for handle in self._waveform.all_vars():
                name = plain_name(handle.full_name.replace(".[", "["))
                if name not in self.variables:
                    kind = _kind(handle)
                    self.variables[name] = Variable(name, handle.bitwidth if kind == "bits" else 1, kind)
                    self._handles[name] = handle

    @cached_property
    def _stretches(self) -> list[dict[str, Any]]:
        return self._parse(self._source)

    def _stretches_with(self, codes: set[str]) -> list[dict[str, Any]]:
        """Parsing everything pays only for a caller that wants many signals, or keeps asking."""
        is_few = 0 < len(codes) <= _MOST_SIEVED and len(boundaries(self._source)) > 2
        if is_few and self._sieves_left and (copy := sieved(self._source, codes)):
            self._sieves_left -= 1
            with copy.file:
                return self._parse(copy)
        self._sieves_left = 0
        return self._stretches

    def _parse(self, source: TidyFile) -> list[dict[str, Any]]:
        """The handles of each copy, by label."""
        assert self._layout
        found = []
        for file in stretch_files(source, self._layout.plain_header()):
            handles = {handle.name: handle for handle in _load(f"/dev/fd/{file.fileno()}").all_vars()}
            _changes(next(iter(handles.values())))  # Parses the body, while the file is there.
            found.append(handles)
        return found

    @property
    def tick(self) -> Fraction | None:
        scale = self._waveform.timescale
        exponent = scale and scale.unit.to_exponent()
        return None if exponent is None else Fraction(scale.factor * Fraction(10) ** exponent)

    def read(self, names: Sequence[str]) -> list[Sequence[tuple[int, Value]]]:
        with _panics_caught():  # The body is parsed only now.
            if self._layout:
                stretches = self._stretches_with({code for name in names for code in self._layout.codes_of(name)})
                return [self._layout.joined(name, partial(_changes_of_code, stretches)) for name in names]
            return [_changes(self._handles[name]) for name in names]


def _changes_of_code(stretches: list[dict[str, Any]], code: str) -> Sequence[tuple[int, Value]]:
    parts = [_changes(handles[label(code)]) for handles in stretches]
    return parts[0] if len(parts) == 1 else Chained(parts)


def _load(path: str) -> Any:
    import pywellen

    return pywellen.Waveform(path)


def _changes(handle: Any) -> Sequence[tuple[int, Value]]:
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
    except (KeyboardInterrupt, MemoryError, IccoderError):
        raise
    except BaseException as error:
        raise ReaderFailed(str(error).partition("\n")[0][:200]) from None
