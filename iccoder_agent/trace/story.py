"""A trace as a short causal story for a model or a person."""

from typing import Any

from iccoder_agent.design.logic import digits
from iccoder_agent.sim.report import heading
from iccoder_agent.trace.result import WEAK_BELOW, Debugged, LevelEntry, Suspect, Trace
from iccoder_agent.wave.times import format_time

MOST_CHARACTERS = 5200  # About 2,000 tokens of text this dense in numbers and names.
_LONGEST_LINE = 260


def trace_json(trace: Trace) -> dict[str, Any]:
    return {
        "mismatches": [
            {
                "signal": mismatch.signal,
                "time": mismatch.time,
                "expected": None if mismatch.expected is None else digits(mismatch.expected, mismatch.width),
                "actual": digits(mismatch.actual, mismatch.width),
                "inferred": mismatch.inferred,
            }
            for mismatch in trace.mismatches
        ],
        "levels": [[name for entry in level for name in entry.names] for level in trace.levels],
        "suspects": [suspect.as_json() for suspect in trace.suspects],
        "weakEvidence": trace.is_weak,
        "chain": [vars(link) for link in trace.chain],
        "loop": trace.loop
        and {"time": trace.loop.time, "signals": trace.loop.signals, "inferred": trace.loop.inferred},
        "warnings": [warning.as_json() for warning in trace.warnings],
        "notes": trace.notes,
        "frontend": trace.frontend,
    }


def tell(trace: Trace, *, with_levels: bool = True) -> str:
    for suspects, entries in ((5, 10), (5, 6), (5, 3), (3, 2), (2, 1)):
        lines = [*_loop(trace), *_failure(trace), *_suspects(trace.suspects[:suspects]), *_chain(trace)]
        lines += _warnings(trace, suspects)
        lines += (f"Note: {note}" for note in trace.notes[:6])
        lines += _levels(trace.levels[:7], entries) if with_levels else []
        text = "\n".join(line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 1] + "…" for line in lines)
        if len(text.encode()) <= MOST_CHARACTERS:
            break
    return text


def debugged_json(found: Debugged) -> dict[str, Any]:
    fixes = [
        {"file": fix.file, "line": fix.line, "summary": fix.summary, "diff": fix.patch, "alsoPasses": fix.also_passes}
        | {"confidence": fix.confidence, "reason": fix.ambiguity, "origin": fix.origin}
        for fix in found.fixes
    ]
    traced = trace_json(found.trace) if found.trace else {"suspects": []}
    return traced | {
        "verdict": found.verdict,
        "reason": found.reason,
        "simulator": found.simulator,
        "test": found.case.name,
        "seed": found.case.seed,
        "vcdPaths": [found.dump] if found.dump else [],
        "fixes": fixes,
        "simulations": found.simulations,
        "simulationsToFirstFix": found.simulations_to_first_fix,
        "notes": [*traced.get("notes", []), *found.notes],
    }


def tell_debugged(found: Debugged, *, with_levels: bool) -> str:
    assert found.trace
    lines = heading(found.case, found.verdict, found.reason)
    lines += [
        f"Dump: {found.dump}",
        tell(found.trace, with_levels=with_levels),
        *(f"Note: {note}" for note in found.notes),
    ]
    for number, fix in enumerate(found.fixes, 1):
        also = f"; it also passes {', '.join(fix.also_passes)}" if fix.also_passes else ""
        lines.append(f"Fix {number}: {fix.file}:{fix.line}: {fix.summary}{also}")
        if fix.ambiguity:
            lines.append(f"    Ambiguous: {fix.ambiguity}.")
        if number == 1:
            lines.append(fix.diff.removesuffix("\n"))
    if found.fixes:
        lines.append(
            f"Found in {found.simulations} simulations. Each passes these tests, which is not proof that it is right."
        )
    elif found.simulations:
        lines.append(f"No edit passed in {found.simulations} simulations; the suspects are ranked by what they showed.")
    return "\n".join(lines)


def _loop(trace: Trace) -> list[str]:
    if not (loop := trace.loop):
        return []
    through = f" through {', '.join(loop.signals)}" if loop.signals else ""
    lines = [f"Time stopped {loop.when}, in a zero-delay loop{through}."]
    return lines + ([f"  Inferred: {loop.inferred}."] if loop.inferred else [])


def _warnings(trace: Trace, most: int) -> list[str]:
    more = len(trace.warnings) - most
    return [*map(str, trace.warnings[:most]), *([f"… and {more} more warnings"] if more > 0 else [])]


def _failure(trace: Trace) -> list[str]:
    if trace.loop and trace.loop.is_the_only_failure:
        return []
    first, later = trace.mismatches[0], trace.mismatches[1:]
    lines = [f"Failure at {format_time(first.time, trace.tick)}: {first.describe()}."]
    if first.inferred:
        lines.append(f"  Inferred: {first.inferred}.")
    if later:
        names = ", ".join(dict.fromkeys(mismatch.signal.rpartition(".")[2] for mismatch in later))
        lines.append(f"  {len(later)} more, on {names}, up to {format_time(later[-1].time, trace.tick)}.")
    return lines


def _suspects(suspects: list[Suspect]) -> list[str]:
    is_weak = bool(suspects) and suspects[0].score < WEAK_BELOW
    heading = "The evidence is weak, so this order is a guess. Suspects:" if is_weak else "Suspects, best first:"
    lines = [heading] if suspects else []
    for rank, suspect in enumerate(suspects, 1):
        lines += [f"{suspect.place}: #{rank}{'?' if is_weak else ''} {suspect.source[:120]}", f"    {suspect.reason}"]
        lines += [f"    {suspect.values}"] if suspect.values and rank <= 3 else []
    return lines


def _chain(trace: Trace) -> list[str]:
    lines = [
        f"  {format_time(link.time, trace.tick)} {link.signal} = {link.value} ({link.file}:{link.line}){link.remark}"
        for link in trace.chain
    ]
    if len(lines) > 9:
        lines[4:-4] = [f"  … {len(lines) - 8} more steps"]
    return ["From cause to symptom:", *lines] if lines else []


def _levels(levels: list[list[LevelEntry]], most: int) -> list[str]:
    lines = []
    for depth, level in enumerate(levels):
        lines.append(f"Level {depth}:")
        for entry in level[:most]:
            by_file: dict[str, list[str]] = {}
            for file, line in entry.places[:8]:
                by_file.setdefault(file, []).append(str(line))
            places = " ".join(f"{file}:{','.join(numbers)}" for file, numbers in by_file.items())
            lines.append(f"  {entry.names[0]} = {entry.history} ({places or 'not driven in the design'})")
        if len(level) > most:
            lines.append(
                f"  and {len(level) - most} more: "
                + ", ".join(entry.names[0].rpartition(".")[2] for entry in level[most:])
            )
    return lines
