"""The dataflow graph: signals as nodes, and an edge from each signal to those that it can change."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import networkx

from iccoder_agent.design.expressions import Place
from iccoder_agent.design.model import Model

EdgeKind = Literal["data", "control", "clock", "port"]


@dataclass
class Dataflow:
    graph: networkx.DiGraph = field(default_factory=networkx.DiGraph)

    def add_signal(self, name: str, *, in_bench: bool = False, hidden: bool = False) -> None:
        """A hidden signal, such as a function's argument, is passed through and never shown."""
        self.graph.add_node(name, in_bench=in_bench, hidden=hidden, places=self.places(name))

    def add_driver(self, name: str, place: Place) -> None:
        if place not in self.places(name):
            self.graph.nodes[name]["places"].append(place)

    def add_edge(self, source: str, target: str, kind: EdgeKind, place: Place | None) -> None:
        if source in self.graph and target in self.graph and not self.graph.has_edge(source, target):
            self.graph.add_edge(source, target, kind=kind, place=place)

    def places(self, name: str) -> list[Place]:
        return self.graph.nodes[name]["places"] if name in self.graph else []

    def wire(self, name: str) -> list[str]:
        """This signal, and those that feed it through ports alone, one to one."""
        names = [name]
        while len(edges := list(self.graph.in_edges(names[-1], "kind"))) == 1 and edges[0][2] == "port":
            if edges[0][0] in names:
                break
            names.append(edges[0][0])
        return names

    def distances(self, failing: Iterable[str], depth: int | None = None) -> dict[str, int]:
        """Levels of a backward BFS. Ports cost nothing, and the testbench's own logic is left out."""
        nodes = self.graph.nodes

        def cost(target: str, source: str, edge: dict[str, str]) -> int | None:
            if nodes[source]["in_bench"]:
                return None
            return 0 if edge["kind"] == "port" or nodes[target]["hidden"] else 1

        starts = {name for name in failing if name in nodes}
        if not starts:
            return {}
        return dict(networkx.multi_source_dijkstra_path_length(self.graph.reverse(copy=False), starts, depth, cost))

    def levels(self, failing: Iterable[str], depth: int) -> list[list[str]]:
        found: dict[int, list[str]] = {}
        for name, level in self.distances(failing, depth).items():
            if not self.graph.nodes[name]["hidden"]:
                found.setdefault(level, []).append(name)
        return [sorted(found[level]) for level in sorted(found)]


def dataflow_of(model: Model) -> Dataflow:
    flow = Dataflow()
    for signal in model.signals:
        flow.add_signal(signal.name, in_bench=signal.in_bench, hidden=signal.temporary)
    for site in model.sites:
        if site.process.in_bench and site.kind != "port":
            continue
        place = site.span.file, site.span.line
        causes: dict[str, EdgeKind] = {signal.name: "clock" for signal, _ in site.process.edges}
        if site.writes:
            causes |= {signal.name: "control" for test, _ in site.guards for signal in test.reads}
            causes |= {signal.name: "port" if site.kind == "port" else "data" for signal in site.reads}
        for target in site.writes:
            if site.kind != "port":
                flow.add_driver(target.name, place)
            for source, kind in causes.items():
                flow.add_edge(source, target.name, kind, place)
    return flow
