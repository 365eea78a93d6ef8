"""Keeps nodes in an order that runs."""

from collections.abc import Sequence
from typing import NamedTuple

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


class Move(NamedTuple):
    """A node that was moved, and its neighbours before that."""

    node: GraphNode
    after: GraphNode
    before: GraphNode | None


def keep_sorted(editor: Editor, node: GraphNode) -> list[Move]:
    """Within a transaction: after a node's edges changed, move just those nodes that now come too late."""
    moves: list[Move] = []
    current: GraphNode | None = node
    while current:
        moves += _hoist_sources(editor, current)
        if early := [reader for reader in successors(current) if reader.order < current.order]:
            moves += _hoist_sources(editor, min(early, key=by_order))
        current = current.scope.owner
    return moves


def move_back(editor: Editor, moves: Sequence[Move]) -> None:
    """Within a transaction: take back those of these moves that the edges no longer need."""
    for node, after, before in reversed(moves):
        scope = node.scope
        if not node.alive or not (after.alive or (before and before.alive)):
            continue
        gap = scope.position(after) + 1 if after.alive or before is None else scope.position(before)
        if scope.position(node) < gap - 1 and all(scope.position(reader) >= gap for reader in successors(node)):
            _move(editor, node, gap - 1)


def _move(editor: Editor, node: GraphNode, position: int) -> None:
    if editor.is_scripted:
        editor.apply(RemoveNode(node))
        editor.apply(InsertNode(node, position))
    else:  # a script would take those two steps for another node, of which the log knows nothing
        others = [each for each in node.scope.nodes if each is not node]
        editor.apply(ReorderNodes(node.scope, [*others[:position], node, *others[position:]]))


def _hoist_sources(editor: Editor, node: GraphNode) -> list[Move]:
    late: set[GraphNode] = set()
    pending = [node]
    while pending:
        for source in predecessors(pending.pop()):
            if source is node:
                return []  # a cycle, which no order can mend
            if source.order > node.order and source not in late:
                late.add(source)
                pending.append(source)
    scope, moves = node.scope, []
    for source in sorted(late, key=by_order):
        position = scope.position(source)
        moves.append(
            Move(source, scope.nodes[position - 1], next(iter(scope.nodes[position + 1 : position + 2]), None))
        )
        _move(editor, source, scope.position(node))
    return moves
