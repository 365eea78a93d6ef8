"""Turns the difference between a draft and its model into steps. A node that the draft kept stays the same node."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from google.protobuf.message import Message

from onnxlens.core.edit.history import History
from onnxlens.core.edit.steps import ENTRY_LISTS, InsertNode, RemoveNode, ReorderNodes, SetField, Splice, Target
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.traversal import all_scopes

_GRAPH_LISTS = (*ENTRY_LISTS, "quantization_annotation")
_FUNCTION_LISTS = ("input", "output", "value_info", "opset_import")


class Pairing:
    """Which node and scope of a draft stands for which of the model. Made before the draft is edited."""

    def __init__(self, outline: Mapping[Scope, Sequence[GraphNode]], draft: ModelIndex) -> None:
        """`outline` has all scopes of the model with their nodes, as they were when the draft was copied."""
        self._draft = draft
        self.scopes = dict(zip(outline, all_scopes(draft), strict=True))
        self.nodes = {a: b for x, y in self.scopes.items() for a, b in zip(outline[x], y.nodes, strict=True)}

    def commit(self, history: History) -> None:
        """Within a transaction: make the model equal to the draft."""
        index, draft = history.index, self._draft
        _follow_scalar(history, index, draft, "ir_version")
        _follow_list(history, index, draft, "opset_import")
        for position, function in reversed(list(enumerate(index.function_scopes))):
            if self.scopes[function].alive:
                self._follow_scope(history, function)
            else:
                history.apply(Splice(index, "functions", position, position + 1, []))
        _follow_list(history, index, draft, "functions")
        self._follow_scope(history, index.main)

    def _follow_scope(self, history: History, scope: Scope) -> None:
        twin = self.scopes[scope]
        for node in reversed(list(scope.nodes)):
            if self.nodes[node].alive:
                self._follow_node(history, node, self.nodes[node])
            else:
                history.apply(RemoveNode(node))
        kept = {self.nodes[node]: node for node in scope.nodes}
        order = [kept[node] for node in twin.nodes if node in kept]
        if order != scope.nodes:
            history.apply(ReorderNodes(scope, order))
        for position, node in enumerate(twin.nodes):
            if node not in kept:
                history.apply(InsertNode(GraphNode(scope, copy_of(node.proto)), position))
        for field in _FUNCTION_LISTS if scope.is_function else _GRAPH_LISTS:
            _follow_list(history, scope, twin, field)

    def _follow_node(self, history: History, node: GraphNode, twin: GraphNode) -> None:
        if node.proto.SerializeToString() == twin.proto.SerializeToString():
            return
        for scope in node.subgraphs:
            if self.scopes[scope].alive:
                self._follow_scope(history, scope)
        for field in ("name", "op_type", "domain"):
            _follow_scalar(history, node, twin, field)
        for field in ("input", "output", "attribute"):
            _follow_list(history, node, twin, field)


def _follow_scalar(history: History, target: Target, twin: Target, field: str) -> None:
    if getattr(target.proto, field) != (value := getattr(twin.proto, field)):
        history.apply(SetField(target, field, value or None))


def _follow_list(history: History, target: Target, twin: Target, field: str) -> None:
    new = list(getattr(twin.proto, field))
    for start, stop, first, last in reversed(list(_gaps(_keys(getattr(target.proto, field)), _keys(new)))):
        history.apply(Splice(target, field, start, stop, [copy_of(item) for item in new[first:last]]))


def _keys(items: Sequence[Any]) -> list[Any]:
    return [item.SerializeToString() if isinstance(item, Message) else item for item in items]


def _gaps(old: list[Any], new: list[Any]) -> Iterator[tuple[int, int, int, int]]:
    """The stretches of `old` to replace, each with its stretch of `new`. Linear, and least if the order is kept."""
    if old == new:
        return
    places = {key: position for position, key in reversed(list(enumerate(old)))}
    start = first = 0
    for position, key in enumerate(new):
        if (found := places.get(key, -1)) >= start:
            if (found, position) != (start, first):
                yield start, found, first, position
            start, first = found + 1, position + 1
    if (start, first) != (len(old), len(new)):
        yield start, len(old), first, len(new)
