"""What the sources behind a dump add to it: the names of states and constants, ranges and signs.

Elaborating them takes longer than most questions do, so it is only done when a name could come of it.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec

from iccoder_agent.design.expressions import Const, Signal
from iccoder_agent.design.gather import gather
from iccoder_agent.design.index import Index, nearest
from iccoder_agent.design.model import Model
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import IccoderError
from iccoder_agent.process.caches import FileCache
from iccoder_agent.sim.case import TestCase
from iccoder_agent.sim.origins import case_for_dump, changed_since, origin_of
from iccoder_agent.wave.dump import Dump
from iccoder_agent.wave.summary import has_few_values
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

_MODELS: FileCache[Model] = FileCache(1)


class Naming:
    def __init__(self, workspace: Workspace, dump: Dump) -> None:
        self._workspace, self._dump = workspace, dump
        self.notes: list[str] = []

    def states(self, names: Iterable[str]) -> dict[str, dict[int, str]]:
        """Of those signals that hold one."""
        from iccoder_agent.design.states import state_names

        wanted = [name for name in names if self._may_hold_a_state(name)]
        signals = ((name, signal) for name in wanted if (signal := self.signal(name)))
        return {name: found for name, signal in signals if self.model and (found := state_names(self.model, signal))}

    def signal(self, name: str) -> Signal | None:
        signal = self._signals.get(name)
        return signal if signal and signal.width == self._dump.variables[name].width else None

    def constant(self, name: str, near: Iterable[str]) -> Const | None:
        """A parameter or an enum's value. Where it has several values, that in the scope of one of these signals."""
        if not self.model:
            return None
        path, _, leaf = name.rpartition(".")
        scopes = {site.scope.path: site.scope for site in self.model.sites}
        found = {
            at: it.constants[leaf] for at, it in scopes.items() if leaf in it.constants and f".{at}".endswith(path)
        }
        signals = [it for name in near if (signal := self.signal(name)) for it in self.model.aliases[signal]]
        close = [found[at] for signal in signals if (at := signal.name.rpartition(".")[0]) in found]
        options = close[:1] or list(found.values())
        used = (node for site in self.model.sites for root in site.inputs for node in root.walk())
        options = options or [
            it for it in used if isinstance(it, Const) and it.name.removeprefix("`") == leaf.removeprefix("`")
        ]
        options = options or [
            Const(code, width=signal.width)
            for signal, names in self.model.enums.items()
            for code in names
            if names[code] == leaf
        ]
        if len({it.bits for it in options}) > 1:
            raise IccoderError(
                f"{name} has different values in {', '.join(list(found)[:4]) or 'the design'}; give its path."
            )
        return options[0] if options else None

    @cached_property
    def case(self) -> TestCase | None:
        """If the dump is of one of our runs."""
        origin = origin_of(self._workspace, self._dump.path)
        return case_for_dump(Index(self._workspace), "", origin) if origin else None

    @cached_property
    def sources(self) -> Sources | None:
        """Of another dump, those of the module that its outermost scope names."""
        with suppress(IccoderError):
            if self.case:
                return self.case.sources
            index = Index(self._workspace)
            for root in dict.fromkeys(name.partition(".")[0] for name in self._dump.variables):
                if len(paths := nearest(list(index.definers(root)), [self._dump.path])) == 1:
                    return gather(index, "", paths[0], [load_project(self._workspace).design], root)
        return None

    @cached_property
    def model(self) -> Model | None:
        if not (sources := self.sources) or not find_spec("pyslang"):
            return None
        from iccoder_agent.design.slang_frontend import build_model

        try:
            model = _MODELS.get(sources.files, sources.stamp, lambda: build_model(sources))
        except IccoderError:
            return None
        if not self.case:
            self.notes.append(
                f"Names of states are from {sources.testbench}, which is taken for this dump's testbench."
            )
        if newer := changed_since(self._workspace, sources, self._dump.path):
            self.notes.append(f"{newer[0]} changed after the dump was made, so names of states may not fit.")
        return model

    @cached_property
    def _signals(self) -> dict[str, Signal]:
        from iccoder_agent.replay.recording import DumpNames

        names = DumpNames(self._dump, {})
        return {name: it for it in (self.model.signals if self.model else ()) if (name := names.find(it.name))}

    def _may_hold_a_state(self, name: str) -> bool:
        if not has_few_values(self._dump, name) or not self.sources:
            return False
        leaf = re.escape(name.rpartition(".")[2])
        # As in `case (state)` or `state <= IDLE;`. A vector may also be a state under another name.
        hint = re.compile(rf"\bcase[xz]?\s*\(\s*{leaf}\s*\)|\b{leaf}\s*[<=!]?=\s*`?[A-Za-z_]\w*\s*[;)?&|]")
        is_wide = self._dump.variables[name].width > 1
        texts = (source.text for source in self.sources.files.values())
        return any(hint.search(text) or (is_wide and re.search(r"\b(?:enum|case)\b", text)) for text in texts)
