"""Runs Icarus's preprocessor, confined, for a front end that has none."""

import re
import tempfile
from pathlib import Path

from iccoder_agent.design.scan import mask, with_blanks
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.sim.icarus.compiler import CompileOptions, compile_design
from iccoder_agent.workspace.settings import Settings


def preprocess_design(sources: Sources, settings: Settings) -> str:
    """The design without its testbench. Lines start with `/*@F:L*/`: file F of `sources.files`, line L."""
    bench = sources.bench_modules
    texts = {}
    for index, (path, source) in enumerate(sources.files.items()):
        benches = ((unit.start, unit.end) for unit in source.facts.units if unit.name in bench)
        texts[path] = _marked(with_blanks(source.text, benches), index)
    with tempfile.TemporaryDirectory(prefix="iccoder-") as folder:
        options = CompileOptions(dialects=(("-E",),))
        done = compile_design(sources.with_texts(texts), Path(folder).resolve(), options, settings, Cancel())
        if done.program is None:
            raise IccoderError(f"The sources do not preprocess: {done.diagnostics[0]}")
        return re.sub(r"(?m)^((?:/\*@\d+:\d+\*/)?)\s*`.*", r"\1", done.program.read_text(errors="replace"))


def _marked(text: str, index: int) -> str:
    masked = mask(text)
    kept = list(masked)
    for literal in re.finditer(r'"[^"\n]*"', masked):
        kept[literal.start() : literal.end()] = text[literal.start() : literal.end()]
    lines = "".join(kept).split("\n")
    return "\n".join(
        line if line.lstrip().startswith("`") or lines[number - 2].endswith("\\") else f"/*@{index}:{number}*/{line}"
        for number, line in enumerate(lines, 1)
    )
