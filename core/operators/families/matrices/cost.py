"""The cost of matrix products."""

import math

from onnxlens.core.operators.cost_context import CostContext, WeightAxes, cost_rule, weight_rule
from onnxlens.core.operators.node_view import NodeView, UndecidedError
from onnxlens.core.operators.record import MICROSOFT


@cost_rule("MatMul Gemm")
@cost_rule("FusedGemm FusedMatMul TransposeMatMul GemmFastGelu", domain=MICROSOFT)
def product_cost(node: CostContext) -> int:
    left = node.given(0)
    return math.prod(node.made()) * left[-2 if node.attribute("transA") and len(left) > 1 else -1]


@cost_rule("Einsum")
def einsum_cost(node: CostContext) -> int:
    terms = node.string("equation", "").replace(" ", "").partition("->")[0].split(",")
    if len(terms) > 2:
        raise UndecidedError("the cost of three or more operands depends on their order")
    sizes: dict[str | int, int] = {}
    for position, term in enumerate(terms):
        shape, (head, _, tail) = node.given(position), term.partition("...")
        labels: list[str | int] = [*head, *range(len(head) + len(tail) - len(shape), 0), *tail]
        for label, size in zip(labels, shape, strict=True):
            sizes[label] = size if sizes.get(label, 1) == 1 else sizes[label]
    return math.prod(sizes.values()) if len(terms) == 2 else 0


@weight_rule("MatMul Gemm")
def matrix_axes(node: NodeView, position: int, rank: int) -> WeightAxes | None:
    if position > 1:
        return None
    rows_are_outputs = bool(node.attribute("transB" if position else "transA")) == bool(position)
    return WeightAxes(rank - 2, rank - 1) if rows_are_outputs else WeightAxes(rank - 1, rank - 2)
