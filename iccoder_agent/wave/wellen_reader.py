"""The adapter for pywellen."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from iccoder_agent.wave.model import Kind, ReaderFailed, Value, Variable
from iccoder_agent.wave.names import plain_name
from iccoder_agent.wave.tidy import TidyFile


class WellenReader:
    name = "wellen"

    def __init__(self, source: TidyFile) -> None:
        self.variables: dict[str, Variable] = {}
        self._handles: dict[str, Any] = {}
        with _panics_caught():
            import pywellen

            self._waveform = pywellen.Waveform(source.path)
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
            return [self._handles[name].signal for name in names]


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
