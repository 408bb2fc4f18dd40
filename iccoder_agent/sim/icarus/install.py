"""Finds the Icarus Verilog installation, and the files that it needs in order to run."""

import functools
import glob
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from iccoder_agent.errors import EnvironmentFault

_SYSTEM_FILES = (
    "/bin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec",
    "/etc/ld.so.cache", "/etc/localtime", "/nix/store",
)  # fmt: skip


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


def private_install() -> Path:
    """Where the set-up script unpacks Icarus for a user who is not root."""
    return Path(os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")) / "iccoder-agent/icarus"


@functools.cache
def _locate(search_path: str) -> Icarus:
    found = shutil.which("iverilog", path=search_path) or shutil.which("iverilog", path=private_install() / "usr/bin")
    # Both programs come from one folder: vvp rejects programs compiled by another version.
    iverilog = Path(os.path.realpath(found or "iverilog"))
    vvp = iverilog.with_name("vvp")
    if not found or not os.access(vvp, os.X_OK):
        missing = f"vvp is missing beside {iverilog}" if found else "iverilog is not on PATH"
        raise EnvironmentFault(
            f"Icarus Verilog is not installed: {missing}. Install it with `sudo apt-get install iverilog`, "
            "`brew install icarus-verilog` or `conda install -c conda-forge iverilog`."
        )
    prefix = glob.escape(str(iverilog.parent.parent))
    # Never the prefix itself, nor its whole lib folder: under ~/.local that holds much more than Icarus.
    parts = ("lib*/ivl*", "lib*/*/ivl*", "*-linux-*/ivl", "lib*/*.so*")
    own = [path for part in parts for path in glob.glob(f"{prefix}/{part}")]
    own = [path for path in own if not path.startswith(tuple(folder + "/" for folder in _SYSTEM_FILES))]
    needed = re.compile(r"ivl|lib(?:stdc\+\+|gcc_s|z|bz2|readline|history|tinfow?|ncursesw?)\.so")
    own = [path for path in own if needed.match(os.path.basename(path))]
    paths = [path for path in (*_SYSTEM_FILES, str(iverilog), str(vvp), *own) if os.path.exists(path)]
    return Icarus(str(iverilog), str(vvp), tuple(paths))
