"""The tree of instances, with their ports and parameters, from slang."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from iccoder_agent.design.expressions import Span
from iccoder_agent.design.slang_expressions import constant, width_of
from iccoder_agent.design.slang_parse import Parsed

_DIRECTIONS = {"In": "input", "Out": "output", "InOut": "inout", "Ref": "ref"}
_LONGEST_VALUE = 80


@dataclass(frozen=True)
class Port:
    name: str
    direction: str
    width: int
    type: str
    span: Span | None


@dataclass(frozen=True)
class Parameter:
    name: str
    value: str
    is_local: bool
    span: Span | None


@dataclass(frozen=True)
class Instance:
    path: str
    parent: str  # Empty for a top.
    module: str
    span: Span | None
    definition: Span | None  # None if the module is absent.
    ports: tuple[Port, ...] = ()
    parameters: tuple[Parameter, ...] = ()


def instances(parsed: Parsed) -> list[Instance]:
    """Each before its children."""
    return list(_within(parsed, parsed.compilation.getRoot().topInstances, ""))


def _within(parsed: Parsed, members: Any, parent: str) -> Iterator[Instance]:
    for member in members:
        kind = member.kind.name
        if kind == "Instance":
            body, path = member.body, member.hierarchicalPath
            ports = tuple(_port(parsed, it) for it in body.portList)
            parameters = tuple(_parameter(parsed, it) for it in body if it.kind.name in ("Parameter", "TypeParameter"))
            where = _place(parsed, member), _place(parsed, member.definition)
            yield Instance(path, parent, member.definition.name, *where, ports, parameters)
            yield from _within(parsed, body, path)
        elif kind == "UninstantiatedDef":
            yield Instance(member.hierarchicalPath, parent, member.definitionName, _place(parsed, member), None)
        elif kind in ("InstanceArray", "GenerateBlockArray"):
            yield from _within(parsed, member.elements if kind == "InstanceArray" else member.entries, parent)
        elif kind == "GenerateBlock" and not member.isUninstantiated:
            yield from _within(parsed, member, parent)


def _port(parsed: Parsed, port: Any) -> Port:
    if port.kind.name == "InterfacePort":
        name = port.interfaceDef.name if port.interfaceDef else "interface"
        return Port(port.name, "interface", 0, ".".join(filter(None, [name, port.modport])), _place(parsed, port))
    declared = getattr(port, "internalSymbol", None) or port
    return Port(
        port.name, _DIRECTIONS[port.direction.name], width_of(port.type), str(port.type), _place(parsed, declared)
    )


def _parameter(parsed: Parsed, symbol: Any) -> Parameter:
    if symbol.kind.name == "TypeParameter":
        text = str(symbol.targetType.type)
    elif (known := constant(symbol.value.value)) and not known.unknown and known.bits < 1 << 16:
        text = str(known.bits) if not known.signed or not known.bits >> (known.width - 1) else str(symbol.value)
    elif known and not known.unknown and not known.signed:
        data = known.bits.to_bytes((known.bits.bit_length() + 7) // 8, "big")
        is_string = symbol.initializer and '"' in str(symbol.initializer.syntax or "") and data.isascii()
        text = f'"{data.decode()}"' if is_string else f"{known.width}'h{known.bits:x}"
    else:
        text = str(symbol.value)
    text = text if len(text) <= _LONGEST_VALUE else text[: _LONGEST_VALUE - 1] + "…"
    return Parameter(symbol.name, text, symbol.isLocalParam, _place(parsed, symbol))


def _place(parsed: Parsed, symbol: Any) -> Span | None:
    return parsed.span(symbol.location, symbol.location)
