"""Telling which values an edit has renamed, so that what was given for them can follow."""

from onnxlens.core.graph.index import GraphNode, Scope

NameSlot = tuple[GraphNode | str, int]  # a node or one of the graph's lists, and a position in it


class Definitions:
    """Where each value of a graph is defined at one moment."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._places: dict[str, NameSlot] = {}
        for holder, names in (("initializer", scope.initializers.names), ("input", scope.inputs.names)):
            self._places |= {name: (f"{holder} of {len(names)}", k) for k, name in enumerate(names)}
        self._places |= {name: (node, k) for node in scope.nodes for k, name in enumerate(node.outputs) if name}

    def catch_up(self) -> dict[str, str]:
        """Move on to the present, and give the new names by the old."""
        before, self._places = self._places, Definitions(self._scope)._places
        now, renamed = {place: name for name, place in self._places.items()}, {}
        for old, place in before.items():
            if (new := now.get(place, old)) == old:
                continue
            if isinstance(place[0], str):  # a list may also have been reordered, or cut
                follows = new not in before and self._places.get(old, ("", 0))[0] != place[0]
            else:  # a node that has taken over the output of a removed one may compute something else
                follows = new not in before or before[new] in now
            if follows:
                renamed[old] = new
        return renamed
