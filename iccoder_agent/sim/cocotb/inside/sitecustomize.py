"""Python runs this as the simulator starts it, before cocotb.

The project's variables are set here, inside the sandbox. Given to the launcher, one such as LD_PRELOAD would take
effect outside it.
"""

import importlib
import json
import os
import sys


def _mirrored(entry: str, real_root: str, root: str) -> str:
    """After `pip install -e .` the path names the workspace itself, whose folders cannot always be listed here."""
    place = root + entry[len(real_root) :]
    return place if (entry + "/").startswith(real_root + "/") and os.path.isdir(place) else entry


def _prepare(given: str, root: str) -> None:
    setup = json.loads(given)
    os.environ.update({name: value.replace(setup["root_mark"], root) for name, value in setup["environment"].items()})
    sys.path[:0] = [os.path.normpath(os.path.join(root, folder)) for folder in setup["import_folders"]]
    # cocotb starts pytest, which would otherwise climb out of the run folder in search of its settings.
    open(os.path.join(setup["folder"], "pytest.ini"), "a").close()
    importlib.import_module("iccoder_witness").watch(setup["failures"], setup["started_in"])


if "ICCODER_ROOT" in os.environ:
    _root = os.environ["ICCODER_ROOT"] = os.path.abspath(os.environ["ICCODER_ROOT"])
    sys.path[:] = [_mirrored(entry, os.environ["ICCODER_REAL_ROOT"], _root) for entry in sys.path]
    if "ICCODER_COCOTB" in os.environ:
        _prepare(os.environ.pop("ICCODER_COCOTB"), _root)  # Popped, so that a Python started by the test is left alone.
