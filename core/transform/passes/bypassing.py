"""Removing a node whose results other values already hold, where that leaves the graph simpler."""

from collections.abc import Sequence

from onnxlens.core.edit.dead_code import remove_unread_constants
from onnxlens.core.edit.nodes import bypass_node, can_take_over, set_node_inputs
from onnxlens.core.edit.setting import set_field
from onnxlens.core.edit.steps import Splice
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import is_read
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.transform.draft import Draft


def bypass(draft: Draft, node: GraphNode, equals: Sequence[str]) -> bool:
    """`equals` has a value for each output. False if the node has to stay as it is."""
    scope, reads = node.scope, node.reads
    pairs = zip(node.outputs, [*equals, *[""] * len(node.outputs)], strict=False)
    used = {old: new for old, new in pairs if old and is_read(scope, old)}
    if not all(new and can_redirect(scope, old, new) for old, new in used.items()):
        return False
    # A pass renames nothing that is of a random operator, whatever its mode.
    if all(
        can_take_over(node, new, old) and not any(has_trait(each, Trait.RANDOM) for each in scope.producers[new])
        for old, new in used.items()
        if old in scope.outputs
    ):
        bypass_node(draft, node, used)
    elif len(node.outputs) > 1 or node.op_type == "Identity":
        return False
    else:  # the node itself becomes the Identity, and so keeps its name and place
        set_field(draft, node, "op_type", "Identity")
        draft.apply(Splice(node, "attribute", 0, len(node.proto.attribute), []))
        set_node_inputs(draft, node, equals[:1])
        if node.domain:
            set_field(draft, node, "domain", "")
    remove_unread_constants(draft, scope, reads)
    return True


def can_redirect(scope: Scope, old: str, new: str) -> bool:
    """Whether `new` means the same in every subgraph that reads `old`."""
    graphs = (inner for reader in scope.consumers.get(old, ()) for each in reader.subgraphs for inner in each.walk())
    return not any(inner.defines(new) for inner in graphs)
