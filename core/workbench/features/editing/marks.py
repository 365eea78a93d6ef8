"""The marks on what was edited."""

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.scene.scene import Subject, value_ref
from onnxlens.core.workbench.context import Workbench


def edit_marks(bench: Workbench) -> dict[str, list[str]]:
    return {"edited": bench.drawing.keys_of(_edited(bench))}


def _edited(bench: Workbench) -> set[Subject]:
    """What the edits since opening touched."""
    edited: set[Subject] = set()
    for transaction in bench.document.history.done:
        change = transaction.change
        if len(change.nodes) < 200:  # marking all that a sort or a simplification moved would say nothing
            edited |= {node for node in change.nodes if isinstance(node, GraphNode) and node.alive}
        if not change.nodes:
            edited |= {value_ref(scope, name) for scope, name in change.values if scope.alive}
    return edited
