"""What a signal is for."""

import re

from iccoder_agent.design.model import Site

RESET_NAME = re.compile(r"rst|reset|clr|clear|^res(?:_?n)?$", re.IGNORECASE)


def is_reset_branch(site: Site) -> bool:
    return (
        len(site.guards) == 1
        and site.guards[0][1]
        and any(RESET_NAME.search(it.leaf) for it in site.guards[0][0].reads)
    )
