"""The part of a node's inspector that tells what it has learned."""

from functools import partial

from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.real_weights import real_weight_rule
from onnxlens.core.operators.record import Trait, has_trait, operator_of
from onnxlens.core.workbench.context import Workbench
from onnxlens.core.workbench.forms import Action, Field, Section


def learned_section(bench: Workbench, node: GraphNode) -> Section:
    """Most nodes have none, and for them it loads nothing."""
    if has_trait(node, Trait.TREES, Trait.COEFFICIENTS):
        from onnxlens.core.workbench.features.learned.classical import classical_fields

        return Section("Model", classical_fields(bench, node))
    source = packed_source(node) if node.scope is bench.document.index.main and not bench.is_read_only else None
    if source is None:
        return Section("", [])
    from onnxlens.core.workbench.features.learned.weights import show_real_values

    show = partial(show_real_values, bench, source)
    return Section("", [Field("real", "weight", "", "buttons", actions=[Action("real", "Show its real values", show)])])


def packed_source(node: GraphNode) -> GraphNode | None:
    """The node itself if it unpacks or dequantises a weight, or else the one that does so for its largest."""
    operator = operator_of(node)
    if operator.unpacked_size and real_weight_rule.find(operator, 1):
        return node if all(find_constant(node.scope, name) for name in node.inputs[1:] if name) else None
    sized = [
        (weight.size, each)
        for each in (node, *map(node.scope.producer, node.inputs))
        if each and has_trait(each, Trait.DEQUANTISES) and any(each.outputs)
        if all(find_constant(node.scope, name) for name in each.inputs if name)
        if (weight := find_constant(node.scope, "".join(each.inputs[:1])))
    ]
    return max(sized, key=lambda pair: pair[0])[1] if sized else None


def enter_trees(bench: Workbench, node: GraphNode) -> None:
    from onnxlens.core.workbench.features.learned.classical import Classical

    Classical.of(bench).open_trees(node)
