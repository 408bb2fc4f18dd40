"""The settings that a script gives cocotb's runner or cocotb-test, as recorded by `inside/iccoder_runner_calls.py`."""

import posixpath
import re
from typing import Any

import msgspec

from iccoder_agent.design.literals import typed_literal
from iccoder_agent.design.scan import parse_timescale
from iccoder_agent.errors import IccoderError
from iccoder_agent.sim.cocotb.install import INSIDE, Cocotb
from iccoder_agent.sim.cocotb.recipe import SIMULATORS, Recipe
from iccoder_agent.sim.cocotb.rehearsal import Rehearsal
from iccoder_agent.workspace.project import Scalar

RUNNER_IMPORT = re.compile(
    r"^\s*(?:from|import)\s+(?:cocotb(?:_tools)?(?:\.|\s+import\s.*\b)runner|cocotb_test)\b", re.MULTILINE
)
# The spellings of cocotb-test, and others that mean the same.
_SYNONYMS = {
    "toplevel": "hdl_toplevel", "module": "test_module", "plus_args": "plusargs", "sim_args": "plusargs",
    "test_args": "plusargs", "verilog_sources": "sources", "vhdl_sources": "sources", "compile_args": "build_args",
    "verilog_compile_args": "build_args", "extra_args": "build_args", "work_dir": "test_dir",
}  # fmt: skip
_NO_EFFECT = frozenset({
    "always", "build_dir", "sim_build", "clean", "verbose", "waves", "gui", "log_file", "force_compile", "results_xml",
    "hdl_library", "hdl_toplevel_library", "hdl_toplevel_lang", "toplevel_lang", "gpi_interfaces",
})  # fmt: skip


class _Call(msgspec.Struct):
    simulator: str
    arguments: dict[str, Any]
    folder: str
    environment: dict[str, str]
    import_folders: list[str]

    @property
    def modules(self) -> list[str]:
        return _names(self.arguments.get("test_module") or self.arguments.get("module") or "")


class _Arguments(msgspec.Struct):
    hdl_toplevel: str | list[str] = ""
    test_module: str | list[str] = ""
    sources: list[str] = []
    includes: list[str] = []
    defines: dict[str, Scalar | None] | list[str] = []
    parameters: dict[str, Scalar] = {}
    build_args: list[str] = []
    plusargs: list[str] = []
    extra_env: dict[str, Scalar] = {}
    python_search: list[str] = []
    timescale: str | list[str] = "1ns/1ps"
    testcase: str | list[str] = ""
    test_filter: str = ""
    test_dir: str = ""
    seed: str | int | None = None


def read_runner_call(stage: Rehearsal, cocotb: Cocotb, script: str, module: str, simulator: str) -> Recipe | None:
    """That of the first call in `script` that runs the module at the path `module`."""
    report = f"calls-{script.replace('/', '-')[-200:]}"
    command = [cocotb.python, INSIDE / "iccoder_runner_calls.py", stage.root / script, stage.scratch / report]
    try:
        calls = msgspec.json.decode(stage.run([*map(str, command)], script, report, simulator), type=list[_Call])
        calls = [call for call in calls if Recipe(modules=call.modules).name_of(module)]
        recipe = _recipe(stage, script, module, calls[0]) if calls else None
    except msgspec.MsgspecError as error:
        raise IccoderError(f"The runner call in {script} has an argument that cannot be read: {error}.") from None
    if recipe and len(calls) > 1:
        recipe.notes.append(
            f"{script} runs it {len(calls)} times, and only the first was taken; give the others as [[test]] tables."
        )
    return recipe


def _recipe(stage: Rehearsal, script: str, module: str, call: _Call) -> Recipe:
    merged: dict[str, Any] = {}
    for spelled, value in call.arguments.items():
        name = _SYNONYMS.get(spelled, spelled)
        if name == "sources" and isinstance(value, dict):  # By library.
            value = [path for paths in value.values() for path in paths]
        is_more = isinstance(value, list) and isinstance(merged.get(name), list)
        merged[name] = merged[name] + value if is_more else value
    given, here = msgspec.convert(merged, _Arguments), stage.place(call.folder, "") or ""
    folder = stage.place(given.test_dir, here) if given.test_dir else None
    if not folder or not stage.has_folder(folder):
        folder = posixpath.dirname(module)
    tops = _names(given.hdl_toplevel) or [""]
    recipe = Recipe(script, "" if folder == "." else folder, call.modules, tops[0], call.simulator.lower())
    if recipe.simulator not in ("", *SIMULATORS):
        recipe.notes.append(f"{script} asks for {recipe.simulator}, which cannot be run here.")
    listing = recipe.listing
    listing.tops += tops[1:]
    listing.timescale = parse_timescale("/".join(_names(given.timescale)))
    listing.parameters = {name: typed_literal(value) for name, value in given.parameters.items()}
    listing.unused += [
        f"{name}= ({script})" for name in sorted(merged.keys() - {*given.__struct_fields__} - _NO_EFFECT)
    ]
    defines = given.defines
    if isinstance(defines, dict):
        defines = [name if value is None else f"{name}={_number(value)}" for name, value in defines.items()]
    options = [*(f"-I{name}" for name in given.includes), *(f"-D{item}" for item in defines)]
    stage.add_options(recipe, [*options, *given.build_args])
    stage.add_sources(recipe, given.sources, here)
    stage.add_arguments(recipe, given.plusargs)
    stage.add_import_folders(recipe, [*given.python_search, *call.import_folders], here)
    own = {"TESTCASE": ",".join(_names(given.testcase)), "COCOTB_TEST_FILTER": given.test_filter}
    own["RANDOM_SEED"] = "" if given.seed is None else str(given.seed)
    extra = {name: str(value) for name, value in given.extra_env.items()}
    stage.add_environment(recipe, call.environment | extra | {name: value for name, value in own.items() if value})
    return recipe


def _number(value: Scalar) -> Scalar:
    return int(value) if isinstance(value, bool) else value


def _names(given: object) -> list[str]:
    return " ".join(map(str, given if isinstance(given, list) else [given])).replace(",", " ").split()
