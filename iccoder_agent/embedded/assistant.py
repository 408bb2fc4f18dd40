"""What the embedded backend does for each request: a fixed sequence of tool calls."""

import re

from iccoder_agent.embedded.dialog import Dialog, Reply, Stuck
from iccoder_agent.embedded.patching import apply_hunks, first_fix
from iccoder_agent.embedded.request import Request, read_request

HELP = """This is the embedded backend. It has no language model, and understands these requests:

- `check [PATH…]` compiles sources
- `sim [RTL] [TESTBENCH]` runs a testbench
- `debug [RTL] [TESTBENCH]` traces its failure to the likely lines
- `fix [RTL] [TESTBENCH]` searches for an edit that passes, writes it, and runs the test again
- `wave [DUMP] [SIGNALS] [TIMES]` summarises signals

It finds the files that you leave out. For a model, start with `--backend URL`."""
_MOST_CHECKED = 50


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
        reply = await dialog.attempt("syntax_check", code=(await dialog.call("file_read", path=path)).text)
        if reply.is_error:
            failed += 1
            await dialog.quote(reply.text.replace("\ncode.sv:", f"\n{path}:"))
    if failed:
        raise Stuck(f"{failed} of {len(paths)} files have errors.")
    await dialog.say(f"No errors in {len(paths)} file{'s' * (len(paths) > 1)}.")


async def _simulate(dialog: Dialog, request: Request) -> tuple[str, Reply]:
    design, bench = request.design_and_bench()
    reply = await dialog.attempt("simulation", rtlPath=design, tbPath=bench)
    verdict = reply.field("Verdict").partition(" ")[0]
    if not verdict:
        raise Stuck(reply.text)
    return verdict, reply


async def _sim(dialog: Dialog, request: Request) -> None:
    verdict, reply = await _simulate(dialog, request)
    await dialog.quote(reply.text)
    if reply.is_error:
        raise Stuck(f"The verdict is {verdict}.")


async def _debug(dialog: Dialog, request: Request) -> None:
    design, bench = request.design_and_bench()
    verdict, run = await _simulate(dialog, request)
    dump = run.field("Dump")
    if verdict not in ("fail", "timeout") or not dump:
        await dialog.quote(run.text)
        if run.is_error:
            raise Stuck(f"The verdict is {verdict}, so there is nothing to trace yet.")
        return
    trace = await dialog.call("waveform_trace", verilogPath=design or bench, vcdPath=dump, simOutput=run.text)
    if failure := re.match(r"Failure at (\S+): (\S+) was", trace.text):
        await dialog.attempt("waveform_summary", vcdPath=dump, signals=failure[2], checkpoints=failure[1])
    await dialog.quote(trace.text.partition("\nLevel 0:")[0])
    if best := re.search(r"^(.+?:\d+): #1 ", trace.text, re.MULTILINE):
        await dialog.say(f"The most likely faulty line is `{best[1]}`.")


async def _fix(dialog: Dialog, request: Request) -> None:
    design, bench = request.design_and_bench()
    search = await dialog.attempt("fix_search", rtlPath=design, tbPath=bench)
    if not search.field("Verdict"):
        raise Stuck(search.text)
    await dialog.quote(search.text.partition("\nFix 1: ")[0])
    if not (files := first_fix(search.text)):
        if search.is_error:
            raise Stuck("No fix was found, and nothing was changed.")
        return await dialog.say("The test does not fail, so there is nothing to fix.")
    await dialog.say(f"The most plausible fix is at {search.field('Fix 1')}.")
    for path, hunks in files.items():
        content = (await dialog.call("file_read", path=path)).text
        await dialog.call("file_write", path=path, content=apply_hunks(path, content, hunks))
    verdict, run = await _simulate(dialog, request)
    if verdict != "pass":
        raise Stuck(f"With the fix written, the verdict is {verdict}: {run.field('Decided by')}")
    return await dialog.say(
        "The test now passes, which is not proof that the fix is right. `/undo` or `iccoder-agent undo` takes it back."
    )


async def _wave(dialog: Dialog, request: Request) -> None:
    times = [word for word in request.words if word[0].isdigit()]
    signals = [word for word in request.words if word not in (*times, "at", "of", "in", "the", "show", "and", "for")]
    reply = await dialog.call(
        "waveform_summary", vcdPath=request.dump(), signals=",".join(signals), checkpoints=",".join(times)
    )
    await dialog.quote(reply.text)


_REQUESTS = {"check": _check, "sim": _sim, "debug": _debug, "fix": _fix, "wave": _wave}
