"""An embedding table as a weight."""

from onnxlens.core.operators.cost_context import WeightAxes, weight_rule
from onnxlens.core.operators.node_view import NodeView


@weight_rule("Gather")
def table_axes(node: NodeView, position: int, rank: int) -> WeightAxes | None:
    return WeightAxes(0, rank - 1) if position == 0 and node.attribute("axis") == 0 else None
