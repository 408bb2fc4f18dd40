"""Finds the Makefile or the runner script that runs a cocotb module."""

import posixpath
import re

from iccoder_agent.design.index import Index, distance
from iccoder_agent.errors import EnvironmentFault, IccoderError
from iccoder_agent.sim.cocotb.install import Cocotb
from iccoder_agent.sim.cocotb.makefile import read_makefile
from iccoder_agent.sim.cocotb.modules import MAKEFILE_NAMES, own_files, text_of
from iccoder_agent.sim.cocotb.recipe import Recipe
from iccoder_agent.sim.cocotb.rehearsal import rehearsal
from iccoder_agent.sim.cocotb.runner_call import RUNNER_IMPORT, read_runner_call

_COCOTB_MAKEFILE = re.compile(r"cocotb[-_.]\S*config|^\s*(?:export\s+)?(?:COCOTB_\w+|TOPLEVEL|MODULE)\s*[:?+]*=", re.M)
_MOST_TRIED = 4


def find_recipe(index: Index, cocotb: Cocotb, module: str, simulator: str) -> Recipe | None:
    """That of the nearest flow that runs the module; failing that, of a Makefile beside it that runs another."""
    flows, problems = _candidates(index, module), []
    if not flows:
        return None
    neighbour = None
    with rehearsal(index.workspace, cocotb) as stage:
        for position, path in enumerate(flows[:_MOST_TRIED]):
            try:
                if path.endswith(".py"):
                    recipe = read_runner_call(stage, cocotb, path, module, simulator)
                else:
                    recipe = read_makefile(stage, path, simulator)
            except EnvironmentFault:
                raise
            except IccoderError as error:
                problems.append(str(error))
                continue
            if recipe and recipe.name_of(module):
                recipe.notes += problems
                if others := [it for it in flows[position + 1 :] if _is_beside(it, module)]:
                    recipe.notes.append(f"The settings are from {path}; those in {', '.join(others)} were not used.")
                return recipe
            if recipe and recipe.top and _is_beside(path, module):
                neighbour = neighbour or recipe
    if problems:  # A guess in its place might pass without testing what the project means to.
        raise IccoderError(problems[0])
    return neighbour


def _candidates(index: Index, module: str) -> list[str]:
    """Those beside the module, and those elsewhere that name it and have no module of that name of their own."""
    name, files = posixpath.basename(module), own_files(index)
    namesakes = [path for path in files if posixpath.basename(path) == name]
    mention, found = re.compile(rf"(?<![\w-]){re.escape(name.removesuffix('.py'))}(?![\w-])"), []
    for path in files:
        is_makefile = posixpath.basename(path) in MAKEFILE_NAMES
        if not is_makefile and not path.endswith(".py"):
            continue
        text = text_of(index.workspace, index.real_path(path))
        if not (_COCOTB_MAKEFILE.search(text) if is_makefile else "cocotb" in text and RUNNER_IMPORT.search(text)):
            continue
        is_named = bool(mention.search(text)) and all(distance(path, module) <= distance(path, it) for it in namesakes)
        # A script that holds cocotb tests of its own runs those.
        is_general = _is_beside(path, module) and (is_makefile or "async def" not in text)
        if path == module or is_named or is_general:
            found.append((not _is_beside(path, module), not is_makefile, path != module, not is_named, path))
    return [item[-1] for item in sorted(found)]


def _is_beside(path: str, module: str) -> bool:
    return posixpath.dirname(path) == posixpath.dirname(module)
