"""`as_user.py UID SANDBOX ABI FOLDER READABLE PROGRAM...` runs a confined child, then cleans up as a run does.

It prints the child's output. ABI, unless 0, is the version that Landlock is taken to have.
"""

import concurrent.futures.thread  # noqa: F401  Our Python may be closed to that user, so all is imported first.
import ctypes
import os
import sys
from pathlib import Path

import landlock  # noqa: F401
import seccompy  # noqa: F401

from iccoder_agent.process import confine, kernel, leftovers  # noqa: F401
from iccoder_agent.process.cancel import Cancel
from iccoder_agent.process.child import run_confined
from iccoder_agent.process.system_files import installed_files
from iccoder_agent.workspace.settings import Settings

user, sandbox, abi, folder, readable, *command = sys.argv[1:]
if int(user) != os.getuid():
    os.setgroups([])
    os.setgid(int(user))
    os.setuid(int(user))
    ctypes.CDLL(None).prctl(4, 1, 0, 0, 0)  # PR_SET_DUMPABLE, as after a login.
if int(abi):
    confine._landlock_abi = lambda: int(abi)
os.set_inheritable(os.open(readable, os.O_RDONLY), True)  # Which the child must not get.
finished = run_confined(
    command, cwd=Path(folder), folder=Path(folder), settings=Settings(sandbox=sandbox), cancel=Cancel(),
    grants=confine.Grants(installed_files(command[0]), [readable]),
)  # fmt: skip
leftovers.make_safe(Path(folder))
os.write(1, finished.output)
sys.exit(finished.status)
