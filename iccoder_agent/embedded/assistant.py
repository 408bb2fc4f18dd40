"""What the embedded backend does with no model, for each request: a fixed sequence of tool calls.

It decides from the typed part of each result. A result's text is only ever quoted.
"""

from iccoder_agent.embedded.dialog import Dialog, Stuck, facts
from iccoder_agent.embedded.request import Request, read_request
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.trace.result import Debugged, Fix
from iccoder_agent.trace.story import tell
from iccoder_agent.workspace.diffs import readable_diff

HELP = """This is the embedded backend. It has no language model, and understands these requests:

- `check [PATH…]` lints sources
- `sim [RTL] [TESTBENCH]` runs a testbench
- `debug [RTL] [TESTBENCH] [SYMPTOM]` traces its failure, or a symptom such as `done never rises`, to the likely lines
- `fix [RTL] [TESTBENCH] [SYMPTOM]` searches for an edit that passes, writes it, and runs the test again
- `regress [PATTERN…]` runs every testbench
- `wave [DUMP] [SIGNALS] [TIMES]` summarises signals; `wave when CONDITION` finds times; two dumps are compared
- `hierarchy [RTL] [NAME]` shows the instances, or one module or signal
- `search [PATH] PATTERN` finds lines

It finds the files that you leave out or name loosely, and remembers the last testbench and dump.

To talk in your own words, connect a model: `--model NAME --model-url http://127.0.0.1:11434/v1` for Ollama, and \
likewise for any OpenAI-compatible server, with its key in `ICCODER_MODEL_KEY`. Or give a hosted `--backend URL`."""
_FILLERS = ("at", "of", "in", "the", "show", "and", "for", "run", "all", "test", "tests", "please", "运行")


async def respond(dialog: Dialog, message: str, last_used: dict[str, str] | None = None) -> None:
    """It keeps `last_used` up to date."""
    if request := await read_request(dialog, message, {} if last_used is None else last_used):
        await _REQUESTS[request.verb](dialog, request)
    else:
        await dialog.say(HELP)


async def _check(dialog: Dialog, request: Request) -> None:
    checked = await dialog.attempt("lint", rtlPath=",".join(request.paths) or ".")
    errors = sum(item["severity"] == "error" for item in facts(checked)["diagnostics"])
    await dialog.quote(checked.text)
    if errors:
        raise Stuck(f"The sources have {errors} error{'' if errors == 1 else 's'}.")


async def _regress(dialog: Dialog, request: Request) -> None:
    patterns = [*request.paths, *(word for word in request.words if word.lower() not in _FILLERS)]
    run = await dialog.attempt("regress", patterns=",".join(patterns))
    has_passed = facts(run)["passed"]
    await dialog.quote(run.text)
    if not has_passed:
        raise Stuck("The regression failed.")


async def _hierarchy(dialog: Dialog, request: Request) -> None:
    name = next((word for word in reversed(request.words) if word.lower() not in _FILLERS), "")
    await dialog.quote((await dialog.call("design_query", rtlPath=",".join(request.paths) or ".", name=name)).text)


async def _search(dialog: Dialog, request: Request) -> None:
    pattern = " ".join(word for word in request.words if word not in ("for", "in"))
    for path in request.paths or ["."]:
        await dialog.quote((await dialog.call("file_search", pattern=pattern, path=path)).text)


async def _simulate(dialog: Dialog, request: Request) -> tuple[str, ToolResult]:
    design, bench = await request.design_and_bench(dialog)
    run = await dialog.attempt("simulation", rtlPath=design, tbPath=bench)
    for dump in facts(run)["vcdPaths"][:1]:
        request.last_used["dump"] = dump
    return facts(run)["verdict"], run


async def _sim(dialog: Dialog, request: Request) -> None:
    verdict, run = await _simulate(dialog, request)
    await dialog.quote(run.text)
    if run.is_error:
        raise Stuck(f"The verdict is {verdict}.")


async def _debug(dialog: Dialog, request: Request) -> None:
    design, bench = await request.design_and_bench(dialog)
    verdict, run = await _simulate(dialog, request)
    dumps, output = facts(run)["vcdPaths"], facts(run)["output"]
    if not (verdict in ("fail", "timeout") or request.symptom) or not dumps:
        await dialog.quote(run.text)
        if run.is_error:
            raise Stuck(f"The verdict is {verdict}, so there is nothing to trace yet.")
        if verdict == "unchecked":
            await dialog.quote((await dialog.attempt("lint", rtlPath=",".join(filter(None, [design, bench])))).text)
            await dialog.say("The testbench checks nothing. Say what is wrong: `debug q is 3 at 120ns, expected 4`.")
        return
    given = {"simOutput": output, "symptom": request.symptom}
    trace = await dialog.call("waveform_trace", verilogPath=design or bench, vcdPath=dumps[0], **given)
    for first in facts(trace)["mismatches"][:1]:
        await dialog.attempt(
            "waveform_summary", vcdPath=dumps[0], signals=first["signal"], checkpoints=str(first["time"])
        )
    await dialog.quote(tell(trace.findings, with_levels=False))
    for best in facts(trace)["suspects"][:1]:
        await dialog.say(f"The most likely faulty line is `{best['file']}:{best['line']}`.")


async def _fix(dialog: Dialog, request: Request) -> None:
    design, bench = await request.design_and_bench(dialog)
    search = await dialog.attempt("fix_search", rtlPath=design, tbPath=bench, symptom=request.symptom)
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
    if found.symptom and verdict == "unchecked":
        return await dialog.say("The symptom is gone, and nothing else was checked. `/undo` takes the edit back.")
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
    dump = "" if len(request.named_dumps()) == 2 else await request.dump(dialog)
    times = [word for word in request.words if word[0].isdigit()]
    signals = ",".join(word for word in request.words if word not in (*times, *_FILLERS))
    if len(dumps := request.named_dumps()) == 2:
        reply = await dialog.call("waveform_diff", vcdPath=dumps[0], otherPath=dumps[1], signals=signals)
    elif request.condition:
        reply = await dialog.call("waveform_query", vcdPath=dump, when=request.condition, signals=signals)
    else:
        given = {"signals": signals, "checkpoints": ",".join(times)}
        reply = await dialog.call("waveform_summary", vcdPath=dump, **given)
    await dialog.quote(reply.text)


_REQUESTS = {
    "check": _check, "sim": _sim, "debug": _debug, "fix": _fix, "wave": _wave, "regress": _regress,
    "hierarchy": _hierarchy, "search": _search,
}  # fmt: skip
