"""Removing a node whose results other values already hold."""

from collections.abc import Sequence

from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.names import scopes_inside
from onnxlens.core.edit.steps import SetField, Splice
from onnxlens.core.edit.values import rename_value, replace_reads
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.passes.knowledge import is_random
from onnxlens.core.transform.sweeping import is_read, release


def bypass(draft: Draft, node: GraphNode, equals: Sequence[str]) -> bool:
    """Have the readers of each output read its equal instead. Graph outputs keep their names. False if it cannot be."""
    scope, reads = node.scope, node.reads
    pairs = list(zip(node.outputs, [*equals, *[""] * len(node.outputs)], strict=False))
    pairs = [(old, new) for old, new in pairs if old and is_read(scope, old)]
    if not all(new and can_redirect(scope, old, new) for old, new in pairs):
        return False
    if any(old in scope.outputs and not _can_take_over(scope, new, old) for old, new in pairs):
        if len(node.outputs) > 1 or node.op_type == "Identity":
            return False
        draft.apply(SetField(node, "op_type", "Identity"))
        draft.apply(Splice(node, "attribute", 0, len(node.proto.attribute), []))
        draft.set_inputs(node, equals[:1])
        if node.domain:
            draft.apply(SetField(node, "domain", None))
    else:
        draft.remove(node)
        for old, new in pairs:
            if old in scope.outputs:
                drop_entries(draft, scope, "value_info", new)
                rename_value(draft, scope, new, old)
            else:
                replace_reads(draft, scope, old, new)
    release(draft, scope, reads)
    return True


def can_redirect(scope: Scope, old: str, new: str) -> bool:
    """Whether `new` means the same in every subgraph that reads `old`."""
    graphs = (inner for reader in scope.consumers.get(old, ()) for each in reader.subgraphs for inner in each.walk())
    return not any(inner.defines(new) for inner in graphs)


def _can_take_over(scope: Scope, source: str, output: str) -> bool:
    """A random node keeps its names, from which the interpreter seeds it."""
    producer = scope.producer(source)
    if (
        producer is None
        or source in scope.outputs
        or is_random(producer)
        or (scope.parent and scope.parent.home(output))
    ):
        return False
    return not any(inner.defines(output) for inner in scopes_inside(scope))
