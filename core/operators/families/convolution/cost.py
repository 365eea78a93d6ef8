"""The cost of convolutions."""

import math

from onnxlens.core.operators.cost_context import CostContext, WeightAxes, cost_rule, weight_rule
from onnxlens.core.operators.record import MICROSOFT


@cost_rule("Conv DeformConv")
@cost_rule("FusedConv", domain=MICROSOFT)
def convolution_cost(node: CostContext, weights: int = 1) -> int:
    return math.prod(node.made()) * math.prod(node.given(weights)[1:])


cost_rule("ConvTranspose")(lambda node: math.prod(node.given(0)) * math.prod(node.given(1)[1:]))
weight_rule("Conv")(lambda node, position, rank: WeightAxes(0, 1) if position == 1 else None)
weight_rule("ConvTranspose")(lambda node, position, rank: WeightAxes(1, 0) if position == 1 else None)
