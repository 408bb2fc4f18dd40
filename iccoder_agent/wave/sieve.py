"""A copy of a large VCD with the changes of a few signals alone. grep drops lines faster than any parser reads them."""

import os
import re
import subprocess
from collections.abc import Collection
from dataclasses import replace

from iccoder_agent.wave.tidy import TidyFile, spool

_BIT, _END = "[01xzXZ]", "\r?$"
# A line may be dropped only if it is one whole change. These might not be.
_DOUBTFUL = ("^[^01xzXZbB]", "\t", f"^{_BIT}.* ", " .* ", f" {_END}")
# A vector with its code on the next line. Seeking it everywhere triples grep's time, and a writer keeps to one form.
_PARTED, _SAMPLE = re.compile(rb"\n[bB]\S*\r?\n"), 1 << 20
_WHOLE = rf"^(#[0-9]+|\$[a-z]+|\$comment .* \$end|{_BIT}[!-~]+|[bBrRsS][!-~]* [!-~]+|){_END}"


def sieved(source: TidyFile, codes: Collection[str]) -> TidyFile | None:
    """None unless the dump has one change to a line, as simulators write it."""
    assert source.header
    if _PARTED.search(os.pread(source.file.fileno(), _SAMPLE, source.header.body_offset)):
        return None
    wanted = "|".join(re.sub(r"[.[\\()*+?{|^$]", r"\\\g<0>", code) for code in codes)
    start, copy = source.header.body_offset, spool([], "the dump")
    with open(source.path, "rb", buffering=0) as body:
        body.seek(start)
        copy.seek(start)  # Only the body of a copy is read, so the header's place stays empty.
        found = _grep("|".join([f"(^{_BIT}| )({wanted}){_END}", *_DOUBTFUL]), body.fileno(), copy.fileno())
    os.lseek(copy.fileno(), start, os.SEEK_SET)
    if found == 0 and _grep(_WHOLE, copy.fileno(), subprocess.DEVNULL, "-vq") == 1:
        return replace(source, file=copy)
    copy.close()
    return None


def _grep(pattern: str, source: int, target: int, *options: str) -> int | None:
    """Its exit code, or None if there is no grep."""
    try:
        command = ["grep", "-aE", *options, "-e", pattern]
        return subprocess.run(command, stdin=source, stdout=target, env={"LC_ALL": "C"}).returncode
    except OSError:
        return None
