"""Keeps our own messages apart from the testbench's.

A simulator has one output. So the Verilog that we add prints a fence before and after each thing that it does, with no
wait between them in which the testbench could print. What stands between two fences is ours, whatever it says, and
all the rest is the testbench's, however it looks.
"""

_WORD = "iccoder:5f0c9a7e41d3b862"
FENCE = f"\x01{_WORD}\x02".encode()
DURATION_REACHED = "duration reached"


def fenced(statements: str) -> str:
    write = f'$write("\\001{_WORD}\\002");'
    return f"{write} {statements} {write}"


class Separator:
    """For output that arrives in pieces, which may end in the middle of a fence."""

    def __init__(self) -> None:
        self.ours = bytearray()
        self._held, self._is_inside = b"", False

    def feed(self, piece: bytes) -> bytes:
        """Gives the testbench's part."""
        parts = (self._held + piece).split(FENCE)
        cut = parts[-1].rfind(FENCE[:1], -len(FENCE))
        if cut >= 0 and FENCE.startswith(parts[-1][cut:]):
            parts[-1], self._held = parts[-1][:cut], parts[-1][cut:]
        else:
            self._held = b""
        theirs = parts[self._is_inside :: 2]
        self.ours += b"".join(parts[not self._is_inside :: 2])
        self._is_inside ^= len(parts) % 2 == 0
        return b"".join(theirs)

    def rest(self) -> bytes:
        return b"" if self._is_inside else self._held
