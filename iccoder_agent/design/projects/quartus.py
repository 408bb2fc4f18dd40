"""Quartus settings files, and the .qip files that they name. They are Tcl, of which only plain assignments are read.

A target is one of the project's testbench set-ups.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from iccoder_agent.design.index import Index
from iccoder_agent.design.projects.target import Target, joined, macro, read_text
from iccoder_agent.errors import IccoderError

_WORD = re.compile(r'"([^"]*)"|\{([^{}]*)\}|(\S+)')
_BESIDE = re.compile(r'\[\s*file\s+join\s+\$(?:::)?quartus\(qip_path\)\s+"?([^"\[\]$]*?)"?\s*\]')
_FILES = {
    "VERILOG_FILE": ".v", "SYSTEMVERILOG_FILE": ".sv", "VERILOG_INCLUDE_FILE": ".vh", "VERILOG_TEST_BENCH_FILE": ".v",
    "VHDL_FILE": ".vhd", "IP_FILE": ".ip", "QSYS_FILE": ".qsys", "BDF_FILE": ".bdf", "HEX_FILE": "", "MIF_FILE": "",
    "SOURCE_FILE": "", "EDA_TEST_BENCH_FILE": "",
}  # fmt: skip
_DEEPEST = 20


@dataclass(frozen=True)
class _Assignment:
    name: str
    value: str
    section: str
    folder: str  # That a path starts from.


def read(index: Index, path: str, name: str) -> Target:
    names = target_names(index, path)
    if name and name not in names:
        raise IccoderError(f"{path} has no testbench {name}; it has {', '.join(names) or 'none'}.")
    target, top = Target(path, name), ""
    for item in index.once(_assignments, path):
        if item.name.startswith("EDA_TEST_BENCH") and item.section != name:
            continue
        if item.name in _FILES:
            target.add_file(index, item.folder, item.value, _FILES[item.name])
        elif item.name in ("SEARCH_PATH", "USER_LIBRARIES"):
            for folder in filter(None, item.value.split(";")):
                target.add_include_folder(index, item.folder, folder)
        elif item.name == "VERILOG_MACRO":
            key, _, value = item.value.partition("=")
            target.listing.defines |= macro(key.strip(), None if value in ("", "<None>") else value, path)
        elif item.name == "EDA_TEST_BENCH_MODULE_NAME":
            top = item.value.rpartition(".")[2]
        elif item.name == "EDA_TEST_BENCH_RUN_SIM_FOR":
            target.duration = item.value
        elif item.name == "unread":
            target.absent.append(item.value)
    target.listing.include_folders.append(posixpath.dirname(path) or ".")
    target.listing.lists.append(path)
    if bench := target.file_defining(index, top):
        target.benches[bench] = top
    return target


def target_names(index: Index, path: str) -> list[str]:
    return [*dict.fromkeys(it.section for it in index.once(_assignments, path) if it.name == "EDA_TEST_BENCH_FILE")]


def _assignments(index: Index, path: str) -> list[_Assignment]:
    found = list(_read(index, path, posixpath.dirname(path), {path}, 0))
    if not found:
        raise IccoderError(f"{path} has no set_global_assignment line; name a Quartus project's .qsf file.")
    return found


def _read(index: Index, path: str, folder: str, seen: set[str], depth: int) -> Iterator[_Assignment]:
    for line in read_text(index, path).replace("\\\n", " ").split("\n"):
        line, beside = _BESIDE.subn(r'"\1"', line.replace('\\"', "\0"))
        words = ["".join(parts).replace("\0", '"') for parts in _WORD.findall(line)]
        if words[:1] == ["source"] and len(words) > 1:
            name, value, section = "QIP_FILE", words[1], ""
        elif words[:1] == ["set_global_assignment"]:
            name, value, section = _parts(words[1:])
        else:
            continue
        item = _Assignment(name, value, section, posixpath.dirname(path) if beside else folder)
        if (name in _FILES or name == "QIP_FILE") and re.search(r"[\[$]", value):
            yield _unread(f"{path} computes a {name} in Tcl, which is never run; write the path out.")
        elif name != "QIP_FILE":
            yield item
        elif not (inner := index.workspace.find_file(joined(item.folder, value))) or depth > _DEEPEST:
            yield _unread(f"{path} lists {value}, which is not in the workspace; generate it in Quartus, or add it.")
        elif inner not in seen:
            seen.add(inner)
            yield from _read(index, inner, folder, seen, depth + 1)


def _parts(words: list[str]) -> tuple[str, str, str]:
    options, values, rest = {}, [], iter(words)
    for word in rest:
        if word.startswith("-"):
            options[word] = "" if word in ("-disable", "-remove", "-rise", "-fall") else next(rest, "")
        else:
            values.append(word)
    if "-disable" in options or "-remove" in options or not values:
        return "", "", ""
    return options.get("-name", "").upper(), values[0], options.get("-section_id", "")


def _unread(message: str) -> _Assignment:
    return _Assignment("unread", message, "", "")
