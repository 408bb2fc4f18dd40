"""Unified diffs: one for people to read, and one that `git apply` takes byte for byte."""

import base64
import difflib
import hashlib
import os
import re
import subprocess
import zlib
from pathlib import Path


def readable_diff(path: str, old: str | None, new: str | None) -> str:
    """None stands for an absent file."""
    header = f"--- {_name('a', path, old)}\n+++ {_name('b', path, new)}\n"
    hunks = _hunks(old or "", new or "", 3)
    return header + hunks if hunks or (old is None) != (new is None) else ""


def git_patch(path: str, old: bytes, new: bytes, root: Path) -> str:
    """For `git apply` run in `root`.

    A text patch where the lines it shows are UTF-8. JSON cannot carry other bytes, so else git's binary form.
    """
    if b"\0" not in old:
        for context in (3, 2, 1):
            hunks = _hunks(old.decode("utf-8", "surrogateescape"), new.decode("utf-8", "surrogateescape"), context)
            if not re.search("[\udc80-\udcff]", hunks):
                return f"--- {_quote('a/' + path)}\n+++ {_quote('b/' + path)}\n{hunks}"
    # After `diff --git`, paths count from the top of the repository, and git skips in silence any outside its folder.
    from_top = _place_in_repository(root) + path
    names = _quote(f"a/{from_top}"), _quote(f"b/{from_top}")
    packed = zlib.compress(new)
    chunks = (packed[start : start + 52] for start in range(0, len(packed), 52))
    body = "".join(_length_letter(len(chunk)) + base64.b85encode(chunk, pad=True).decode() + "\n" for chunk in chunks)
    return (
        f"diff --git {names[0]} {names[1]}\nindex {_blob_id(old)}..{_blob_id(new)}\n"
        f"GIT binary patch\nliteral {len(new)}\n{body}\n"
    )


def _place_in_repository(folder: Path) -> str:
    """Such as `hw/`; empty at the top of a repository, outside one, and without git."""
    command = ["git", "-C", str(folder), "rev-parse", "--show-prefix"]
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    except OSError:
        return ""
    return os.fsdecode(done.stdout).removesuffix("\n")


def _hunks(old: str, new: str, context: int) -> str:
    lines = list(difflib.unified_diff(_split(old), _split(new), n=context))[2:]
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


def _split(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _name(side: str, path: str, content: str | None) -> str:
    return "/dev/null" if content is None else f"{side}/{path}"


def _quote(name: str) -> str:
    if not re.search(r'[\s"\\\udc80-\udcff]', name):
        return name
    return '"' + re.sub(r'["\\\x00-\x1f\udc80-\udcff]', lambda match: f"\\{ord(match[0]) & 0xFF:03o}", name) + '"'


def _length_letter(length: int) -> str:
    return chr(ord("A") + length - 1 if length <= 26 else ord("a") + length - 27)


def _blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()
