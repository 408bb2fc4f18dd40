"""Lists the tools and takes their calls through the toolbox."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import Any, cast

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from iccoder_agent import __version__
from iccoder_agent.handlers.catalogue import TOOLS, unknown_tool
from iccoder_agent.handlers.tool import Context, Tool, ToolResult
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.mcp.asking import HostUser, InputNeeded, OpenQuestions, Request
from iccoder_agent.mcp.bounding import bounded
from iccoder_agent.mcp.deadline import Deadline, has_budget
from iccoder_agent.mcp.progress import relayed_progress
from iccoder_agent.mcp.queue import CallQueue

_INSTRUCTIONS = (
    "Verilog and SystemVerilog tools for one workspace; paths are relative to it. Run a testbench with simulation. "
    "If it fails, give its output and dump to waveform_trace for ranked suspect lines, or call fix_search for "
    "edits with which it passes. If it checks nothing, give either of them a symptom. Ask the dump with "
    "waveform_query, and the sources with lint, design_query and file_search. Write a fix with file_edit, then run "
    "simulation or regress."
)


class ToolServer:
    def __init__(self, toolbox: Toolbox, inert: Callable[[str], str], deadline: Deadline | None = None) -> None:
        """`inert` makes text safe to show to a person."""
        self._toolbox, self._inert, self._deadline = toolbox, inert, deadline or Deadline()
        self._queue, self._questions = CallQueue(), OpenQuestions()
        self.protocol: Server[Any] = Server(
            "iccoder-agent",
            version=__version__,
            instructions=_INSTRUCTIONS,
            on_list_tools=self._list,
            on_call_tool=self._call,
        )

    async def serve_stdio(self, lines: AsyncIterator[str]) -> None:
        """Takes its input as lines, because the SDK's own reader blocks in a thread that no signal can end."""
        # Meanwhile the SDK points descriptor 1 at standard error, so stray output misses the host.
        async with stdio_server(stdin=cast(Any, lines)) as (incoming, outgoing):
            try:
                await self.protocol.run(incoming, outgoing, self.protocol.create_initialization_options())
            finally:
                await self._queue.settle()

    async def _list(self, request: Request, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listing(tool, self._deadline) for tool in TOOLS.values()])

    async def _call(
        self, request: Request, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name not in TOOLS:
            raise MCPError(types.INVALID_PARAMS, unknown_tool(params.name))
        tool, user = TOOLS[params.name], HostUser(request, params, self._questions, self._inert)
        try:
            async with relayed_progress(request.session) as progress:

                async def call(given: dict[str, Any], context: Context | None = None) -> ToolResult:
                    return await self._queue.run(
                        lambda: self._toolbox.call(tool, given, user, progress, context=context),
                        reads_only=tool.effect == "read",
                    )

                given = params.arguments or {}
                if self._deadline.covers(tool, given):
                    result = await self._deadline.keep(call, given, self._toolbox.context())
                else:
                    result = await call(given)
        except InputNeeded as needed:
            return needed.result
        return await asyncio.to_thread(self._reply, tool, result)

    def _reply(self, tool: Tool[Any], result: ToolResult) -> types.CallToolResult:
        reply = result.as_mcp(structured=True)
        fields = reply.get("structuredContent", {})
        if tool.never_cut and not result.is_error:  # A model would write the cut text back as the whole file.
            reply["structuredContent"] = fields | {"text": result.text}
        else:
            reply["structuredContent"] = bounded(fields, result.text, self._toolbox.workspace.limits, tool.rest)
        # A file name that is not UTF-8 would end the SDK's writer, and the connection with it.
        encoded = json.dumps(reply, ensure_ascii=False).encode("utf-8", "replace")
        return types.CallToolResult.model_validate_json(encoded)


def _listing(tool: Tool[Any], deadline: Deadline) -> types.Tool:
    schema = tool.schema()
    if has_budget(tool):
        del schema["properties"]["budget"]["default"]  # A host that filled it in would switch the deadline off.
        schema["properties"]["budget"]["description"] += (
            f" Without it, the search takes up to {deadline.budget:g} s and the whole call under a minute."
        )
    reads_only, changes_sources = tool.effect == "read", tool.plan is not None
    return types.Tool(
        name=tool.name,
        title=tool.name.replace("_", " ").capitalize(),
        description=tool.description,
        input_schema=schema,
        output_schema=tool.output_schema(),
        annotations=types.ToolAnnotations(
            read_only_hint=reads_only,
            destructive_hint=changes_sources,
            idempotent_hint=reads_only or (changes_sources and tool.is_idempotent),
            open_world_hint=False,
        ),
    )
