"""The modules of this package that run in the worker."""

from typing import TYPE_CHECKING

from iccoder_agent.process.worker import module_in_worker

__all__ = ["leads", "shortlist", "silencing"]

if TYPE_CHECKING:
    from iccoder_agent.repair import leads, silencing
    from iccoder_agent.repair.closed_loop import shortlist
else:
    shortlist = module_in_worker("iccoder_agent.repair.closed_loop.shortlist")
    leads = module_in_worker("iccoder_agent.repair.leads")
    silencing = module_in_worker("iccoder_agent.repair.silencing")
