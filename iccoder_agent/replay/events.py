"""What each site of a process read and gave at a step of the replay, worked out when first asked for."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, NamedTuple

from iccoder_agent.design.model import Process, Site
from iccoder_agent.replay.baseline import Replay
from iccoder_agent.replay.machine import SiteFunction, State
from iccoder_agent.replay.process_code import Unsettled


class Event(NamedTuple):
    """One run of one site."""

    step: int
    site: Site
    state: State  # Just before the site ran.
    result: Any  # A test's truth, or an assignment's writes.


class Events:
    """The events of a replay, by process and step or by site."""

    def __init__(self, replay: Replay) -> None:
        self.replay = replay
        self._runs: dict[tuple[Process, int], list[Event]] = {}
        self._of_site: dict[Site, list[Event]] = defaultdict(list)
        self._listed: set[Process] = set()
        self._watchers: dict[Process, dict[int, SiteFunction]] = {}
        self._current: list[Event] = []
        self._seen: State = []
        self._step = 0
        self.firings: dict[Process, dict[int, State]] = defaultdict(dict)
        for step, fired in enumerate(replay.fired):
            for process, state in fired:
                self.firings[process][step] = state
        # Steps at which more happened than the idle edge of a clock.
        self._eventful = [
            step
            for step, (early, late) in enumerate(replay.inputs)
            if not step or late or replay.fired[step] or replay.sampled_after_the_edge or len(early) > 1
        ]

    def run(self, process: Process, step: int) -> list[Event]:
        if (process, step) not in self._runs:
            self._runs[process, step] = self._observe(process, step)
        return self._runs[process, step]

    def of(self, site: Site) -> list[Event]:
        """Every time that the site ran, in order."""
        process = site.process
        if process not in self._listed:
            self._listed.add(process)
            steps = (
                [0]
                if process.kind == "initial"
                else self.firings[process]
                if process.kind == "clocked"
                else self._eventful
            )
            for step in steps:
                for event in self._runs.get((process, step)) or self._observe(process, step):
                    self._of_site[event.site].append(event)
        return self._of_site[site]

    def _observe(self, process: Process, step: int) -> list[Event]:
        machine = self.replay.machine
        state = self.firings[process].get(step) if process.kind == "clocked" else self.replay.states[step]
        if state is None:
            return []
        if process.kind == "continuous" and len(process.sites) == 1:
            return [Event(step, process.sites[0], state, machine.site_function(process.sites[0])(state))]
        if process not in self._watchers:
            self._watchers[process] = {site.number: self._watcher(site) for site in process.sites}
        self._current, self._seen, self._step = [], state, step
        with suppress(Unsettled):
            machine.hooked(process)(state[:], [], self._watchers[process])
        return self._current

    def _watcher(self, site: Site) -> SiteFunction:
        function = self.replay.machine.site_function(site)

        def watch(state: State) -> Any:
            if (
                self._current
                and self._current[-1].site.blocking
                and self._current[-1].site.target
                and state != self._seen
            ):
                self._seen = state[:]
            self._current.append(Event(self._step, site, self._seen, result := function(state)))
            return result

        return watch
