"""Scores fault localisation, and with --fix the fix search, on labelled bugs or on bugs injected into any design.

Exits with 1 if a fix was false or the product gave no answer.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from benchmark.designs import BenchmarkError, Bug, Design, labelled_bugs
from benchmark.injector import candidate_bugs
from benchmark.scoring import PLAIN_SECONDS, NoAnswer, score, summary, verdict

_TRIES_PER_BUG = 30


def injected_bugs(design: Design, count: int, seed: int) -> Iterator[tuple[Design, Bug]]:
    """Only bugs that compile, end and fail, and at most one on a line."""
    for name in (design.rtl, design.testbench):
        if Path(name).is_absolute() or not (design.root / name).exists():
            raise BenchmarkError(f"{name} is not in {design.root}; give RTL and TB relative to the workspace.")
    start = time.monotonic()
    with design.copy() as root:
        correct = design.run_plainly(root, PLAIN_SECONDS)
    seconds = 2 + 5 * (time.monotonic() - start)
    if correct is None:
        raise BenchmarkError(f"`iverilog -g2012` and `vvp` do not run {design.rtl} with {design.testbench} to its end.")
    if (found := verdict(design, None)) != "pass":
        raise BenchmarkError(f"Bugs can only be injected into a design that passes; this one gave: {found}")
    used: set[tuple[str, int]] = set()
    for bug in islice(candidate_bugs(design, seed), count * _TRIES_PER_BUG):
        place = min(bug.accepted)
        if len(used) < count and place not in used:
            with design.copy(bug) as root:
                run = design.run_plainly(root, seconds)
            if run and run != correct and verdict(design, bug) == "fail":
                used.add(place)
                yield design, bug


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    labelled = commands.add_parser("labelled", help="score bug lists in the format of fixtures/bugs/README.md")
    labelled.add_argument("folder", type=Path)
    labelled.add_argument("--design", default="*", metavar="GLOB", help="only the designs that match")
    inject = commands.add_parser("inject", help="score seeded one-line bugs in a copy of a passing design")
    inject.add_argument("folder", type=Path, metavar="WORKSPACE")
    inject.add_argument("rtl", metavar="RTL", help="a file or folder in the workspace")
    inject.add_argument("testbench", metavar="TB")
    inject.add_argument("--bugs", type=int, default=10, metavar="N", help="at most this many (10)")
    inject.add_argument("--seed", type=int, default=1)
    for command in (labelled, inject):
        command.add_argument("--fix", action="store_true", help="score `debug --fix` instead of one trace")
        command.add_argument("--budget", metavar="SECONDS", help="for each fix search")
        command.add_argument("--model", default="none", metavar="NAME", help="also ask this model for patches")
        command.add_argument("--model-url", metavar="URL", help="its server; the key is in ICCODER_MODEL_KEY")
        command.add_argument("--model-context", metavar="TOKENS")
        command.add_argument("--jobs", type=int, default=1, help="bugs scored at once (1)")
    return parser


def main(words: list[str]) -> int:
    options = _parser().parse_args(words)
    if options.model_url and options.model == "none":
        _parser().error("--model-url needs --model")
    if options.model != "none" and not options.fix:
        _parser().error("a model is asked only for fixes; add --fix")
    given = {"--budget": options.budget, "--model": options.model, "--model-url": options.model_url}
    given["--model-context"] = options.model_context
    fix_options = ["--fix", *(f"{flag}={value}" for flag, value in given.items() if value)] if options.fix else None
    scores = []
    try:
        if options.command == "labelled":
            cases = list(labelled_bugs(options.folder, options.design))
        else:
            design = Design(options.folder.resolve(), options.rtl, options.testbench)
            cases = list(injected_bugs(design, max(0, options.bugs), options.seed))
        if not cases:
            raise BenchmarkError(f"No bug to score in {options.folder}; check the folder and the options.")
        with ThreadPoolExecutor(max(1, options.jobs)) as pool:
            results = pool.map(lambda case: score(case[0], case[1], fix_options), cases)
            for (design, bug), result in zip(cases, results, strict=True):
                print(f"{design.root.name}/{bug.name} ({bug.kind}): {result}", flush=True)
                scores.append(result)
    except (BenchmarkError, NoAnswer, OSError) as problem:
        print(problem, file=sys.stderr)
        return 2
    print(summary(scores, options.fix))
    return int(any(result.problem or result.fix == "false fix" for result in scores))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
