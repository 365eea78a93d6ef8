"""Keeps nodes in an order that runs."""

from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import require_alive
from onnxlens.core.edit.steps import InsertNode, RemoveNode, ReorderNodes
from onnxlens.core.graph.index import GraphNode, Scope, by_order
from onnxlens.core.graph.traversal import predecessors, successors, topological_order


def sort_nodes(editor: Editor, scope: Scope) -> None:
    """Sort a whole scope. Nodes in or after a cycle go last."""
    with editor.transaction("Sort nodes"):
        require_alive(scope)
        order, tangled = topological_order(scope)
        if order + tangled != scope.nodes:
            editor.apply(ReorderNodes(scope, order + tangled))


def keep_sorted(editor: Editor, node: GraphNode) -> None:
    """Within a transaction: after a node's edges changed, move just those nodes that now come too late."""
    current: GraphNode | None = node
    while current:
        _hoist_sources(editor, current)
        if early := [reader for reader in successors(current) if reader.order < current.order]:
            _hoist_sources(editor, min(early, key=by_order))
        current = current.scope.owner


def _hoist_sources(editor: Editor, node: GraphNode) -> None:
    late: set[GraphNode] = set()
    pending = [node]
    while pending:
        for source in predecessors(pending.pop()):
            if source is node:
                return  # a cycle, which no order can mend
            if source.order > node.order and source not in late:
                late.add(source)
                pending.append(source)
    for source in sorted(late, key=by_order):
        editor.apply(RemoveNode(source))
        editor.apply(InsertNode(source, node.scope.position(node)))
