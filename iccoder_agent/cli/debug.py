"""The `debug` command."""

import os
from argparse import Namespace
from dataclasses import replace

from iccoder_agent.cli.excerpts import save_file_text, show_waveform
from iccoder_agent.cli.outputs import REPORT, SAVE_FILE, output_file
from iccoder_agent.cli.places import path_from_here
from iccoder_agent.cli.tools import design_arguments, person_at_terminal, show_result
from iccoder_agent.cli.wiring import open_toolbox, run_until_stopped
from iccoder_agent.errors import Cancelled, IccoderError, UsageError
from iccoder_agent.handlers.catalogue import TOOLS
from iccoder_agent.handlers.debugging import DEBUG
from iccoder_agent.handlers.files import FILE_WRITE
from iccoder_agent.handlers.person import Person
from iccoder_agent.handlers.tool import ToolResult
from iccoder_agent.handlers.toolbox import Toolbox
from iccoder_agent.process.cancel import Cancel, in_thread
from iccoder_agent.trace.result import Debugged, Fix
from iccoder_agent.ui.failure_wave import failure_excerpt, marks_of
from iccoder_agent.ui.progress import progress_bar
from iccoder_agent.ui.terminal import coloured, console, inert


def debug(options: Namespace) -> int:
    return DebugCommand(options).run()


class DebugCommand:
    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._seeks_fix = options.fix or options.apply
        if options.budget is not None and not self._seeks_fix:
            raise UsageError("--budget limits the search for a fix; add --fix.")
        if options.pick and not options.apply:
            raise UsageError("--pick chooses the fix to write; add --apply.")
        self._report, self._save_file = output_file(REPORT, options.html), output_file(SAVE_FILE, options.gtkw)
        self._searching: Toolbox | None = None
        self._interrupted = False

    def run(self) -> int:
        code = run_until_stopped(self._work(), self._wrap_up)
        return Cancelled.exit_code if self._interrupted else code

    def show(self, result: ToolResult) -> None:
        show_result(self._options, result)

    def conclude(self, found: Debugged, applied: Fix | None) -> int:
        """Says what became of the best fix, and gives the exit code."""
        if found.fixes and not self._options.json:
            fix = applied or found.fixes[0]
            place = f"{path_from_here(fix.file, self._options.workspace)}:{fix.line}"
            if applied:
                console().print(
                    inert(f"\nApplied the fix at {place}. `iccoder-agent undo` takes it back."), style="bold"
                )
            elif not self._options.apply or self._interrupted:
                console().print(inert(f"\nNo source was changed. --apply writes the fix at {place}."))
        return 0 if applied or (found.verdict == "pass" and not found.symptom) else 1

    def _wrap_up(self) -> bool:
        """The first Ctrl-C of a search asks for the best so far. Any other cancels."""
        if self._interrupted or not self._searching:
            return False
        self._interrupted = True
        self._searching.wrap_up()
        return True

    async def _work(self) -> int:
        with open_toolbox(self._options, "auto", may_use_model=self._seeks_fix) as toolbox:
            person = person_at_terminal(toolbox)
            result = await self._investigate(toolbox, person)
            found, applied, refusal = result.findings, None, None
            if found and found.fixes and self._options.apply and not self._interrupted:
                chosen = await self._choose(found.fixes)
                refusal = chosen if isinstance(chosen, str) else await apply_fix(toolbox, chosen, person)
                applied = None if refusal or isinstance(chosen, str) else chosen
            if applied and applied.ambiguity:
                warning = (
                    f"Warning: the fix that was written is ambiguous: {applied.ambiguity}. --pick N chooses another."
                )
                console(stderr=True).print(inert(warning), style="yellow")
            if result.structured is not None:
                result = replace(result, structured=result.structured | {"applied": applied is not None})
            self.show(result)
            code = await self._present(toolbox, found, result.text, applied) if found else result.exit_code
        if refusal:
            raise IccoderError(f"The fix was not applied. {refusal}")
        return code

    async def _choose(self, fixes: list[Fix]) -> Fix | str:
        """The fix to write, or why none is."""
        pick, is_asked = self._options.pick, os.isatty(0) and os.isatty(1) and not self._options.json
        if not pick and fixes[0].ambiguity and is_asked:
            from iccoder_agent.ui.stdin import InputLines

            for number, fix in enumerate(fixes, 1):
                console().print(coloured(f"Fix {number}: {fix.file}:{fix.line}: {fix.summary}\n{fix.diff}"))
            console().print(inert(f"The best is ambiguous: {fixes[0].ambiguity}."), style="yellow")
            console().print(f"Write which fix (1 to {len(fixes)}, or Enter for none)? ", end="")
            answer = (await InputLines().next() or "").strip()
            if not answer.isdecimal() or not int(answer):
                return "None was chosen."
            pick = int(answer)
        if pick and pick > len(fixes):
            return f"There is no fix {pick}; the search found {len(fixes)}."
        return fixes[(pick or 1) - 1]

    async def _investigate(self, toolbox: Toolbox, person: Person) -> ToolResult:
        arguments = design_arguments(toolbox.workspace, self._options)
        arguments |= {"since": self._options.since, "symptom": self._options.symptom}
        if not self._seeks_fix:
            return await toolbox.call(DEBUG, arguments, person)
        self._searching = toolbox
        try:
            with progress_bar() as progress:
                arguments["budget"] = self._options.budget
                return await toolbox.call(TOOLS["fix_search"], arguments, person, progress=progress)
        finally:
            self._searching = None

    async def _present(self, toolbox: Toolbox, found: Debugged, text: str, applied: Fix | None) -> int:
        options, cancel, excerpt = self._options, Cancel(), None
        if self._report or self._save_file or not options.json:
            excerpt = await in_thread(lambda: failure_excerpt(toolbox.worker, toolbox.workspace, found, cancel), cancel)
        if excerpt and not options.json:
            show_waveform(excerpt, marks_of(found.trace))
        code = self.conclude(found, applied)
        if self._save_file and found.trace and excerpt and excerpt.lanes:
            names, moment = [lane.name for lane in excerpt.lanes], found.trace.mismatches[0].time
            self._save_file.write(await save_file_text(toolbox, excerpt, names, str(moment)), options)
        elif self._save_file:
            console(stderr=True).print("No GTKWave save file was written, since no failure was traced.")
        if self._report:
            from iccoder_agent.ui.report.page import render_report  # Jinja2 and Pygments are slow to import.

            self._report.write(render_report(found, excerpt, "" if found.trace else text, applied=applied), options)
        return code


async def apply_fix(toolbox: Toolbox, fix: Fix, person: Person) -> str | None:
    """Writes all of its files, as one change, or none. Returns why not."""
    group, has_written = os.urandom(8).hex(), False
    for path, text in fix.texts.items():
        result = await toolbox.call(FILE_WRITE, {"path": path, "content": text}, person, group=group)
        if result.is_error:
            if has_written:
                toolbox.undo()
            return result.text
        has_written = has_written or bool(result.changed)
    return None
