"""The shapes of reductions."""

from functools import reduce

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.arithmetic.shapes import combined
from onnxlens.core.operators.families.reductions import REDUCTIONS
from onnxlens.core.operators.node_view import UndecidedError
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule

_REDUCERS = {"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMin": "Min", "ReduceMax": "Max"}


@shape_rule(REDUCTIONS, "ReduceSum")
def reduction(node: ShapeContext) -> Fact:
    shape, keep = node.shape(0), node.attribute("keepdims")
    try:
        given = node.known_integers(1, "axes")
    except UndecidedError:
        return tensor(
            [1 if size == 1 else None for size in shape] if keep else [None] * (len(shape) - len(node.items(1)))
        )
    if not given and node.attribute("noop_with_empty_axes"):
        return tensor(shape)
    axes = node.axes(given or range(len(shape)), len(shape))
    result = [1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes]
    items, name = node.fact(0).items, _REDUCERS.get(node.op_type)
    if not (items and name and dims.product(result) == 1):
        return tensor(result)
    return tensor(result, [reduce(lambda a, b: combined(name, node.element(0), a, b), items)])
