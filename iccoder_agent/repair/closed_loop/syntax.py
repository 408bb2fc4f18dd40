"""The pieces of a masked testbench that several rewrites look for."""

import re

from iccoder_agent.design.scan import statement_end

_INDEX = r"\[(?:[^][;]|\[[^][;]*\])*\]"
TARGET = rf"[A-Za-z_](?:[\w.]|{_INDEX})*(?:\s*{_INDEX})*"
BRACKETED = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
CONTINUOUS = re.compile(r"\b(?:assign|wire)\b[^;]*")
FORK = re.compile(r"(?<!disable )(?<!wait )\bfork\b(?:\s*:\s*\w+)?")
_IN_A_HEADER = rf"(?:[^();]|{BRACKETED})*+"
FOR = rf"\bfor\s*\({_IN_A_HEADER};(?P<condition>[^;]+);{_IN_A_HEADER}\)"
_BRANCH = re.compile(r"\s*+(?!join(?:_any|_none)?\b|\Z)")
_DECLARATION = re.compile(r"(?:integer|reg|int|logic|bit|real|time|automatic)\b")


def branches_of(masked: str, fork: re.Match[str]) -> list[range]:
    branches, position = [], fork.end()
    while branch := _BRANCH.match(masked, position):
        position = statement_end(masked, branch.end())
        branches += [] if _DECLARATION.match(masked, branch.end()) else [range(branch.end(), position)]
    return branches


def is_in_brackets(masked: str, offset: int) -> bool:
    return masked.count("(", 0, offset) > masked.count(")", 0, offset)
