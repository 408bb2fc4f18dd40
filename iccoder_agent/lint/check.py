"""Lints sources: Icarus and slang look at them side by side, and what they say is merged.

Only what both reject is an error. slang is stricter than simulators are, and Icarus lacks much of SystemVerilog.
"""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import Cancelled, IccoderError
from iccoder_agent.lint.outcome import Linted, SlangFindings
from iccoder_agent.lint.waivers import Waivers
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.worker import Worker, module_in_worker
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.sim.icarus.syntax import check_sources
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.project import load_project

if TYPE_CHECKING:
    from iccoder_agent.lint import linter
else:
    linter = module_in_worker("iccoder_agent.lint.linter")

# Warnings of Icarus that a rule of ours gives too, with a better place.
_ALSO_OURS = {
    "port-width": re.compile(r"^Port \d+ .* expects \d+ bit"),
    "literal-overflow": re.compile(r"[Ee]xtra digits|Numeric constant truncated"),
    "index-range": re.compile(r"out of bounds|is (?:before|after) vector"),
}
_FOR_ANY_TOOL = ("declared twice", "missing include")


def lint(workspace: Workspace, worker: Worker, sources: Sources, cancel: Cancel, *, every_module: bool) -> Linted:
    waivers = Waivers(sources, load_project(workspace).waivers)
    with ThreadPoolExecutor(1, "icarus") as pool:
        compiling = pool.submit(check_sources, workspace, sources, cancel)
        slang = _ask_slang(worker, sources, cancel, every_module)
        icarus = [_with_rule(item) for item in compiling.result()]
    if isinstance(slang, str):
        return _settled(icarus, waivers, [f"Only Icarus looked at the sources. {slang}"])
    warnings = [it for it in icarus if it.severity == "warning" and it.rule not in _ALSO_OURS]
    errors = _errors([it for it in icarus if it.severity == "error"], slang)
    notes = [] if slang.parses else ["The rules were not applied, since slang could not parse the sources."]
    has_errors = any(it.severity == "error" for it in errors)
    return _settled([*errors, *slang.warnings, *warnings], waivers, [] if has_errors else notes)


def lint_beside_a_run(workspace: Workspace, worker: Worker, sources: Sources, cancel: Cancel) -> Linted:
    """For sources that a simulator has just built."""
    slang = _ask_slang(worker, sources, cancel, False)
    if isinstance(slang, str):
        return Linted([], notes=[f"The sources were not linted. {slang}"])
    return _settled(slang.warnings, Waivers(sources, load_project(workspace).waivers), [])


def _ask_slang(worker: Worker, sources: Sources, cancel: Cancel, every_module: bool) -> SlangFindings | str:
    """Or why it has no answer."""
    if not find_spec("pyslang"):
        return "pyslang is not installed on this platform."
    try:
        return worker.call(linter.examine, sources, every_module, cancel=cancel)
    except Cancelled:
        raise
    except (IccoderError, RuntimeError) as error:  # What Icarus says must still be shown.
        return f"slang failed: {error}"


def _errors(icarus: Sequence[Diagnostic], slang: SlangFindings) -> list[Diagnostic]:
    if not icarus:
        fix = "mend it, since other tools may refuse it"
        return [
            replace(
                it, severity="warning", rule="nonstandard", message=f"Icarus accepts this, but {it.message}", fix=fix
            )
            for it in slang.errors
        ]
    if certain := [it for it in icarus if it.kind in _FOR_ANY_TOOL or not it.file]:
        return certain if slang.errors and any(it.file for it in certain) else [*slang.errors, *icarus]
    if slang.errors:
        return slang.errors
    first = icarus[0]
    said = "" if first.kind == "syntax" else f" ({first.message})"
    message = f"slang finds this legal, but Icarus cannot compile it{said}"
    return [replace(first, severity="warning", rule="icarus", message=message, fix="simulate it with Verilator")]


def _with_rule(item: Diagnostic) -> Diagnostic:
    if item.severity == "error":
        return replace(item, rule="syntax" if item.kind == "syntax" else "elaboration")
    if item.kind == "unknown module":
        return replace(item, rule="unknown-module", fix="add its file to the workspace, or correct the name")
    rule = next((rule for rule, pattern in _ALSO_OURS.items() if pattern.search(item.message)), "icarus")
    return replace(item, rule=rule, subject=item.message)


def _settled(found: list[Diagnostic], waivers: Waivers, notes: list[str]) -> Linted:
    distinct: dict[object, Diagnostic] = {}
    for item in (*found, *waivers.misspelt()):
        subject = item.message if item.severity == "error" else item.subject
        distinct.setdefault((item.rule, item.file, item.line, subject), item)
    kept = [item for item in distinct.values() if not waivers.cover(item)]
    errors = [item for item in kept if item.severity == "error"]
    warnings = sorted((item for item in kept if item.severity != "error"), key=lambda it: (it.file, it.line))
    return Linted([*errors, *warnings], len(distinct) - len(kept), notes)
