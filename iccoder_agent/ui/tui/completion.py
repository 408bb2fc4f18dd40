"""Completes commands and paths in the workspace."""

import os
import re
from pathlib import Path
from typing import get_args

from iccoder_agent.ui.commands import COMMANDS
from iccoder_agent.ui.terminal import inert
from iccoder_agent.workspace.settings import Mode


def complete(root: Path, before: str) -> tuple[str, list[str]]:
    """The word that `before` ends in, and what it could become."""
    if before.startswith("/") and " " not in before:
        return before, [f"{name} " for name in COMMANDS if name.startswith(before)]
    is_quoted = before.count('"') % 2
    word = before.rpartition('"')[2] if is_quoted else re.split(r"[\s,，：@`]", before)[-1]
    if before.startswith("/mode "):
        return word, [mode for mode in get_args(Mode) if mode.startswith(word)]
    # Chinese puts no space between a verb and the path after it.
    for start in (word, re.sub(r"^[^\x00-\x7f]+(?=[\x00-\x7f])", "", word)):
        if paths := _paths(root, start):
            return start, paths
    return word, []


def _paths(root: Path, start: str) -> list[str]:
    folder, slash, stem = start.rpartition("/")
    try:
        if not Path(os.path.realpath(root / (folder + slash))).is_relative_to(root):
            return []
        return sorted(
            folder + slash + entry.name + "/" * entry.is_dir()
            for entry in os.scandir(root / folder)
            if entry.name.startswith(stem) and (stem or entry.name[0] != ".") and inert(entry.name) == entry.name
        )
    except (OSError, ValueError):
        return []
