"""What the embedded backend does for each request: a fixed sequence of tool calls.

It decides from the typed part of each result. A result's text is only ever quoted.
"""

from iccoder_agent.embedded.dialog import Dialog, Stuck, facts
from iccoder_agent.embedded.request import Request, read_request
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.sim.diagnostic import Diagnostic
from iccoder_agent.trace.result import Debugged, Fix
from iccoder_agent.trace.story import tell
from iccoder_agent.workspace.diffs import readable_diff

HELP = """This is the embedded backend. It has no language model, and understands these requests:

- `check [PATH…]` compiles sources
- `sim [RTL] [TESTBENCH]` runs a testbench
- `debug [RTL] [TESTBENCH]` traces its failure to the likely lines
- `fix [RTL] [TESTBENCH]` searches for an edit that passes, writes it, and runs the test again
- `wave [DUMP] [SIGNALS] [TIMES]` summarises signals

It finds the files that you leave out. For a model, start with `--backend URL`."""
_MOST_CHECKED = 50
_MOST_QUOTED = 20
_CHECKED_CODE = "code.sv"  # The `file` of a diagnostic in the code given to `syntax_check`.


async def respond(dialog: Dialog, message: str) -> str | None:
    """Returns why the work failed, if it did."""
    try:
        if request := await read_request(dialog, message):
            await _REQUESTS[request.verb](dialog, request)
        else:
            await dialog.say(HELP)
    except Stuck as problem:
        return str(problem)
    return None


async def _check(dialog: Dialog, request: Request) -> None:
    paths, failed = request.sources(), 0
    if not 0 < len(paths) <= _MOST_CHECKED:
        raise Stuck(
            f"I found {len(paths)} .v or .sv files; name between 1 and {_MOST_CHECKED}, or use `iccoder-agent check`."
        )
    for path in paths:
        code = (await dialog.call("file_read", path=path)).text
        reply = await dialog.attempt("syntax_check", code=code)
        if reply.is_error:
            failed += 1
            await dialog.quote(_diagnostics(path, code, reply))
    if failed:
        raise Stuck(f"{failed} of {len(paths)} files have errors.")
    await dialog.say(f"No errors in {len(paths)} file{'s' * (len(paths) > 1)}.")


def _diagnostics(path: str, code: str, checked: ToolResult) -> str:
    """Under the file's own name, which the tool does not know."""
    if checked.structured is None:
        return f"{path}: {checked.text}"
    found, lines, source = checked.structured["diagnostics"], [], dict(enumerate(code.split("\n"), 1))
    for item in found[:_MOST_QUOTED]:
        is_own = item["file"] == _CHECKED_CODE
        lines.append(str(Diagnostic(item["severity"], path if is_own else item["file"], item["line"], item["message"])))
        if is_own and item["severity"] == "error" and (line := source.get(item["line"], "").strip()):
            lines.append(f"    {line[:200]}")
    if len(found) > _MOST_QUOTED:
        lines.append(f"… and {len(found) - _MOST_QUOTED} more")
    return "\n".join(lines)


async def _simulate(dialog: Dialog, request: Request) -> tuple[str, ToolResult]:
    design, bench = request.design_and_bench()
    run = await dialog.attempt("simulation", rtlPath=design, tbPath=bench)
    return facts(run)["verdict"], run


async def _sim(dialog: Dialog, request: Request) -> None:
    verdict, run = await _simulate(dialog, request)
    await dialog.quote(run.text)
    if run.is_error:
        raise Stuck(f"The verdict is {verdict}.")


async def _debug(dialog: Dialog, request: Request) -> None:
    design, bench = request.design_and_bench()
    verdict, run = await _simulate(dialog, request)
    dumps, output = facts(run)["vcdPaths"], facts(run)["output"]
    if verdict not in ("fail", "timeout") or not dumps:
        await dialog.quote(run.text)
        if run.is_error:
            raise Stuck(f"The verdict is {verdict}, so there is nothing to trace yet.")
        return
    trace = await dialog.call("waveform_trace", verilogPath=design or bench, vcdPath=dumps[0], simOutput=output)
    for first in facts(trace)["mismatches"][:1]:
        await dialog.attempt(
            "waveform_summary", vcdPath=dumps[0], signals=first["signal"], checkpoints=str(first["time"])
        )
    await dialog.quote(tell(trace.findings, with_levels=False))
    for best in facts(trace)["suspects"][:1]:
        await dialog.say(f"The most likely faulty line is `{best['file']}:{best['line']}`.")


async def _fix(dialog: Dialog, request: Request) -> None:
    design, bench = request.design_and_bench()
    search = await dialog.attempt("fix_search", rtlPath=design, tbPath=bench)
    has_fix = bool(facts(search)["fixes"])
    await dialog.quote(search.text)
    if not has_fix:
        if search.is_error:
            raise Stuck("No fix was found, and nothing was changed.")
        return await dialog.say("The test does not fail, so there is nothing to fix.")
    found: Debugged = search.findings
    fix = found.fixes[0]
    await dialog.say(f"The most plausible fix is at {fix.file}:{fix.line}: {fix.summary}.")
    if fix.ambiguity:
        await dialog.say(f"It is ambiguous: {fix.ambiguity}.")
    await _write(dialog, fix)
    verdict, run = await _simulate(dialog, request)
    if verdict != "pass":
        raise Stuck(f"With the fix written, the verdict is {verdict}: {facts(run)['reason'][:300]}")
    return await dialog.say(
        "The test now passes, which is not proof that the fix is right. `/undo` or `iccoder-agent undo` takes it back."
    )


async def _write(dialog: Dialog, fix: Fix) -> None:
    for path, text in fix.texts.items():
        change = readable_diff(path, (await dialog.call("file_read", path=path)).text, text)
        if not change or change not in fix.diff:
            raise Stuck(f"{path} changed during the search, so nothing was written; ask again.")
    for path, text in fix.texts.items():
        await dialog.call("file_write", path=path, content=text)


async def _wave(dialog: Dialog, request: Request) -> None:
    times = [word for word in request.words if word[0].isdigit()]
    signals = [word for word in request.words if word not in (*times, "at", "of", "in", "the", "show", "and", "for")]
    reply = await dialog.call(
        "waveform_summary", vcdPath=request.dump(), signals=",".join(signals), checkpoints=",".join(times)
    )
    await dialog.quote(reply.text)


_REQUESTS = {"check": _check, "sim": _sim, "debug": _debug, "fix": _fix, "wave": _wave}
