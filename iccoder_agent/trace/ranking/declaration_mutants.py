"""Which declarations, parameters and timing controls are worth mutating. Each costs an elaboration, so few are."""

from collections.abc import Iterator

from iccoder_agent.design.expressions import Const, Signal, is_op
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.model import Site
from iccoder_agent.mutate.declarations import DeclarationMutator
from iccoder_agent.mutate.mutant import Mutant
from iccoder_agent.mutate.surroundings import Surroundings
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.trace.ranking.findings import Finding

NearMutants = Iterator[tuple[Mutant, float]]  # Each with its nearness to the failure.

# The least prior at which a mutant counts as indicated. For timing, only the repair of a race or a sensitivity list.
_LIKELY_WIDTH, _LIKELY_PARAMETER, _LIKELY_TIMING = 0.4, 0.6, 0.9
# Nearness, where the evidence names the signal but no width, or only a line that uses the parameter.
_SIGNAL_OF_A_FAULT, _PARAMETER_OF_A_CURE = 0.9, 0.8
_TELLING_VALUE = 2  # Zeros and ones are everywhere.
_CANNOT_OVERFLOW = 0.5  # The width of a signal that holds no sum or shift is seldom wrong.


class DeclarationMutants:
    def __init__(self, around: Surroundings) -> None:
        self._model, self._mutator = around.model, DeclarationMutator(around)

    def indicated(self, findings: list[Finding], nearness: dict[Site, float], helped: list[Site]) -> NearMutants:
        """Those that a structural fault points at, and the parameters of lines where a mutant helped."""
        for finding in findings:
            if finding.signal and finding.width:
                yield from ((mutant, 1.0) for mutant in self._mutator.widened(finding.signal, finding.width))
            if finding.signal:
                yield from (
                    (mutant, _SIGNAL_OF_A_FAULT)
                    for mutant in self._of_signal(finding.signal)
                    if mutant.prior >= _LIKELY_WIDTH
                )
            if finding.constant:
                values = self._mutator.of_constant(finding.constant)
                yield from ((mutant, 1.0) for mutant in values if mutant.prior >= _LIKELY_PARAMETER)
        for site in nearness:
            yield from ((mutant, 1.0) for mutant in self._of_timing(site) if mutant.prior >= _LIKELY_TIMING)
        for constant in (constant for site in helped for constant in _constants(site)):
            yield from (
                (mutant, _PARAMETER_OF_A_CURE)
                for mutant in self._mutator.of_constant(constant)
                if mutant.prior >= _LIKELY_PARAMETER
            )

    def expected(self, mismatch: Mismatch, nearness: dict[Site, float]) -> NearMutants:
        """Where the wrong value is one of the design's constants, as an ID or a table's entry is, the expected one."""
        if isinstance(mismatch.expected, int) and not unknown_mask(mismatch.expected):
            values = (site.value for site in nearness if site.value)
            for node in (node for value in values for node in value.walk() if isinstance(node, Const)):
                if _TELLING_VALUE <= node.bits == mismatch.actual and mismatch.expected >> node.width == 0:
                    yield from ((mutant, 1.0) for mutant in self._mutator.given(node, mismatch.expected))

    def others(self, nearness: dict[Site, float]) -> NearMutants:
        farthest_first = list(reversed(nearness.items()))
        constants = {it.declared: (it, near) for site, near in farthest_first for it in _constants(site)}
        for constant, near in constants.values():
            yield from ((mutant, near) for mutant in self._mutator.of_constant(constant))
        signals = {it.declared: (it, near) for site, near in farthest_first for it in (*site.reads, *site.writes)}
        for signal, near in signals.values():
            yield from (
                (mutant, near * (1 if self._may_overflow(signal) else _CANNOT_OVERFLOW))
                for mutant in self._of_signal(signal)
            )
        for site, near in nearness.items():
            yield from ((mutant, near) for mutant in self._of_timing(site))

    def _of_timing(self, site: Site) -> list[Mutant]:
        return [*self._mutator.of_assignment(site), *self._mutator.of_timing(site.process)]

    def _of_signal(self, signal: Signal) -> Iterator[Mutant]:
        yield from self._mutator.of_signal(signal)
        for constant in self._mutator.width_parameters(signal):
            yield from (mutant for mutant in self._mutator.of_constant(constant) if "+" in mutant.splices[0].text)

    def _may_overflow(self, signal: Signal) -> bool:
        values = (site.value for site in self._model.drivers.get(signal, ()) if site.value)
        return signal.width > 1 and any(is_op(node, "+", "-", "*", "<<") for value in values for node in value.walk())


def _constants(site: Site) -> list[Const]:
    return [node for root in site.inputs for node in root.walk() if isinstance(node, Const) and node.declared]
