"""The shapes of reductions."""

from functools import reduce

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, as_dim, tensor
from onnxlens.core.operators.families.arithmetic.shapes import combined
from onnxlens.core.operators.families.reductions import REDUCTIONS
from onnxlens.core.operators.families.shape_helpers import expect_vectors, has_elements
from onnxlens.core.operators.node_view import ConflictError, UndecidedError
from onnxlens.core.operators.shape_context import ShapeContext, axis_in, same_shape, shape_rule

_REDUCERS = {"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMin": "Min", "ReduceMax": "Max"}


@shape_rule(REDUCTIONS, "ReduceSum")
def reduction(node: ShapeContext) -> Fact:
    expect_vectors(node, 1)
    shape, keep = node.shape(0), node.flag("keepdims")
    try:
        given = node.known_integers(1, "axes")
    except UndecidedError:
        if keep:
            return tensor([1 if size == 1 else None for size in shape])
        # Several axes may name the same one, so only a single axis tells the rank.
        return tensor([None] * (len(shape) - 1) if node.known_shape(1) == (1,) else None)
    if not given and node.flag("noop_with_empty_axes", False):
        return tensor(shape)
    axes = node.axes(given or range(len(shape)), len(shape))
    result = [1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes]
    items, name = node.fact(0).items, _REDUCERS.get(node.op_type)
    if not (items and name and dims.product(result) == 1):
        return tensor(result)
    if len(items) > 2 and None in map(as_dim, items):  # the rounding of fractions depends on the order
        return tensor(result)
    return tensor(result, [reduce(lambda a, b: combined(name, node.element(0), a, b), items)])


@shape_rule("ArgMax ArgMin")
def position_of_extreme(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    axis = node.axis(len(shape))
    if shape[axis] == 0 and has_elements(shape[:axis] + shape[axis + 1 :]):
        raise ConflictError(f"axis {axis} of its input {node.label(0)} is empty, so it has no position to give.")
    return tensor(shape[:axis] + (1,) * node.flag("keepdims") + shape[axis + 1 :])


@shape_rule("CumSum CumProd")
def running_total(node: ShapeContext) -> Fact:
    axis = node.single(1)
    axis_in(axis if isinstance(axis, int) else 0, node.rank(0))
    return same_shape(node)
