"""The block that each node is drawn in, kept between questions."""

from onnxlens.core.blocks.hierarchy import Hierarchy
from onnxlens.core.blocks.origins import grouping_key
from onnxlens.core.edit.history import History
from onnxlens.core.graph.change import Change
from onnxlens.core.graph.index import GraphNode, Scope


class Placement:
    """Like the picture, it regroups a graph only once an undo step is complete, unless it is asked of a new node."""

    def __init__(self, history: History) -> None:
        self._history = history
        self._paths: dict[Scope, dict[GraphNode, tuple[object, str]]] = {}  # each with the origin that it follows from
        self._stale: set[Scope] = set()
        history.stepped.connect(self._note)
        history.performed.connect(self._forget)

    def block_of(self, node: GraphNode) -> str:
        """A subgraph's blocks lie inside the block of its node."""
        with self._history.index.lock:
            if not self._history.is_midway:
                self._forget()
            scope = node.scope
            origin, path = self._paths.get(scope, {}).get(node, (None, ""))
            if origin is None or (scope in self._stale and origin != grouping_key(node)):
                blocks = Hierarchy(scope, grouped=True)
                paths = blocks.paths()
                self._paths[scope] = {each: (blocks.origins[each], paths[each]) for each in scope.nodes}
                self._stale.discard(scope)
                path = paths[node]
            return "/".join(filter(None, [self.block_of(scope.owner), path])) if scope.owner else path

    def _note(self, change: Change) -> None:
        self._stale |= set(self._paths) if change.everything else change.rewired
        for node in change.nodes:
            known = None if node.scope in self._stale else self._paths.get(node.scope, {}).get(node)
            if known and known[0] != grouping_key(node):
                self._stale.add(node.scope)

    def _forget(self) -> None:
        while self._stale:
            self._paths.pop(self._stale.pop(), None)
