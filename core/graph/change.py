"""What one or more steps touched, so that work can follow the change and not the model."""

from dataclasses import dataclass, field

from onnxlens.core.graph.index import GraphNode, Scope


@dataclass(slots=True)
class Change:
    nodes: set[GraphNode] = field(default_factory=set)  # changed, added, moved or removed: see `alive`
    values: set[tuple[Scope, str]] = field(default_factory=set)  # names that were defined, declared or read anew
    rewired: set[Scope] = field(default_factory=set)  # scopes whose nodes, edges or interface differ
    described: set[Scope] = field(default_factory=set)  # scopes of which a field other than the nodes changed
    everything: bool = False  # opsets, IR version or functions: any node may now mean something else

    def merge(self, other: "Change") -> None:
        self.nodes |= other.nodes
        self.values |= other.values
        self.rewired |= other.rewired
        self.described |= other.described
        self.everything |= other.everything
