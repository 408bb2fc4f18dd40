import subprocess
import sys

import pytest

# Runs the program as its script does, and presses Ctrl-C as one module is looked for.
_INTERRUPTING = """
import os, signal, sys

class Interrupter:
    def find_spec(self, name, *_):
        if name == module:
            try:
                os.kill(os.getpid(), signal.SIGINT)
            except KeyboardInterrupt as error:
                raise ImportError(name) from error  # As an extension module does.

module, handler = sys.argv.pop(1), sys.argv.pop(1)
signal.signal(signal.SIGINT, getattr(signal, handler))
sys.meta_path.insert(0, Interrupter())
from iccoder_agent.cli.main import main
main()
"""


def interrupted_at(project, module, handler="default_int_handler"):
    command = [sys.executable, "-c", _INTERRUPTING, module, handler, "run", "hello"]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("module", ["argparse", "iccoder_agent.errors", "iccoder_agent.cli.converse", "aiohttp"])
def test_ctrl_c_during_an_import_is_130_and_silent(project, module):
    done = interrupted_at(project, module)
    assert (done.returncode, done.stderr) == (130, "")


def test_a_background_job_goes_on_ignoring_it(project):
    assert interrupted_at(project, "argparse", "SIG_IGN").returncode == 0
