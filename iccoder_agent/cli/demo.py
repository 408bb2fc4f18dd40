"""`demo`: the bundled stopwatch, which has one real bug, debugged through the embedded backend."""

import shutil
import tempfile
from argparse import Namespace
from importlib import resources

from iccoder_agent.cli.converse import run
from iccoder_agent.process.icarus import find_icarus


def demo(options: Namespace) -> int:
    find_icarus()
    folder = tempfile.mkdtemp(prefix="iccoder-demo-")
    shutil.copytree(
        str(resources.files("iccoder_agent.embedded") / "demo"),
        folder,
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
    )
    print(f"A stopwatch fails its testbench. Its files are in {folder}\n")
    chosen = {
        "workspace": folder,
        "backend": None,
        "task": None,
        "json": False,
        "message": "debug rtl tb/tb_stopwatch.v",
    }
    return run(Namespace(**vars(options) | chosen))
