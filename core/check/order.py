"""Nodes that come before what they read, and cycles."""

from onnxlens.core.check.findings import Finding, Fix, sentence
from onnxlens.core.edit.ordering import sort_nodes
from onnxlens.core.graph.index import GraphNode, Scope, by_order
from onnxlens.core.graph.traversal import predecessors
from onnxlens.core.wording import quoted

_CYCLE_SHOWN = 6


def runs_too_early(node: GraphNode) -> bool:
    producers = node.scope.producers
    return any(source.order >= node.order for name in node.reads for source in producers.get(name, ()))


def order_findings(scope: Scope, early: set[GraphNode], tangled: list[GraphNode]) -> list[Finding]:
    if tangled:
        cycle = _find_cycle(tangled)
        names = [node.describe() for node in cycle[:_CYCLE_SHOWN]] + ["…"] * (len(cycle) > _CYCLE_SHOWN)
        message = f"These nodes form a cycle, so none can run first: {' → '.join([*names, names[0]])}."
        return [Finding("error", "cycle", message, cycle[0])]
    if not early:
        return []
    node = min(early, key=by_order)
    name, source = next(
        (name, source)
        for name in node.reads
        for source in sorted(scope.producers.get(name, ()), key=by_order)
        if source.order >= node.order
    )
    message = sentence(f"{node.describe()} reads {quoted(name)} before {source.describe()} has made it.")
    fix = Fix("Sort the nodes", lambda history: sort_nodes(history, scope))
    return [Finding("error", "node-order", message, node, scope, name, fix=fix)]


def _find_cycle(tangled: list[GraphNode]) -> list[GraphNode]:
    """Every tangled node waits for another, so walking upstream must come round."""
    within, node = set(tangled), tangled[0]
    path: dict[GraphNode, int] = {}
    while node not in path:
        path[node] = len(path)
        node = min((source for source in predecessors(node) if source in within), key=by_order)
    cycle = list(path)[path[node] :][::-1]
    first = cycle.index(min(cycle, key=by_order))
    return cycle[first:] + cycle[:first]
