"""The `wave` command: a summary with a drawing, the rows that meet a condition, or a comparison."""

from argparse import Namespace

from iccoder_agent.cli.excerpts import in_worker, save_file_text, show_waveform
from iccoder_agent.cli.outputs import SAVE_FILE, output_file
from iccoder_agent.cli.tools import call_one, person_at_terminal, show_result
from iccoder_agent.cli.wiring import from_shell, open_toolbox, run_until_stopped
from iccoder_agent.errors import UsageError
from iccoder_agent.handlers.waveforms import WAVEFORM_DIFF, WAVEFORM_QUERY, WAVEFORM_SUMMARY
from iccoder_agent.wave.names import split_list
from iccoder_agent.wave.worker_calls import excerpts


def wave(options: Namespace) -> int:
    signals = ",".join(options.signals)
    asks_rows = options.when is not None or options.clock or options.limit
    if options.diff is not None:
        if asks_rows or options.at or options.first or options.last or options.gtkw:
            raise UsageError("--diff takes only signals; leave out the other options of `wave`.")
        paths = {"vcdPath": options.dump, "otherPath": options.diff}
        return call_one(
            options,
            WAVEFORM_DIFF,
            lambda space: {key: from_shell(space, it) for key, it in paths.items()} | {"signals": signals},
        )
    if not asks_rows:
        return _summary(options, signals)
    if options.at or options.gtkw:
        raise UsageError("--at and --gtkw belong to a summary; leave them out, or --when, --clock and --limit.")
    question = {"when": options.when, "clock": options.clock, "signals": signals, "from": options.first}
    question |= {"to": options.last, "limit": options.limit}
    return call_one(options, WAVEFORM_QUERY, lambda space: {"vcdPath": from_shell(space, options.dump)} | question)


def _summary(options: Namespace, signals: str) -> int:
    if not split_list(signals) and (options.first or options.last or options.gtkw):
        raise UsageError("--from, --to and --gtkw need signals; name some after the dump, or '*' for all.")
    save_file = output_file(SAVE_FILE, options.gtkw)

    async def work() -> int:
        with open_toolbox(options, "auto") as toolbox:
            arguments = {
                "vcdPath": from_shell(toolbox.workspace, options.dump),
                "signals": signals,
                "checkpoints": options.at,
            }
            result = await toolbox.call(WAVEFORM_SUMMARY, arguments, person_at_terminal(toolbox))
            show_result(options, result)
            if result.structured and split_list(signals) and (save_file or not options.json):
                dump, names = result.structured["vcdPath"], [signal["name"] for signal in result.structured["signals"]]
                excerpt = await in_worker(toolbox, excerpts.between, dump, names, options.first, options.last)
                if not options.json:
                    show_waveform(excerpt)
                if save_file:
                    marker = next(iter(split_list(options.at)), "")
                    save_file.write(await save_file_text(toolbox, excerpt, names, marker), options)
        return result.exit_code if result.is_error else 0

    return run_until_stopped(work())
