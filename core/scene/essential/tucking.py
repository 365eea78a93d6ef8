"""The nodes that only prepare a size or a weight. Their results are rows of the nodes that read them."""

from math import prod

from onnxlens.core.blocks.hierarchy import Hierarchy
from onnxlens.core.graph.index import GraphNode, by_order
from onnxlens.core.graph.types import ValueType, is_static, static_sizes
from onnxlens.core.operators.record import Trait, operator_of
from onnxlens.core.patterns.operands import FactOf
from onnxlens.core.scene.card_contents import has_body, row_constant

_MOST_SIZES = 16  # elements. More is a tensor that is made to measure, such as a mask, and is worth seeing


def holders(hierarchy: Hierarchy, fact_of: FactOf) -> dict[GraphNode, GraphNode]:
    """For each such node, the drawn one that holds it: the first that it leads to. In an order that runs."""
    scope, found = hierarchy.scope, dict[GraphNode, GraphNode]()
    for node in reversed(_preparing(hierarchy, fact_of)):
        readers = [reader for name in node.outputs for reader in scope.consumers.get(name, ())]
        is_output = any(name in scope.outputs for name in node.outputs)
        # A body has no rows, and an unsorted graph may have a cycle.
        if readers and not is_output and not any(has_body(each) or each.order <= node.order for each in readers):
            found[node] = min((found.get(each, each) for each in readers), key=by_order)
    docked = {node: found.get(host, host) for node, host in hierarchy.hosts.items()}  # a random one too
    return docked | dict(reversed(found.items()))


def _preparing(hierarchy: Hierarchy, fact_of: FactOf) -> list[GraphNode]:
    scope, found = hierarchy.scope, []
    from_sizes: dict[str, bool] = {}  # of the values so far; False for one that follows from constants alone
    for node in scope.nodes:
        first = node.inputs[0] if node.inputs else ""
        traits = operator_of(node).traits
        if Trait.READS_SHAPE in traits:
            is_sized = True
        elif first and all(name in from_sizes or not name or row_constant(node, name) for name in node.inputs):
            is_sized = any(map(from_sizes.get, node.inputs))
            if is_sized and not all(_is_small(fact_of(scope, name).type) for name in node.outputs if name):
                continue
        else:
            continue
        is_only_source = all(len(scope.producers[name]) == 1 for name in node.outputs if name)
        if is_only_source and Trait.RANDOM not in traits and not has_body(node):
            found.append(node)
            from_sizes.update(dict.fromkeys(filter(None, node.outputs), is_sized))
    return found


def _is_small(found: ValueType) -> bool:
    return found.kind == "tensor" and is_static(found.shape) and prod(static_sizes(found.shape or ())) <= _MOST_SIZES
