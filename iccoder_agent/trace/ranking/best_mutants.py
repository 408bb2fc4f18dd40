"""The mutants most worth a real simulation, best first, as the replay sees them."""

from collections.abc import Sequence
from dataclasses import replace

from iccoder_agent.design.model import Model
from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.trace.failures.bench_checks import BenchChecks
from iccoder_agent.trace.ranking.mutation_analysis import MutantResult
from iccoder_agent.trace.ranking.replay_lines import cure_score
from iccoder_agent.trace.result import RankedMutant

# What a mutant keeps of its priority when it cured nothing: the less the replay can judge, the more.
_UNCURED, _UNCURED_WHEN_BLIND = 0.25, 0.7
_INERT = 0.02  # It changed no value before the failure, so no testbench could have told it from the design.
_UNDECIDED = 0.7  # It was not run to the end, or it changed the outputs in a way that may be right.
# These operators make many mutants at each site, so each one is less likely.
_PLENTIFUL_OPERATORS = ("signal", "missing term", "missing choice", "missing statement", "target", "value")
_PLENTIFUL = 0.7


def best_mutants(
    results: Sequence[MutantResult], model: Model, sources: Sources, first: Mismatch, most: int
) -> list[RankedMutant]:
    """Those that cured a failure come first. None holds anything of the replay, so they can leave the worker."""
    # The replay cannot see a testbench that waits for the design, nor judge a failure that was only inferred.
    is_blind = BenchChecks(model).awaited() or first.expected is None
    uncured = _UNCURED_WHEN_BLIND if is_blind else _UNCURED
    in_design = (result for result in results if result.mutant.file not in sources.bench_files)
    best = sorted(in_design, key=lambda result: _worth(result, uncured), reverse=True)[:most]
    return [RankedMutant(replace(it.mutant, variants=None), it.quality, it.nearness) for it in best]


def _worth(result: MutantResult, uncured: float) -> float:
    outcome = result.outcome
    if result.quality:
        return 1 + cure_score(result)
    worth = result.initial_priority * (_PLENTIFUL if result.mutant.operator in _PLENTIFUL_OPERATORS else 1)
    if outcome is None or outcome.abandoned or outcome.moved or outcome.is_harmless_change:
        return max(worth * uncured, _UNDECIDED * result.priority * worth / result.initial_priority)
    if result.mutant.operator == "width":  # A widened input gets no new bits from the dump, so the replay cannot tell.
        return worth
    return worth * (_INERT if outcome.is_inert else uncured)
