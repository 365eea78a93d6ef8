"""The cost of matrix products."""

import math

from onnxlens.core.operators.cost_context import CostContext, WeightAxes, cost_rule, weight_rule
from onnxlens.core.operators.families.matrices.shapes import Label, einsum_labels
from onnxlens.core.operators.node_view import NodeView, UndecidedError
from onnxlens.core.operators.record import MICROSOFT


@cost_rule("MatMul Gemm")
@cost_rule("FusedGemm FusedMatMul TransposeMatMul GemmFastGelu", domain=MICROSOFT)
def product_cost(node: CostContext) -> int:
    left = node.given(0)
    return math.prod(node.made()) * left[-2 if node.attribute("transA") and len(left) > 1 else -1]


@cost_rule("Einsum")
def einsum_cost(node: CostContext) -> int:
    if len(node.inputs) > 2:
        raise UndecidedError("the cost of three or more operands depends on their order")
    shapes = [node.given(position) for position in range(len(node.inputs))]
    sizes: dict[Label, int] = {}
    for labels, shape in zip(einsum_labels(node, [len(shape) for shape in shapes])[0], shapes, strict=True):
        sizes |= {label: size for label, size in zip(labels, shape, strict=True) if sizes.get(label, 1) == 1}
    return math.prod(sizes.values()) if len(shapes) == 2 else 0


@weight_rule("MatMul Gemm")
def matrix_axes(node: NodeView, position: int, rank: int) -> WeightAxes | None:
    if position > 1:
        return None
    rows_are_outputs = bool(node.attribute("transB" if position else "transA")) == bool(position)
    return WeightAxes(rank - 2, rank - 1) if rows_are_outputs else WeightAxes(rank - 1, rank - 2)
