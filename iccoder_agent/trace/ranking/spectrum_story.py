"""Puts a line that the spectrum ranks, and its path to the failure, into words and values from the dump."""

import math

from iccoder_agent.design.expressions import Signal
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.model import Site
from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.bit_slices import earliest
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.values import show
from iccoder_agent.trace.ranking import suspiciousness
from iccoder_agent.trace.ranking.spectrum import Spectrum
from iccoder_agent.trace.ranking.spectrum_lines import SpectrumLine
from iccoder_agent.trace.result import Link, Suspect

_MOST_VALUES = 5
_MOST_LINKS = 24


class SpectrumStory:
    def __init__(self, spectrum: Spectrum, recording: Recording, sources: Sources) -> None:
        self._spectrum, self._recording, self._sources = spectrum, recording, sources
        self._times = spectrum.samples.times

    def suspect(self, line: SpectrumLine, score: float) -> Suspect:
        instant, footprint = _instant(line), line.footprint
        count, total = sum(map(bool, footprint.hits)), len(footprint.hits)
        failures = "the failure" if total == 1 else f"{count} of {total} failures"
        elsewhere = f"in {footprint.harmless} other cycles" if footprint.harmless > 1 else "hardly anywhere else"
        reason = f"{line.summary} would act on the way to {'the hang' if self._spectrum.is_hang else failures}"
        read = [
            it
            for it in self._site(line).reads
            if it in self._recording.dumped and not it.dimensions and not it.temporary
        ]
        values = ", ".join(f"{it.leaf}={self._value(it, instant)}" for it in read[:_MOST_VALUES])
        time = self._times[instant] + 1
        return Suspect(
            *line.place,
            f"{reason}, and {elsewhere}",
            self._sources.line(*line.place).strip(),
            f"at {self._recording.dump.time(time)}{': ' + values if values else ''}",
            time,
            score,
        )

    def chain(self, line: SpectrumLine) -> list[Link]:
        """The suspect, then each register and memory that the failing value passed through afterwards."""
        start, first, data = _instant(line), self._site(line), self._spectrum.failing[0]
        steps = [
            (start + earliest(later), site.number, site)
            for site in data.by_cost
            if isinstance(site, Site) and site.kind == "assign" and site.process.kind == "clocked"
            if site is not first and not site.writes[0].temporary
            if (site.writes[0].dimensions or not site.process.in_bench) and (later := data.instants(site, 0) >> start)
        ]
        links = [self._link(site, instant) for instant, _, site in sorted(steps)[-_MOST_LINKS:]]
        return [self._link(first, start), *links] if first.writes else links

    def departures(self) -> list[Mismatch]:
        """For each check that failed late, the output by which its value last left the design, or first as an X."""
        spectrum, found = self._spectrum, []
        for check, data in zip(spectrum.checks, spectrum.failing, strict=True):
            ports = [
                (mask.bit_length(), site.writes[0].width, -site.number, site.writes[0], mask, site)
                for site in data.by_cost
                if isinstance(site, Site) and site.kind == "port" and site.writes[0].in_bench
                if site.writes[0] in self._recording.dumped and not any(it.in_bench for it in site.reads)
                if (mask := data.instants(site, 0))
            ]
            if check.test and ports and not check.is_hang:
                _, width, _, output, mask, port = max(ports)
                read = data.data_bits[port] or -1  # The rest of a bus may be X and do no harm.
                times = [time for time, bit in zip(self._times, f"{mask:b}"[::-1], strict=False) if bit == "1"]
                time = next((it for it in times if unknown_mask(self._recording.at(output, it)) & read), times[-1])
                place = f"{check.test.span.file}:{check.test.span.line}"
                how = (
                    f"{place} failed at {self._recording.dump.time(check.time)}, on a value that came from this output"
                )
                value = self._recording.at(output, time)
                found.append(Mismatch(output.name, width, time + 1, value, checked=read, inferred=how))
        return sorted(found, key=lambda mismatch: mismatch.time)

    def notes(self) -> list[str]:
        spectrum, time = self._spectrum, self._recording.dump.time
        made, notes = time(self._times[spectrum.made[0]] + 1), []
        if spectrum.is_hang:
            notes.append(f"The testbench gave up waiting; part of the design has stood still since about {made}.")
        if not spectrum.samples.is_whole:
            notes.append("The middle of this long run was left out, so a cause there would be missed.")
        return notes

    def _site(self, line: SpectrumLine) -> Site:
        """Of the instances that have the line, the one that is nearest in a failure's slice at that instant."""
        instant, costs = _instant(line), {}
        for copy in line.copies:
            graded = (pair for found in self._spectrum.failing for pair in found.by_cost.get(copy, {}).items())
            costs[copy] = min((cost for cost, mask in graded if mask >> instant & 1), default=math.inf)
        return min(costs, key=costs.__getitem__)

    def _link(self, site: Site, instant: int) -> Link:
        signal, after = site.writes[0], min(instant + (site.process.kind == "clocked"), len(self._times) - 1)
        is_dumped = signal in self._recording.dumped and not signal.dimensions
        value = self._value(signal, after) if is_dumped else "(not in the dump)"
        name = self._recording.names.shown(signal.name)
        return Link(name, self._times[instant] + 1, value, site.span.file, site.span.line)

    def _value(self, signal: Signal, instant: int) -> str:
        return show(self._recording.at(signal, self._times[instant]), signal.width)


def _instant(line: SpectrumLine) -> int:
    return max(next(filter(None, line.footprint.hits)), key=suspiciousness.closeness).instant
