"""The Verilog that we add to a test, as a top module of its own: the dump, the duration and the seed."""

import math
import re
from collections.abc import Sequence
from fractions import Fraction

from iccoder_agent.design.scan import format_exponent
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.fence import DURATION_REACHED, fenced
from iccoder_agent.wave.times import UNITS, parse_time

HARNESS_MODULE = "iccoder_harness"
SEED_PLUSARG = "iccoder_seed"
# Called once with a seed, $urandom goes on from it when called with none. The factor sets near seeds apart.
_SEEDING = f"""integer seed, skipped, drawn;
initial if ($value$plusargs("{SEED_PLUSARG}=%d", seed)) begin
    seed = (seed + 1) * 32'h9e3779b1; skipped = seed[15:0]; drawn = $urandom(seed);
    {{}}
end"""
_SKIP_DRAWS = "repeat (skipped) drawn = $random;"  # With no argument it has one sequence, and no way to be seeded.
_BARE_RANDOM = re.compile(r"\$random\b(?!\s*\(\s*[^\s)])")


def harness_module(body: str = "", tick: int = 0) -> str:
    """The finest precision in a design sets what %t prints, so ours is as coarse as its delay allows."""
    return f"`timescale {format_exponent(tick)}/{format_exponent(tick)}\nmodule {HARNESS_MODULE};\n{body}\nendmodule\n"


def harness(sources: Sources, duration: str, *, dump: bool, words: Sequence[str] = ()) -> str:
    dumping = " ".join(f"$dumpvars(0, {name});" for name in (*sources.tops, *words))
    lines, tick = [f"initial begin {fenced(dumping)} end"] if dump else [], 0
    if duration.strip():
        ticks, tick = duration_ticks(sources, duration)
        announce = fenced(f'$write("{DURATION_REACHED}");')
        # The toggles let everything else that happens at that time go first.
        lines.append(
            f"reg turn = 0; initial begin #(64'd{ticks}); repeat (8) begin turn <= !turn; @(turn); end "
            f"{announce} $finish(0); end"
        )
    draws = any(_BARE_RANDOM.search(source.text) for source in sources.files.values())
    return harness_module("\n".join([*lines, _SEEDING.format(_SKIP_DRAWS if draws else "")]), tick)


def duration_ticks(sources: Sources, duration: str) -> tuple[int, int]:
    """How many ticks, and a tick as a power of ten."""
    number, unit = parse_time(duration)
    seconds = number * (unit or UNITS["ns"])
    tick = next((it for it in range(0, sources.precision, -1) if seconds % Fraction(10) ** it == 0), sources.precision)
    ticks = math.ceil(seconds / Fraction(10) ** tick)
    if not 0 < ticks * 10 ** (tick - sources.precision) < 1 << 63:
        raise IccoderError(f"The duration {duration!r} is out of range; give one such as 500ns, or none.")
    return ticks, tick
