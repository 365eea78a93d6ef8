"""Walks along the edges of one scope. All of them end on cycles, and none recurses."""

import heapq
from collections.abc import Callable, Iterable, Iterator

from onnxlens.core.graph.index import GraphNode, Scope


def fed_inputs(scope: Scope) -> list[str]:
    """The inputs that have no initializer."""
    return [name for name in scope.inputs if not scope.has_initializer(name)]


def predecessors(node: GraphNode) -> Iterator[GraphNode]:
    for name in node.reads:
        yield from node.scope.producers.get(name, ())


def successors(node: GraphNode) -> Iterator[GraphNode]:
    for name in node.outputs:
        yield from node.scope.consumers.get(name, ())


def upstream(nodes: Iterable[GraphNode]) -> set[GraphNode]:
    """These nodes and all that they depend on."""
    return _reach(nodes, predecessors)


def downstream(nodes: Iterable[GraphNode]) -> set[GraphNode]:
    """These nodes and all that depends on them."""
    return _reach(nodes, successors)


def _reach(nodes: Iterable[GraphNode], neighbours: Callable[[GraphNode], Iterable[GraphNode]]) -> set[GraphNode]:
    seen = set(nodes)
    pending = list(seen)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in seen:
                seen.add(node)
                pending.append(node)
    return seen


def is_sorted(scope: Scope) -> bool:
    return all(source.order < node.order for node in scope.nodes for source in predecessors(node))


def topological_order(scope: Scope) -> tuple[list[GraphNode], list[GraphNode]]:
    """The nodes in an order that runs, as near the file's as can be, and those left over in or after a cycle."""
    if is_sorted(scope):
        return list(scope.nodes), []
    waiting = {node: len(set(predecessors(node))) for node in scope.nodes}
    ready = [(node.order, node) for node in scope.nodes if not waiting[node]]
    order = []
    while ready:
        _, node = heapq.heappop(ready)
        order.append(node)
        for follower in set(successors(node)):
            waiting[follower] -= 1
            if not waiting[follower]:
                heapq.heappush(ready, (follower.order, follower))
    return order, [node for node in scope.nodes if waiting[node]]
