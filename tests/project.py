"""A scratch workspace, driven through the command line or in this process."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.person import Nobody
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.workspace.paths import Workspace
from iccoder_agent.workspace.settings import Settings
from iccoder_agent.workspace.tasks import Task

REPOSITORY = Path(__file__).resolve().parent.parent
AGENT = [sys.executable, "-m", "iccoder_agent"]
DEMO = REPOSITORY / "iccoder_agent/embedded/demo"


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def copy(self, folder, under="."):
        shutil.copytree(folder, self.root / under, dirs_exist_ok=True)

    def files(self):
        """The user's own files and their bytes."""
        found = (path for path in self.root.rglob("*") if path.is_file() and ".iccoder" not in path.parts)
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in found}

    def workspace(self, **settings):
        return Workspace(self.root, Settings(**settings))

    def call(self, tool, settings=None, **arguments):
        """One tool call in this process, as a new task in auto mode."""
        with closing(Toolbox(Workspace(self.root, settings), "auto", Task("test"))) as toolbox:
            return asyncio.run(toolbox.call(TOOLS[tool], arguments, Nobody()))

    def run(self, *words, stdin="", env=None):
        done = subprocess.run(
            [*AGENT, *map(str, words)], cwd=self.root, input=stdin, env=env, capture_output=True, text=True, timeout=180
        )
        assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
        return done

    def json(self, *words):
        return json.loads(self.run(*words, "--json").stdout)
