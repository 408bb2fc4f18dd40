"""`waveform_summary`, with states shown by their names. Runs in the worker."""

from collections.abc import Mapping

from iccoder_agent.wave.dump import Dump
from iccoder_agent.wave.summary import Summary, has_few_values, summarise
from iccoder_agent.workspace.paths import Workspace


def summarise_with_names(workspace: Workspace, path: str, signals: str, checkpoints: str) -> Summary:
    notes: list[str] = []

    def states(dump: Dump, names: list[str]) -> Mapping[str, Mapping[int, str]]:
        if not (names := [name for name in names if has_few_values(dump, name)]):
            return {}
        from iccoder_agent.query.naming import Naming  # Most summaries need none of its imports.

        found = (naming := Naming(workspace, dump)).states(names)
        notes.extend(naming.notes if found else ())
        return found

    text, found = summarise(workspace, path, signals, checkpoints, states)
    return "\n".join([text, *(f"Note: {note}" for note in notes)]), found
