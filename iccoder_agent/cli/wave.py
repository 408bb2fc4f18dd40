"""The `wave` command."""

from argparse import Namespace

from iccoder_agent.cli.outputs import SAVE_FILE, in_worker, output_file, save_file_text, show_waveform
from iccoder_agent.cli.tools import person_at_terminal, show_result
from iccoder_agent.cli.wiring import from_shell, open_toolbox, run_until_stopped
from iccoder_agent.errors import UsageError
from iccoder_agent.handlers.waveforms import WAVEFORM_SUMMARY
from iccoder_agent.wave.names import split_list
from iccoder_agent.wave.worker_calls import excerpts


def wave(options: Namespace) -> int:
    signals = ",".join(options.signals)
    if not split_list(signals) and (options.first or options.last or options.gtkw):
        raise UsageError("--from, --to and --gtkw need signals; name some after the dump, or '*' for all.")
    save_file = output_file(SAVE_FILE, options.gtkw)

    async def work() -> int:
        with open_toolbox(options, "auto") as toolbox:
            dump = from_shell(toolbox.workspace, options.dump)
            arguments = {"vcdPath": dump, "signals": signals, "checkpoints": options.at}
            result = await toolbox.call(WAVEFORM_SUMMARY, arguments, person_at_terminal(toolbox))
            show_result(options, result)
            if result.structured and split_list(signals) and (save_file or not options.json):
                names = [signal["name"] for signal in result.structured["signals"]]
                excerpt = await in_worker(toolbox, excerpts.between, dump, names, options.first, options.last)
                if not options.json:
                    show_waveform(excerpt)
                if save_file:
                    marker = next(iter(split_list(options.at)), "")
                    save_file.write(await save_file_text(toolbox, excerpt, names, marker), options)
        return result.exit_code if result.is_error else 0

    return run_until_stopped(work())
