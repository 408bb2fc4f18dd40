"""The modules of this package that run in the worker."""

from typing import TYPE_CHECKING

from iccoder_agent.process.worker import module_in_worker

__all__ = ["design", "named_summary", "rows", "words"]

if TYPE_CHECKING:
    from iccoder_agent.query import design, named_summary, rows, words
else:
    design = module_in_worker("iccoder_agent.query.design")
    named_summary = module_in_worker("iccoder_agent.query.named_summary")
    rows = module_in_worker("iccoder_agent.query.rows")
    words = module_in_worker("iccoder_agent.query.words")
