"""The module of this package that runs in the worker."""

from typing import TYPE_CHECKING

from iccoder_agent.process.worker import module_in_worker

__all__ = ["tracer"]

if TYPE_CHECKING:
    from iccoder_agent.trace import tracer
else:
    tracer = module_in_worker("iccoder_agent.trace.tracer")
