"""Vivado projects. A target is a simulation set."""

import posixpath
import re
from xml.etree import ElementTree

from iccoder_agent.design.index import Index
from iccoder_agent.design.literals import typed_literal
from iccoder_agent.design.projects.target import Target, joined, macro, read_text
from iccoder_agent.errors import IccoderError

_DEFAULT_RUNTIME = "1000ns"
_FOLDERS = {"PSRCDIR": ".srcs", "PGENDIR": ".gen", "PCACHEDIR": ".cache", "PIPUSERFILESDIR": ".ip_user_files"}
_KINDS = {"Verilog": ".v", "SVerilog": ".sv", "VHeader": ".vh", "SVHeader": ".vh"}


def read(index: Index, path: str, name: str) -> Target:
    project, names = index.once(_project, path), target_names(index, path)
    if name and name not in names:
        raise IccoderError(f"{path} has no simulation set {name}; it has {', '.join(names) or 'none'}.")
    target, sets = Target(path, name), project.findall("FileSets/FileSet")
    chosen = [it for it in sets if [it.get("Name")] == ([name] if name else names[:1])]
    design_set = _option(chosen[0], "SrcSet") if chosen else ""
    design = [it for it in sets if it.get("Type") == "DesignSrcs" and design_set in ("", it.get("Name"))]
    for file_set in (*design, *(it for it in sets if it.get("Type") == "BlockSrcs"), *chosen):
        for file in file_set.findall("File"):
            _take_file(index, target, file)
        for folder in file_set.findall("Config/Option[@Name='VerilogDir']"):
            target.add_include_folder(index, "", _expanded(path, folder.get("Val", "")))
    for file_set in chosen or design:  # The design set's macros are for synthesis alone.
        _take_settings(index, target, file_set)
    target.listing.lists.append(path)
    return target


def target_names(index: Index, path: str) -> list[str]:
    """The active one first."""
    project = index.once(_project, path)
    active = [it.get("Val") for it in project.findall("Configuration/Option[@Name='ActiveSimSet']")]
    names = [it.get("Name", "") for it in project.findall("FileSets/FileSet[@Type='SimulationSrcs']")]
    return sorted(names, key=lambda name: name not in active)


def _project(index: Index, path: str) -> ElementTree.Element:
    content = read_text(index, path).lstrip()
    cause = "it has a DOCTYPE"
    if "<!DOCTYPE" not in content:  # Vivado writes none, and its entities could grow without end.
        try:
            project, cause = ElementTree.fromstring(content), "it has no FileSets"
            if project.find("FileSets") is not None:
                return project
        except ElementTree.ParseError as error:
            cause = f"line {error.position[0]} is not well-formed XML"
    raise IccoderError(f"Cannot read {path} as a Vivado project: {cause}. Save it again from Vivado.")


def _option(file_set: ElementTree.Element, name: str) -> str:
    return next((it.get("Val", "") for it in file_set.findall("Config/Option") if it.get("Name") == name), "")


def _expanded(path: str, spelled: str) -> str:
    folder, stem = posixpath.dirname(path), posixpath.splitext(posixpath.basename(path))[0]
    variable = re.match(r"\$(\w+)", spelled)
    if variable and (variable[1] == "PPRDIR" or variable[1] in _FOLDERS):
        spelled = ("." if variable[1] == "PPRDIR" else stem + _FOLDERS[variable[1]]) + spelled[variable.end() :]
    return joined(folder, spelled)


def _take_file(index: Index, target: Target, file: ElementTree.Element) -> None:
    attributes = {(it.get("Name"), it.get("Val", "").lower()) for it in file.findall("FileInfo/Attr")}
    used_in = {value for name, value in attributes if name == "UsedIn"}
    enabled = {name for name, value in attributes if value in ("1", "true")}
    # AutoDisabled only says that the present top does not need the file.
    if "UserDisabled" in enabled or (used_in and "simulation" not in used_in):
        return
    declared = next((it.get("SFType", "") for it in file.findall("FileInfo")), "")
    kind = ".v" if "IsGlobalInclude" in enabled else _KINDS.get(declared, "")
    path = target.add_file(index, "", _expanded(target.path, file.get("Path", "")), kind)
    if path and "IsGlobalInclude" in enabled:
        target.listing.ordered.insert(0, path)
        target.listing.include_folders.append(posixpath.dirname(path) or ".")


def _take_settings(index: Index, target: Target, file_set: ElementTree.Element) -> None:
    top = _option(file_set, "TopModule")
    for item in file_set.iter():
        name, value = item.get("Name", ""), item.get("Val")
        if item.tag in ("Verilog_Define", "Define"):
            target.listing.defines |= macro(name, value or None, target.path)
        elif item.tag == "Generic" and value:
            target.listing.parameters[f"{top}.{name}"] = typed_literal(value)
        elif name.lower().endswith("more_options") and value:
            target.plusargs += re.findall(r"-testplusarg\s+(\S+)", value)
            if rest := re.sub(r"-+testplusarg\s+\S+", "", value).strip():
                target.listing.unused.append(f"{rest} ({target.path})")
    runtime = _option(file_set, "xsim.simulate.runtime") or _DEFAULT_RUNTIME
    target.duration = runtime if re.fullmatch(r"[\d.]*[1-9][\d.]*\s*(?:[munpf]?s)?", runtime) else ""
    if bench := target.file_defining(index, top):
        target.benches[bench] = top
