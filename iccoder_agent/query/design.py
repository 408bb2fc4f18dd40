"""`design_query`: the hierarchy, one instance, or one signal. Runs in the worker."""

import difflib
import re
from collections import Counter
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from iccoder_agent.design.expressions import Signal, Span
from iccoder_agent.design.model import Model
from iccoder_agent.design.sources import Sources
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.query.nets import Net, Use
from iccoder_agent.wave.names import plain_name

if TYPE_CHECKING:
    from iccoder_agent.design.hierarchy import Instance, Parameter

Answer = tuple[str, dict[str, Any]]

_MOST_NAMED = 8
_LONGEST_SOURCE = 120


def answer(sources: Sources, typed: str) -> Answer:
    if not find_spec("pyslang"):
        raise EnvironmentFault("Questions about a design need pyslang, which this platform lacks; use file_search.")
    from iccoder_agent.design.hierarchy import instances
    from iccoder_agent.design.slang_frontend import lower
    from iccoder_agent.design.slang_parse import parse

    parsed = parse(sources)
    errors = [f"{span.file}:{span.line}: {message}" for span, message in parsed.errors()[:3]]
    if not (tree := instances(parsed)):
        raise IccoderError(" ".join(["No module could be elaborated.", *errors, "Check rtlPath, or run lint."]))
    name = plain_name(typed.strip())
    if not name:
        text, fields = _hierarchy(tree)
    elif named := [it for it in tree if it.path == name] or [it for it in tree if _is_named(it, name)]:
        text, fields = _instance(named, tree)
    elif constants := _parameters_named(tree, name):
        lines = [f"{path} = {it.value}{_at(it.span)}" for path, it in constants]
        text, fields = "\n".join(lines), {"parameters": [_parameter(it) | {"name": path} for path, it in constants]}
    else:
        model = lower(parsed, with_checks=True)
        text, fields = _signal(sources, model, _find_signal(model, tree, sources, name))
    notes = [*sources.notes, *(f"The answer may be incomplete. {error}" for error in errors)]
    empty: dict[str, Any] = {"instances": [], "ports": [], "parameters": [], "drivers": [], "loads": []}
    return "\n".join([text, *(f"Note: {note}" for note in notes)]), empty | fields | {"notes": notes}


def _is_named(instance: "Instance", name: str) -> bool:
    return instance.module == name or instance.path.endswith(f".{name}")


def _hierarchy(tree: list["Instance"]) -> Answer:
    depths, lines = {"": -1}, []
    for instance in tree:
        depths[instance.path] = depths[instance.parent] + 1
        lines.append("  " * depths[instance.path] + _headline(instance, instance.parent))
    return "\n".join(lines), {"instances": [_listed(it) for it in tree]}


def _instance(named: list["Instance"], tree: list["Instance"]) -> Answer:
    first = named[0]
    children = [it for it in tree if it.parent == first.path]
    lines = [_headline(first, "")]
    lines += [f"Defined at {first.definition.file}:{first.definition.line}."] if first.definition else []
    if named[1:]:
        lines.append(f"Also {_some([it.path for it in named[1:]])}; name one for its own parameters.")
    sections = {
        "Ports": [f"{it.direction} {it.type} {it.name}" for it in first.ports],
        "Parameters": [f"{it.name} = {it.value}{' (local)' if it.is_local else ''}" for it in first.parameters],
        "Instances": [_headline(it, first.path) for it in children],
    }
    for title, entries in sections.items():
        lines += [f"{title}:", *(f"  {entry}" for entry in entries)] if entries else []
    ports = [
        {"name": it.name, "direction": it.direction, "width": it.width, "type": it.type} | _place(it.span)
        for it in first.ports
    ]
    fields = {"instances": [_listed(it) for it in children], "parameters": [_parameter(it) for it in first.parameters]}
    return "\n".join(lines), fields | {"ports": ports}


def _signal(sources: Sources, model: Model, signal: Signal) -> Answer:
    def source(span: Span) -> str:
        return " ".join(sources.line(span.file, span.line).split())[:_LONGEST_SOURCE]

    def listed(use: Use) -> dict[str, Any]:
        return _place(use.span) | {"signal": use.signal.name, "kind": use.kind, "source": source(use.span)}

    net, words = Net(model, signal), signal.width // signal.word
    size = f"{signal.word} bit{'' if signal.word == 1 else 's'}"
    size = f"{words} words of {size}" if signal.dimensions else size
    lines = [f"{signal.name}: {', '.join(filter(None, [signal.direction, size]))}"]
    lines += [f"{signal.declared.file}:{signal.declared.line}: {source(signal.declared)}"] if signal.declared else []
    uses = {"drivers": net.drivers(), "loads": net.loads()}
    for title, found in uses.items():
        lines.append(f"{title.title()}:" if found else f"No {title}.")
        for use in found:
            alias = "" if use.signal is signal else f", as {use.signal.name}"
            lines.append(f"{use.span.file}:{use.span.line}: {source(use.span)}  ({use.kind}{alias})")
    lines += ["It is also on a port of a module that is absent."] if net.is_on_an_absent_module else []
    declaration = {"name": signal.name, "width": signal.width, "direction": signal.direction} | _place(signal.declared)
    return "\n".join(lines), {"declaration": declaration} | {title: [*map(listed, it)] for title, it in uses.items()}


def _spellings(tree: list["Instance"], name: str) -> list[str]:
    """A module's name may stand for the path of its instances."""
    module, dot, rest = name.partition(".")
    return [f".{name}", *(f".{it.path}.{rest}" for it in tree if dot and it.module == module)]


def _parameters_named(tree: list["Instance"], name: str) -> list[tuple[str, "Parameter"]]:
    endings = tuple(_spellings(tree, name))
    every = ((f"{instance.path}.{it.name}", it) for instance in tree for it in instance.parameters)
    return [(path, it) for path, it in every if f".{path}".endswith(endings)]


def _find_signal(model: Model, tree: list["Instance"], sources: Sources, name: str) -> Signal:
    signals = [it for it in model.signals if not it.temporary or it.declared]
    for wanted in dict.fromkeys((name, re.sub(r"(?:\s*\[[^\]]*\])+$", "", name))):
        endings = tuple(_spellings(tree, wanted))
        found = [it for it in signals if it.name == wanted] or [it for it in signals if f".{it.name}".endswith(endings)]
        found = sorted({it.name: it for it in found}.values(), key=lambda it: it.name.count("."))
        if len({id(model.aliases[it]) for it in found}) > 1:
            raise IccoderError(f"{name!r} matches {_some([it.name for it in found])}; give one in full.")
        if found:
            return found[0]
    if any(unit.name == name for _, unit in sources.units()):
        raise IccoderError(f"{name} has no instance under {', '.join(sources.tops)}; give it as top.")
    leaves = Counter(
        [*(it.leaf for it in signals), *(it.module for it in tree), *(it.path.rpartition(".")[2] for it in tree)]
    )
    nearest = difflib.get_close_matches(name.rpartition(".")[2], leaves, 4, 0.5)
    advice = f"The nearest are {', '.join(nearest)}" if nearest else "With no name, the hierarchy is listed"
    raise IccoderError(f"The design has no module, instance, parameter or signal {name!r}. {advice}.")


def _headline(instance: "Instance", within: str) -> str:
    name = instance.path.removeprefix(f"{within}.")
    module = "" if name == instance.module else f": {instance.module}"
    return f"{name}{module}{'' if instance.definition else ', absent'}{_at(instance.span)}"


def _listed(instance: "Instance") -> dict[str, Any]:
    return {"name": instance.path, "module": instance.module} | _place(instance.span)


def _parameter(parameter: "Parameter") -> dict[str, Any]:
    return {"name": parameter.name, "value": parameter.value, "local": parameter.is_local} | _place(parameter.span)


def _place(span: Span | None) -> dict[str, Any]:
    return {"file": span.file, "line": span.line} if span else {"file": "", "line": 0}


def _at(span: Span | None) -> str:
    return f" ({span.file}:{span.line})" if span else ""


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MOST_NAMED]) + (f" and {len(names) - _MOST_NAMED} more" if names[_MOST_NAMED:] else "")
