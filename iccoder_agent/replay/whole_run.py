"""Every process of a design, executed over the whole recorded run, with its small arrays rebuilt from their writes.

A dump seldom holds arrays, yet a cache's tags or a queue's flags decide what runs. So each bit of each word is held
from one write to the next. A large array stays noise: it mostly holds data, of which only the addresses matter here.
"""

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.model import Model, Process
from iccoder_agent.replay.bit_slices import Slices, chosen, held
from iccoder_agent.replay.execution import Execution, waits
from iccoder_agent.replay.samples import LARGEST_ARRAY, Samples

_PASSES = 3  # An array's writes may depend on arrays. Each pass mends one more level of that.


class WholeRun:
    def __init__(self, model: Model, samples: Samples) -> None:
        self.model, self.samples = model, samples
        self._executions: dict[Process, Execution] = {}
        arrays = [signal for signal in model.signals if signal.dimensions and self._can_rebuild(signal)]
        for signal in arrays:
            samples.arrays[signal] = self._loaded(signal)
        for _ in range(_PASSES):
            rebuilt = {signal: self._rebuilt(signal) for signal in arrays}
            changed = {signal for signal in arrays if rebuilt[signal] != samples.arrays[signal]}
            samples.arrays |= rebuilt
            stale = {process for process in self._executions if not changed.isdisjoint(process.reads)}
            self._executions = {process: it for process, it in self._executions.items() if process not in stale}
            arrays = [it for it in arrays if any(site.process in stale for site in model.drivers.get(it, ()))]

    def execution(self, process: Process) -> Execution:
        if process not in self._executions:
            self._executions[process] = Execution(self.samples, process)
        return self._executions[process]

    def _can_rebuild(self, array: Signal) -> bool:
        writers = {site.process for site in self.model.drivers.get(array, ())}
        is_drawn = any(it.in_bench and (waits(it) or (it.problem and it.kind == "initial")) for it in writers)
        is_filled = bool(writers) or array.name in self.model.contents
        return array.width <= LARGEST_ARRAY and is_filled and not is_drawn and not self.samples.is_dumped(array)

    def _loaded(self, array: Signal) -> Slices:
        bits = [0] * array.width
        for position, word in self.model.contents.get(array.name, {}).items():
            for offset, digit in enumerate(reversed(word[-array.word :]), position * array.word):
                if digit == "1" and offset < array.width:
                    bits[offset] = self.samples.always
        return bits

    def _rebuilt(self, array: Signal) -> Slices:
        always = self.samples.always
        bits, written = [bit & 1 for bit in self._loaded(array)], [1] * array.width
        for process in dict.fromkeys(site.process for site in self.model.drivers.get(array, ())):
            delay = process.kind == "clocked"
            for write in self.execution(process).writes.get(array, ()):
                value = [bit << delay for bit in write.value]
                for low, instants in write.visit.evaluator.offsets(write.target, write.visit.mask):
                    if 0 <= low <= array.width - len(value):
                        part, mask = slice(low, low + len(value)), instants << delay & always
                        bits[part] = chosen(mask, value, bits[part])
                        written[part] = [it | mask for it in written[part]]
        return [held(bit, mask, always) for bit, mask in zip(bits, written, strict=True)]
