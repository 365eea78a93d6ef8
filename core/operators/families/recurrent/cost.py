"""The cost of recurrent layers."""

import math

from onnxlens.core.operators.cost_context import CostContext, WeightAxes, cost_rule, weight_rule
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.record import MICROSOFT


@cost_rule("LSTM GRU RNN")
@cost_rule("DynamicQuantizeLSTM", domain=MICROSOFT)
def recurrent_cost(node: CostContext) -> int:
    return math.prod(node.given(0)[:2]) * (math.prod(node.given(1)) + math.prod(node.given(2)))


@weight_rule("LSTM GRU RNN")
def gate_axes(node: NodeView, position: int, rank: int) -> WeightAxes | None:
    return WeightAxes(1, 2) if position in (1, 2) and rank == 3 else None
