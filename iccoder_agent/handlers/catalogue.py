"""Every tool, by name."""

from typing import Any

from iccoder_agent.handlers import debugging, designs, files, regression, verilog, waveforms
from iccoder_agent.handlers.tool import Tool

_ALL: tuple[Tool[Any], ...] = (
    files.FILE_READ,
    files.FILE_WRITE,
    files.FILE_DELETE,
    files.FILE_LIST,
    verilog.SYNTAX_CHECK,
    verilog.SIMULATION,
    waveforms.WAVEFORM_SUMMARY,
    waveforms.WAVEFORM_TRACE,
    files.KNOWLEDGE_SAVE,
    files.KNOWLEDGE_LOAD,
    debugging.FIX_SEARCH,
    files.FILE_EDIT,
    files.FILE_SEARCH,
    designs.LINT,
    designs.DESIGN_QUERY,
    waveforms.WAVEFORM_QUERY,
    waveforms.WAVEFORM_DIFF,
    regression.REGRESS,
)
TOOLS = {tool.name: tool for tool in _ALL}


def describe_call(name: str, arguments: Any) -> str:
    return TOOLS[name].describe(arguments) if name in TOOLS else name


def unknown_tool(name: str) -> str:
    return f"There is no tool {name!r}; the tools are {', '.join(TOOLS)}."
