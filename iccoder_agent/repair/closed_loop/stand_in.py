"""Rewrites a test so that Verilator runs it as Icarus did, and fast."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache

from iccoder_agent.design.index import SourceFile
from iccoder_agent.design.scan import mask, scan, substituted
from iccoder_agent.design.sources import Sources
from iccoder_agent.mutate.schemata import PACKAGE
from iccoder_agent.repair.closed_loop.delays import (
    with_exact_times,
    with_forks_for_repeats,
    with_plain_delays,
    with_wide_delays,
)
from iccoder_agent.repair.closed_loop.disabling import with_jumps_for_disable
from iccoder_agent.repair.closed_loop.draws import drawing_functions, with_ordered_draws
from iccoder_agent.repair.closed_loop.floating import with_floating_twins
from iccoder_agent.repair.closed_loop.generate_blocks import with_whole_paths
from iccoder_agent.repair.closed_loop.idioms import (
    with_certain_pops,
    with_open_drains,
    with_returns,
    with_whole_branches,
    without_class_names,
    without_increments_in_assertions,
)
from iccoder_agent.repair.closed_loop.loops import with_breaks_for_calls, with_endless_loops, with_named_foreach
from iccoder_agent.repair.closed_loop.outlining import (
    OPAQUE_ONE,
    always_inlined,
    with_outlined_subroutines,
    with_rolled_loops,
)
from iccoder_agent.repair.closed_loop.output_delays import (
    with_delays_as_processes,
    with_gates_as_assignments,
    without_output_delays,
)
from iccoder_agent.repair.closed_loop.recursion import with_unrolled_recursion
from iccoder_agent.repair.closed_loop.refusals import (
    OUTLINING,
    UNNAMED_BLOCK,
    Refusal,
    with_blocking_writes,
    with_fitted_outputs,
)
from iccoder_agent.repair.closed_loop.scheduling import (
    FLAGS,
    LANDED,
    STARTED,
    with_heeded_sensitivity,
    with_landing,
    with_late_writes,
    with_settled_waits,
)
from iccoder_agent.sim.case import Seed

_FILE = f"{PACKAGE}.sv"
_MOST_BENCHES = 16  # Files whose rewrites are kept, since every batch has the same.
_RANDOM = re.compile(r"\$(u?random|urandom_range|dist_uniform)\b(\s*\(\s*\)|\s*\((?=((?:[^(),]|\([^()]*\))*)))?")
_BENCH_IDIOMS = (
    with_exact_times, with_floating_twins, with_plain_delays, with_wide_delays, with_settled_waits,
    with_jumps_for_disable, with_heeded_sensitivity, with_whole_branches, with_late_writes, with_certain_pops,
    with_open_drains, without_increments_in_assertions,
)  # fmt: skip
# Verilator's own generator gives other numbers, and so another test. A seed is passed twice, since Verilator 5.052
# takes an `inout` for a mere write, and drops the seed's first value.
_GENERATOR = """
function automatic integer random_from(input integer old, output integer seed);
  seed = $c32("iccoder_next(", old, ")");
  return $c32("iccoder_random(", seed, ")");
endfunction
function automatic int unsigned urandom_from(input integer old, output integer seed);
  return random_from(old, seed) ^ 32'h8000_0000;
endfunction
function automatic integer dist_uniform_from(input integer old, output integer seed, input integer low, high);
  seed = low < high ? $c32("iccoder_next(", old, ")") : old;
  return $c32("iccoder_between(", seed, ",", low, ",", high, ")");
endfunction
function automatic integer random(); return random_from(random_seed, random_seed); endfunction
function automatic int unsigned urandom(); return urandom_from(urandom_seed, urandom_seed); endfunction
function automatic int unsigned urandom_range(int unsigned one, int unsigned other = 0);
  urandom_seed = $c32("iccoder_next(", urandom_seed, ")");
  return $c32("iccoder_range(", urandom_seed, ",", one, ",", other, ")");
endfunction
"""


def with_schemata(
    sources: Sources,
    texts: Mapping[str, str],
    selectors: int,
    seed: Seed,
    *,
    keeps_delays: bool,
    refused: Collection[Refusal],
) -> Sources:
    """Without `keeps_delays`, `q <= #1 d` loses its delay, which seldom matters and triples a trial's time."""
    files, refused, for_icarus = {}, frozenset(refused), sources.predefined == "__ICARUS__"
    benches = {path: texts.get(path, it.text) for path, it in sources.files.items() if path in sources.bench_files}
    if for_icarus:
        benches = {path: _buildable(path, text, refused) for path, text in benches.items()}
    drawing = tuple(drawing_functions(benches.values()).items())
    for path, source in sources.files.items():
        text = benches.get(path) or texts.get(path, source.text)
        if path in sources.bench_files:
            text = _bench(text, refused, drawing, for_icarus)
        else:
            text = with_returns(_with_own_names(text) if for_icarus else text)
        if "#" in text:
            text = with_gates_as_assignments(text)
            text = text if keeps_delays else without_output_delays(text, is_bench=path in sources.bench_files)
            text = with_delays_as_processes(text)
        files[path] = source if text == source.text else SourceFile(path, text, scan(text))
    if any(LANDED in source.text or STARTED in source.text for source in files.values()):
        files = {path: with_landing(source, sources.tops[0]) for path, source in files.items()}
    # It is read first, so the other files take the branches that they took for the test's own simulator.
    package = ("" if sources.predefined == "VERILATOR" else "`undef VERILATOR\n") + _package(selectors, seed)
    files[_FILE] = SourceFile(_FILE, package, scan(package))
    defines = {sources.predefined: "1", **sources.defines} if sources.predefined != "VERILATOR" else sources.defines
    return replace(
        sources, files=files, order=(_FILE, *sources.order), defines=defines, given_timescale=sources.timescale
    )


@lru_cache(maxsize=_MOST_BENCHES)
def _bench(text: str, refused: frozenset[Refusal], drawing: tuple[tuple[str, str], ...], for_icarus: bool) -> str:
    if OUTLINING not in refused:
        text = with_rolled_loops(with_outlined_subroutines(text, refused))
    if not for_icarus:
        return with_returns(text)
    text = with_returns(_with_own_names(with_ordered_draws(text, dict(drawing))))
    for rewrite in _BENCH_IDIOMS:
        text = rewrite(text)
    return text


def _with_own_names(text: str) -> str:
    if "random" in text or "$dist_" in text:
        text = substituted(_RANDOM.finditer(mask(text)), _own_generator, text)
    return without_class_names(text)


@lru_cache(maxsize=_MOST_BENCHES)
def _buildable(path: str, bench: str, refused: frozenset[Refusal]) -> str:
    """These rewrites add calls and statements, which the others must see."""
    bench = with_blocking_writes(path, with_fitted_outputs(path, bench, refused), refused)
    inlined = always_inlined(bench)
    bench = with_unrolled_recursion(bench, lambda name: OUTLINING in refused or name in inlined)
    bench = with_named_foreach(bench) if UNNAMED_BLOCK in refused else bench
    bench = with_forks_for_repeats(bench)
    return with_whole_paths(with_breaks_for_calls(with_endless_loops(bench)))


def _package(selectors: int, seed: Seed) -> str:
    random_seed, urandom_seed = _seeds(seed)
    lines = [f"package {PACKAGE};", f"integer random_seed = 32'd{random_seed}, urandom_seed = 32'd{urandom_seed};"]
    lines += (f'int s{number} = $c32("iccoder_selector({number}, &", s{number}, ")");' for number in range(selectors))
    return "\n".join([*lines, FLAGS, OPAQUE_ONE, _GENERATOR, "endpackage\n"])


def _seeds(seed: Seed) -> tuple[int, int]:
    """As `sim.harness` leaves them."""
    if seed is None:
        return 0, 0

    def following(state: int) -> int:
        return (69069 * (state or 259341593) + 1) % 2**32

    mixed, state = (seed + 1) * 0x9E3779B1 % 2**32, 0
    for _ in range(mixed & 0xFFFF):
        state = following(state)
    return state, following(mixed)


def _own_generator(call: re.Match[str]) -> str:
    has_arguments = bool(call[2]) and not call[2].endswith(")")
    if call[1] == "urandom_range" or not has_arguments:
        return f"{PACKAGE}::{call[1]}{'(' if has_arguments else '()'}"
    return f"{PACKAGE}::{call[1]}_from({' '.join(call[3].split())}, "
