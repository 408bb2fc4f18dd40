"""The workspace's files as they were at a git revision."""

import os
import subprocess
from collections.abc import Iterable

from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.workspace import text
from iccoder_agent.workspace.paths import Workspace


class Revision:
    def __init__(self, workspace: Workspace, name: str) -> None:
        done = _git(workspace, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
        if done.returncode:
            said = text.decode_loosely(done.stderr).strip().partition("\n")[0] or "git knows no such revision"
            raise IccoderError(f"Cannot look back to {name!r} ({said}); name a commit, tag or branch, such as HEAD~3.")
        self.name, self._workspace, self._commit = name, workspace, done.stdout.decode().strip()

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """A file that it does not have is left out."""
        blobs = {path: _git(self._workspace, "cat-file", "blob", f"{self._commit}:./{path}") for path in paths}
        return {path: text.decode(done.stdout, path) for path, done in blobs.items() if not done.returncode}


def _git(workspace: Workspace, *words: str) -> subprocess.CompletedProcess[bytes]:
    """Only plumbing, which runs no hook or filter. With no protocol allowed, a partial clone cannot fetch."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("ICCODER_")}
    try:
        return subprocess.run(
            ["git", *words], cwd=workspace.root, env=variables | {"GIT_ALLOW_PROTOCOL": "none"},
            stdin=subprocess.DEVNULL, capture_output=True, check=False,
        )  # fmt: skip
    except ValueError:
        raise IccoderError("A revision cannot hold a NUL character; name a commit, tag or branch.") from None
    except OSError:
        raise EnvironmentFault("git was not found; install it, or debug without a revision.") from None
