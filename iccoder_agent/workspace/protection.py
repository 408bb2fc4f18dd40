"""Which names in a workspace are closed to tools, and which folders hold nothing worth listing."""

import re

STATE_FOLDER = ".iccoder"
RUNS_FOLDER = f"{STATE_FOLDER}/runs"
PROJECT_FILE = "iccoder.toml"
MODEL_SETTINGS_FILE = "iccoder-model.toml"  # It says where sources are sent, and a home folder may be the workspace.
SCRATCH_NAME = re.compile(r"\.iccoder-[0-9a-f]{12}\.tmp")  # A write in progress.

_CLOSED_NAMES = {".git", "git~1", STATE_FOLDER, ".ssh", ".gnupg", ".netrc", MODEL_SETTINGS_FILE}
_CLOSED_PREFIXES = (".env", ".iccoder-")
_SSH_KEY = re.compile(r"id_(?:rsa|dsa|ecdsa|ed25519)(?!.*\.s?vh?$)")  # But id_rsa_core.v is a design.
_CLOSED_SUFFIXES = (".pem", ".key", ".p12", ".pfx", ".ppk")
TOOL_FOLDERS = frozenset({
    "node_modules", "__pycache__", ".venv", "venv", ".svn", ".hg", ".idea", ".vscode", ".Xil", "obj_dir",
    "xsim.dir", "csrc", "simv.daidir", "INCA_libs", "xcelium.d", "incremental_db", "sim_build",
    ".pytest_cache", ".mypy_cache", ".ruff_cache",
})  # fmt: skip


def is_closed_name(name: str) -> bool:
    folded = name.lower().rstrip(". ")  # Windows drives ignore case and these endings, and call .git also git~1.
    if folded in _CLOSED_NAMES or folded.startswith(_CLOSED_PREFIXES) or folded.endswith(_CLOSED_SUFFIXES):
        return True
    return bool(_SSH_KEY.match(folded))


def refusal(path: str, *, write: bool) -> str | None:
    """Why a tool may not use this workspace-relative path, or None if it may."""
    if write and path.lower() == PROJECT_FILE:
        return f"{PROJECT_FILE} is read-only for tools; ask the user to edit it"
    if not write and (path + "/").startswith(RUNS_FOLDER + "/"):
        path = path[len(RUNS_FOLDER) :]
    closed = next((name for name in path.split("/") if is_closed_name(name)), None)
    return closed and f"{closed} is protected (version control, agent state or secrets); use another path"


def looks_like_private_key(data: bytes) -> bool:
    first_line = data[:200].removeprefix(b"\xef\xbb\xbf").lstrip().partition(b"\n")[0]
    return first_line.startswith(b"-----BEGIN") and b"PRIVATE KEY" in first_line
