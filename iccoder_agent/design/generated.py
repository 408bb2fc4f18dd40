"""Files that vendor tools and FuseSoC leave beside a design: copies, netlists and black boxes.

Each is known by what lies next to it, since a folder of the user's own may be called `db` or `simulation` too.
"""

import posixpath
import re
from collections.abc import Iterator

_VIVADO_OUTPUTS = (".sim", ".runs", ".ip_user_files", ".cache", ".hw")
_QUARTUS_OUTPUTS = ("db", "qdb", "greybox_tmp", "simulation/qsim", "simulation/modelsim/rtl_work")
_STAND_IN = re.compile(r"(.+?)_(?:bb|inst|syn|stub|sim_netlist)\.v")


def without_generated(paths: list[str]) -> list[str]:
    outputs: set[str] = set()
    simulations: set[str] = set()
    ip_names: set[str] = set()
    for path in paths:
        stem, suffix = posixpath.splitext(path)
        folder = path[: path.rfind("/") + 1]
        if suffix == ".xpr" or ".srcs/" in path:
            project = stem if suffix == ".xpr" else path.partition(".srcs/")[0]
            outputs.update(project + ending for ending in _VIVADO_OUTPUTS)
        if suffix in (".qsf", ".qpf"):
            outputs.update(folder + name for name in _QUARTUS_OUTPUTS)
            simulations.add(f"{folder}simulation")
        elif suffix in (".xci", ".qip"):
            ip_names.add(posixpath.basename(stem))
        elif path.endswith(".eda.yml") and folder:  # FuseSoC's work folder.
            outputs.add(f"{folder}src")
    if not outputs and not ip_names:
        return paths
    kept = [path for path in paths if outputs.isdisjoint(_folders(path)) and not _stands_in(path, ip_names)]
    # Quartus keeps testbenches under simulation/ too, so only a namesake of one of the project's files is a copy.
    originals = {
        (f"{folder}/simulation".lstrip("/"), posixpath.basename(path))
        for path in kept
        if simulations.isdisjoint(_folders(path))
        for folder in ("", *_folders(path))
    }
    return [path for path in kept if not any((it, posixpath.basename(path)) in originals for it in _folders(path))]


def _stands_in(path: str, ip_names: set[str]) -> bool:
    match = _STAND_IN.fullmatch(posixpath.basename(path))
    return bool(match and match[1] in ip_names)


def _folders(path: str) -> Iterator[str]:
    return (path[: slash.start()] for slash in re.finditer("/", path))
