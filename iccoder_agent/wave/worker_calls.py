"""The readers of dumps, which run in the worker."""

from typing import TYPE_CHECKING

from iccoder_agent.process.worker import module_in_worker

__all__ = ["difference", "excerpts", "gtkw"]

if TYPE_CHECKING:
    from iccoder_agent.wave import difference, gtkw
    from iccoder_agent.wave import excerpt as excerpts
else:
    difference = module_in_worker("iccoder_agent.wave.difference")
    gtkw = module_in_worker("iccoder_agent.wave.gtkw")
    excerpts = module_in_worker("iccoder_agent.wave.excerpt")
