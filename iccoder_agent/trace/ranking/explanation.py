"""Puts a ranked line and its path to the failure into words and values."""

from iccoder_agent.design.expressions import Expr, Ref, Select
from iccoder_agent.design.logic import unknown_mask
from iccoder_agent.design.sources import Sources
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.mismatch import Mismatch
from iccoder_agent.replay.recording import Recording
from iccoder_agent.replay.values import show
from iccoder_agent.trace.ranking.influence import value_of
from iccoder_agent.trace.ranking.replay_lines import RankedLine
from iccoder_agent.trace.ranking.slicing import Cause, Slice
from iccoder_agent.trace.result import Link, Suspect

_MOST_VALUES = 5


class Explanation:
    """Reads from the replay the values that a suspect or a chain shows."""

    def __init__(self, replay: Replay, recording: Recording, sources: Sources) -> None:
        self._replay, self._recording, self._sources = replay, recording, sources

    def suspect(self, line: RankedLine) -> Suspect:
        source = self._sources.line(*line.place).strip()
        if line.cause is None:
            return Suspect(*line.place, line.reason, source, score=line.score)
        time = self._replay.times[line.cause.event.step]
        return Suspect(
            *line.place,
            line.reason,
            source,
            f"at {self._recording.dump.time(time)}: {self._values(line.cause)}",
            time,
            line.score,
        )

    def chain(self, cause: Cause | None) -> list[Link]:
        links: list[Link] = []
        while cause:
            site, signal = cause.event.site, cause.signal
            is_passage = (
                site.kind in ("port", "argument") or signal.temporary or (site.kind == "test" and not cause.missed)
            )
            if not links or not is_passage:
                remark = ", not assigned" if cause.missed else ", by this condition" if site.kind == "test" else ""
                link = Link(
                    self._recording.names.shown(signal.name),
                    self._replay.times[cause.event.step],
                    self._result(cause),
                    site.span.file,
                    site.span.line,
                    remark,
                )
                if not links or (link.signal, link.time) != (links[-1].signal, links[-1].time):
                    links.append(link)
            cause = cause.effect
        return links

    def notes(self, found: Slice, mismatch: Mismatch) -> list[str]:
        """Where the replay cannot be trusted, and when the testbench looks like the culprit."""
        replay, recording, time = self._replay, self._recording, self._recording.dump.time
        in_slice = {cause.signal for causes in found.causes.values() for cause in causes}
        notes = [*self._bench_notes(found, mismatch), *replay.notes]
        if differing := [(signal, step) for signal, step in replay.disagreements().items() if signal in in_slice]:
            names = ", ".join(f"{signal.name} at {time(replay.times[step])}" for signal, step in differing[:3])
            notes.append(
                f"The replay differs from the dump for {names}; the dump's values were used. "
                "A race, a delay or stale sources can cause this."
            )
        for process in dict.fromkeys(site.process for site in found.static):
            place, names = f"{process.span.file}:{process.span.line}", ", ".join(it.leaf for it in process.writes[:3])
            notes.append(
                f"{place} cannot be replayed because {replay.machine.skipped[process]}; "
                f"{names} has only its static cone."
            )
        if recording.misfits:
            notes.append(
                f"{recording.misfits[0].name} has another width in the dump; check the parameters and the sources."
            )
        lacking = {origin.signal for origin in found.origins if origin.signal in replay.machine.inputs} | in_slice
        lacking = {signal for signal in lacking if signal not in recording.dumped and not signal.temporary}
        if lacking:
            notes.append(
                f"Not in the dump, so known only from the replay: {', '.join(sorted({it.leaf for it in lacking})[:5])}."
            )
        if replay.times[0]:
            notes.append(f"The replay starts at {time(replay.times[0])}; an earlier cause would be missed.")
        return notes

    def _bench_notes(self, found: Slice, mismatch: Mismatch) -> list[str]:
        replay, notes = self._replay, []
        blame = "The testbench may be the culprit:"
        if replay.sampled_after_the_edge:
            notes.append(
                f"{blame} it changes inputs at the clock edge, and the design saw the new values. Drive them with <=."
            )
        for origin in found.origins if unknown_mask(mismatch.actual) else ():
            drivers = replay.machine.model.drivers.get(origin.signal, [])
            if origin.is_unknown and drivers and all(site.process.in_bench for site in drivers):
                notes.append(
                    f"{blame} it leaves the input {origin.signal.leaf} unknown "
                    f"at {self._recording.dump.time(replay.times[origin.step])}."
                )
                break
        signal = replay.machine.model.by_name[mismatch.signal]
        if mismatch.expected is not None and unknown_mask(mismatch.expected):
            notes.append(f"{blame} its own expected value is unknown.")
        elif (
            mismatch.before
            and mismatch.expected is not None
            and self._recording.at(signal, mismatch.time) == mismatch.expected
        ):
            edge = (
                replay.fired[replay.step_at(mismatch.time)]
                and replay.times[replay.step_at(mismatch.time)] == mismatch.time
            )
            if edge:
                notes.append(
                    f"{signal.leaf} takes the expected value at that very edge: "
                    "the design is a cycle late, or the testbench samples too early."
                )
        return notes

    def _values(self, cause: Cause) -> str:
        event = cause.event
        read: dict[str, str] = {}
        pending: list[Expr] = list(reversed(event.site.inputs))
        while pending:
            node = pending.pop()
            if isinstance(node, Ref | Select) and node.reads():
                text = (
                    self._sources.files[node.span.file].text[node.span.start : node.span.end].strip("() ")
                    if node.span
                    else ""
                )
                read[text or node.reads()[0].leaf] = show(value_of(node, event.state), node.width)
            else:
                pending += reversed(node.operands)
        inputs = ", ".join(f"{name}={value}" for name, value in list(read.items())[:_MOST_VALUES])
        if event.site.kind == "test":
            outcome = "unknown" if unknown_mask(event.result) else str(bool(event.result)).lower()
        else:
            outcome = f"{cause.signal.leaf}{' stays ' if cause.missed else '='}{self._result(cause)}"
        return f"{inputs} → {outcome}" if inputs else outcome

    def _result(self, cause: Cause) -> str:
        signal, event = cause.signal, cause.event
        writes = [write for write in event.result if write[0] == signal.slot] if isinstance(event.result, tuple) else []
        if signal.word == signal.width:
            value = self._replay.states[event.step][signal.slot]
            return show(writes[0][2] if writes and not writes[0][1] else value, signal.width)
        if not writes:
            return "unchanged"
        offset = (~writes[0][1] & -~writes[0][1]).bit_length() - 1
        return show(writes[0][2] >> offset, signal.word) + " in one word"
