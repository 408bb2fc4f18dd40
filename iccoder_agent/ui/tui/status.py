"""The lines around the input: what is going on, and where the conversation stands."""

from urllib.parse import urlsplit

from rich.cells import cell_len
from rich.text import Text

from iccoder_agent.model.settings import ModelSettings
from iccoder_agent.session.state import TurnState
from iccoder_agent.ui.tui.blocks import one_line, spinner
from iccoder_agent.ui.wording import usage_words

KEYS = """Enter sends; Ctrl-J, or \\ then Enter, starts a new line
Up and Down recall messages; Tab completes a path or a command
Ctrl-O goes to the steps: Enter opens one, r retries a failed one
PgUp and PgDn scroll; Esc cancels the turn; Ctrl-D leaves"""
_DOING = {"thinking": "Thinking", "streaming": "Answering"}
_LEAST_NAME = 8


def backend_name(url: str | None, model: ModelSettings | None = None) -> str:
    return urlsplit(url).netloc.rpartition("@")[2] if url else model.name if model else "embedded"


def welcome(url: str | None, model: ModelSettings | None = None) -> Text:
    if where := f"on {backend_name(url)}" if url else model and f"with {model.name} at {model.server}":
        return Text.assemble(("iccoder-agent", "bold"), f" {one_line(where)}. /help lists commands.")
    return Text.assemble(
        ("iccoder-agent", "bold"),
        " on the embedded backend, which has no language model.\nType ",
        Text(", ").join(Text(verb, "bold cyan") for verb in ("check", "sim", "debug", "fix")),
        " or ",
        ("wave", "bold cyan"),
        ". For a model, give --model and --model-url.",
    )


def status_line(state: TurnState, mode: str, backend: str, width: int) -> Text:
    """Names are cut before figures are."""
    usage = usage_words(state.usage)
    room = width - cell_len(" · ".join([f"{mode} mode", "", "task ", *usage]))
    host, task = Text(one_line(backend)), Text(one_line(state.task_id))
    task.truncate(max(_LEAST_NAME, room - host.cell_len), overflow="ellipsis")
    host.truncate(max(_LEAST_NAME, room - task.cell_len), overflow="ellipsis")
    rest = " · ".join(["", host.plain, f"task {task.plain}", *usage])
    return Text.assemble((f"{mode} mode", "bold"), (rest, "dim"))


def activity(state: TurnState) -> str:
    words = [f"{spinner()} {_DOING.get(state.phase, 'Working')}", "Esc cancels"]
    phases = state.plan.phases if state.plan else ()
    current = [(at, phase) for at, phase in enumerate(phases, 1) if phase.status == "current"]
    return " · ".join(words + [f"phase {at}/{len(phases)}: {phase.name}" for at, phase in current[:1]])
