"""Finds the Icarus Verilog installation, and the files that it needs in order to run."""

import functools
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.errors import EnvironmentFault
from iccoder_agent.process.system_files import installed_files, private_programs


@dataclass(frozen=True)
class Icarus:
    iverilog: str
    vvp: str
    readable: tuple[str, ...]


def find_icarus() -> Icarus:
    return _locate(os.environ.get("PATH", os.defpath))


@functools.cache
def icarus_version(icarus: Icarus) -> str:
    done = subprocess.run([icarus.vvp, "-V"], stdin=subprocess.DEVNULL, capture_output=True, timeout=20, env={})
    match = re.search(rb"version (.*?)(?: \(\))?$", done.stdout + done.stderr, re.MULTILINE)
    return match[1].decode(errors="replace").strip() if match else "unknown"


@functools.cache
def _locate(search_path: str) -> Icarus:
    found = shutil.which("iverilog", path=search_path) or shutil.which("iverilog", path=private_programs("icarus"))
    # Both programs come from one folder: vvp rejects programs compiled by another version.
    iverilog = Path(os.path.realpath(found or "iverilog"))
    vvp = iverilog.with_name("vvp")
    if not found or not os.access(vvp, os.X_OK):
        missing = f"vvp is missing beside {iverilog}" if found else "iverilog is not on PATH"
        raise EnvironmentFault(
            f"Icarus Verilog is not installed: {missing}. Install it with `sudo apt-get install iverilog`, "
            "`brew install icarus-verilog` or `conda install -c conda-forge iverilog`."
        )
    readable = installed_files(str(iverilog), ("lib*/ivl*", "lib*/*/ivl*", "*-linux-*/ivl"))
    return Icarus(str(iverilog), str(vvp), (*readable, str(vvp)))


def icarus_stamp() -> str:
    """Changes with the installation, and is the same for the same one on another machine."""
    icarus = find_icarus()
    return f"{icarus_version(icarus)} {os.path.getsize(icarus.vvp)}"
