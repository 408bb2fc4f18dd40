"""FuseSoC cores.

FuseSoC's library parses a core, evaluates its flags and compares versions. Its manager is not used, since that reads
fusesoc.conf, fetches and runs generators: the library gets only text that we have read, and cores are sought only in
the workspace. Values become options as Edalize makes them, so a false `vlogdefine` is defined as 0.
"""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from iccoder_agent.design.filelist import read_words
from iccoder_agent.design.foreign import VHDL_STEP
from iccoder_agent.design.index import Index, distance
from iccoder_agent.design.literals import literal
from iccoder_agent.design.projects.target import Target, find_folder, joined, macro, read_text
from iccoder_agent.design.scan import mask, parse_timescale
from iccoder_agent.errors import IccoderError

_SIMULATORS = "icarus|verilator|modelsim|questa|vcs|xcelium|xsim|isim|rivierapro|ghdl|nvc"
_MAY_SIMULATE = re.compile(rf"{_SIMULATORS}|sim|tb|test|bench", re.IGNORECASE)
_NOT_A_RUN = re.compile(r"lint|synth|formal")
_KINDS = {
    "verilogSource": ".v", "systemVerilogSource": ".sv", "vhdlSource": ".vhd", "cppSource": ".cpp", "cSource": ".c",
    "systemCSource": ".cpp", "vlt": ".vlt", "xci": ".xci", "QIP": ".qip", "IP": ".ip", "QSYS": ".qsys",
}  # fmt: skip
_COMPILER_OPTIONS = ("iverilog_options", "verilator_options", "vlog_options", "vcs_options", "xelab_options")
_RUN_OPTIONS = ("run_options", "vvp_options", "vsim_options")


def is_core(index: Index, path: str) -> bool:
    """A core dump ends in .core too."""
    with suppress(IccoderError):
        return bool(re.search(r"CAPI ?=|filesets", read_text(index, path)))
    return False


def read(index: Index, path: str, name: str) -> Target:
    core = index.once(_core, path)
    with _explained(path):
        names = list(core.get_data({}).targets)
        name = name or (names[0] if len(names) == 1 else "default")
        if name not in names:
            raise IccoderError(
                f"{path} has no target {name}; name one as {path}:TARGET. It has {', '.join(names) or 'none'}."
            )
        return _Reader(index, core, Target(path, name)).read()


def simulation_targets(index: Index, path: str) -> list[str]:
    """Their names. A core that cannot have one is not parsed, and so needs no FuseSoC."""
    if not _MAY_SIMULATE.search(read_text(index, path).partition("targets")[2]):
        return []
    core = index.once(_core, path)
    with _explained(path):
        return [name for name, target in core.get_data({}).targets.items() if _simulates(name, target)]


def names_a_tool(index: Index, path: str, name: str) -> bool:
    return bool(_tool(index.once(_core, path).get_data({}).targets[name]))


def _tool(target: Any) -> str:
    return str(target.flow_options.get("tool") or target.default_tool or "")


def _simulates(name: str, target: Any) -> bool:
    tool = _tool(target)
    options = {**target.tools.get(tool, {}), **target.flow_options}
    if target.flow not in (None, "sim") or re.search("lint-only|xml-only|preprocess-only", str(options)):
        return False
    if target.flow or tool:
        return bool(target.flow or re.fullmatch(_SIMULATORS, tool)) and name != "lint"
    return name != "default" and not _NOT_A_RUN.search(name)


@contextmanager
def _explained(path: str) -> Iterator[None]:
    try:
        yield
    except IccoderError:
        raise
    except ModuleNotFoundError:
        raise IccoderError(
            f"{path} is a FuseSoC core, and FuseSoC is not installed; run `pip install 'iccoder-agent[fusesoc]'`."
        ) from None
    except Exception as error:  # The library has no class of its own, and passes on those of four others.
        cause = " ".join(str(error).split())[:300].removesuffix(".")
        raise IccoderError(f"FuseSoC cannot read {path}: {cause}. Correct the file.") from None


def _core(index: Index, path: str) -> Any:
    preamble, _, body = read_text(index, path).lstrip().partition("\n")
    if not preamble.startswith("CAPI=2"):
        raise IccoderError(f"{path} does not start with `CAPI=2:`; FuseSoC 2 reads no other kind, so convert it.")
    with _explained(path):
        from fusesoc.core import Core
        from fusesoc.utils import yaml_read

        data = _without_empty_keys(yaml_read(f"\n{body}"))
        _parser().validate(data)
        data.pop("provider", None)  # Its name would choose a module to import, and its files would be fetched.
        return Core(_Parsed(data), path)


def _without_empty_keys(data: Any) -> Any:
    """FuseSoC 1 took a bare `depend:`, and well-known cores still have them."""
    if not isinstance(data, dict):
        return data
    return {key: _without_empty_keys(value) for key, value in data.items() if value is not None}


class _Parsed:
    """In the place of FuseSoC's parser, which would open the file itself."""

    def __init__(self, data: Any) -> None:
        self._data = data

    def read(self, path: str) -> Any:
        return self._data


@functools.cache
def _parser() -> Any:
    from fusesoc.capi2.coreparser import Core2Parser

    return Core2Parser()


def _providers(index: Index) -> Mapping[str, list[Any]]:
    """The workspace's cores, by each name that they answer to."""
    table = defaultdict(list)
    for path in index.with_suffix(".core"):
        with suppress(IccoderError), _explained(path):
            core = index.once(_core, path)
            for name in (core.name, *core.get_virtuals()):
                table[name.name].append(core)
    return table


def _provider(index: Index, wanted: Any, origin: str) -> Any:
    from fusesoc.coremanager import CoreDB, DependencyError

    candidates = index.once(_providers).get(wanted.name, [])
    nearest = {str(it.name): it for it in sorted(candidates, key=lambda it: distance(origin, it.core_file))[::-1]}
    cores = CoreDB()
    for core in nearest.values():
        cores.add(core, None)
    try:
        return cores.find(wanted)
    except DependencyError:
        return None


def _spelled(wanted: Any) -> str:
    """Without the `>=…:0` that stands for any version."""
    return re.sub(r"^>=(.*):0$", r"\1", wanted.depstr())


class _Reader:
    def __init__(self, index: Index, core: Any, target: Target) -> None:
        self._index, self._top, self._target, self._listing = index, core, target, target.listing
        declared = core.get_data({}).targets[target.name]
        self._tool = _tool(declared) or "icarus"
        self._flags = {**core.get_flags(target.name), "tool": self._tool, "target": target.name}
        self._parameters: dict[str, Any] = {}
        self._options: dict[str, Any] = defaultdict(list)
        self._seen: set[str] = set()
        self._others: list[str] = []

    def read(self) -> Target:
        target, flags = self._target, {**self._flags, "is_toplevel": True}
        self._visit(self._top)
        self._listing.tops = [name.rpartition(".")[2] for name in self._top.get_target(flags).toplevel]
        if self._tool in ("icarus", "verilator"):
            target.simulator = "icarus" if self._tool == "icarus" else "verilator"
        self._take_options()
        top_file = target.file_defining(self._index, self._listing.tops[0]) if self._listing.tops else None
        for name, parameter in self._parameters.items():
            if "default" in parameter:
                self._take_parameter(name, parameter, top_file)
        if bench := self._driver():
            target.benches[bench] = next(iter(self._listing.tops), "")
        elif top_file:
            target.benches[top_file] = ""
        elif vhdl := [path for path in self._others if path.lower().endswith((".vhd", ".vhdl"))]:
            target.absent.append(f"{vhdl[-1]} {VHDL_STEP}")
        return target

    def _visit(self, core: Any) -> None:
        self._seen.add(core.core_file)
        flags = {**self._flags, "is_toplevel": core is self._top}
        for wanted in core.get_depends(flags):
            if (found := _provider(self._index, wanted, core.core_file)) is None:
                self._target.absent.append(
                    f"{core.core_file} depends on the core {_spelled(wanted)}, which is not checked out; clone it into "
                    "the workspace, as `fusesoc library add NAME URL` does."
                )
            elif found.core_file not in self._seen:
                self._visit(found)
        self._listing.lists.append(core.core_file)
        self._parameters |= core.get_parameters(flags, self._parameters)
        for file in core.get_files(flags):
            self._take_file(core.core_root, file)
        for name, value in {**core.get_tool_options(flags), **core.get_flow_options(flags)}.items():
            self._options[name] += value if isinstance(value, list | tuple) else [value]
        steps = [f"the generator {it['name']}" for it in core.get_ttptttg(flags)]
        steps += [f"the script {it['name']}" for hook in core.get_scripts("", flags).values() for it in hook]
        steps += [f"the VPI library {it['name']}" for it in core.get_vpi(flags)]
        if steps:
            self._target.absent.append(
                f"{core.core_file} asks for {' and '.join(steps)}, which iccoder-agent never runs; if the test needs "
                "what that makes, make it with FuseSoC and copy it into the workspace."
            )

    def _take_file(self, folder: str, file: Mapping[str, Any]) -> None:
        index, target, name = self._index, self._target, file["name"]
        kind = _KINDS.get(file.get("file_type", "").partition("-")[0], ".other")
        if file.get("is_include_file") and kind in (".v", ".sv"):
            kind = ".vh"
            if "include_path" in file:
                target.add_include_folder(index, folder, file["include_path"])
        if path := target.add_file(index, folder, name, kind):
            self._others.append(path)
            for key, value in file.get("define", {}).items():
                self._listing.file_defines.setdefault(path, {}).update(macro(key, value, target.path))
        if not (place := file.get("copyto")):
            return
        if path:
            is_folder = place == "." or place.endswith("/")
            self._listing.data_files[joined(place, posixpath.basename(name)) if is_folder else joined("", place)] = path
        elif inside := find_folder(index, joined(folder, name)):
            self._listing.data_files |= {joined(place, posixpath.relpath(it, inside)): it for it in index.files(inside)}
        else:
            target.lacks(name)

    def _take_options(self) -> None:
        options, target = self._options, self._target
        compiler, run = (
            [word for key in keys for it in options[key] for word in str(it).split()]
            for keys in (_COMPILER_OPTIONS, _RUN_OPTIONS)
        )
        read_words(self._index.workspace, target.path, compiler, self._listing)
        target.plusargs += [word[1:] for word in run if word[0] == "+"]
        self._listing.unused += [f"{word} ({target.path})" for word in run if word[0] != "+"]
        for timescale in options["timescale"]:
            self._listing.timescale = parse_timescale(str(timescale))

    def _take_parameter(self, name: str, parameter: Mapping[str, Any], top_file: str | None) -> None:
        target, kind, value = self._target, parameter["paramtype"], parameter["default"]
        value = int(value) if isinstance(value, bool) else value
        is_file = parameter["datatype"] == "file"
        if is_file and (path := self._index.workspace.find_file(joined(self._top.core_root, str(value)))):
            self._listing.data_files.setdefault(joined("", str(value)), path)
        if kind == "vlogdefine":
            self._listing.defines |= macro(name, value, target.path)
        elif kind == "plusarg":
            target.plusargs.append(f"{name}={value}")
        elif kind == "cmdlinearg":
            self._listing.unused.append(f"--{name}={value} ({target.path})")
        elif top_file and name not in re.findall(r"[\w$]+", mask(self._index.source(top_file).text)):
            # A dependency's parameters come along whatever the top is, and FuseSoC's flow only warns.
            self._listing.unused.append(f"the parameter {name} ({target.path}, not of the top module)")
        else:
            self._listing.parameters[name] = literal(value)

    def _driver(self) -> str | None:
        """The cocotb module, or the C++ file that has `main`."""
        for module in self._options["cocotb_module"]:
            name = f"{str(module).replace('.', '/')}.py"
            found = [path for path in self._others if f"/{path}".endswith(f"/{name}")] or self._index.named(name)
            return min(found, key=lambda path: distance(self._target.path, path), default=None)
        for path in self._listing.native[::-1]:
            if re.search(r"\b(?:sc_)?main\s*\(", mask(self._index.source(path).text)):
                self._listing.native.remove(path)
                self._target.simulator = "verilator"
                return path
        return None
