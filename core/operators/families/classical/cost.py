"""The cost of classical models."""

from onnxlens.core.operators.cost_context import CostContext, cost_rule
from onnxlens.core.operators.record import ML


@cost_rule("LinearClassifier LinearRegressor", domain=ML)
def linear_cost(node: CostContext) -> int:
    shape = node.given(0)
    return (shape[0] if len(shape) > 1 else 1) * len(node.numbers("coefficients", ()))


cost_rule("TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor", domain=ML)(lambda node: 0)
