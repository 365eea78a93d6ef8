"""The shapes of tensors that are made from attributes and sizes."""

import math

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.facts import FLOATS, MOST_ITEMS, Fact, Item, as_dim, tensor
from onnxlens.core.operators.families.arithmetic.shapes import held_as
from onnxlens.core.operators.families.reshaping.shapes import checked_sizes
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, same_shape, shape_rule


@shape_rule("ConstantOfShape")
def constant_of_shape(node: ShapeContext) -> Fact:
    node.shape(0, rank=1)
    shape, value = checked_sizes(node, 0), node.attribute("value")
    if value is not None and value.size != 1:
        raise node.refuse("value", f"value has {value.size} elements, and must have 1.")
    size = dims.product(shape)
    if value is None or value.dtype.kind not in "iub" or not isinstance(size, int) or size > MOST_ITEMS:
        return tensor(shape)
    return tensor(shape, [int(value.item())] * size)


def range_length(start: Item, limit: Item, step: Item) -> Dim:
    """Floats are reckoned in float64 whatever their type, as in ONNX Runtime."""
    if step == 0:
        raise ConflictError("its step is 0.")
    if isinstance(start, float) and isinstance(limit, float) and isinstance(step, float):
        if not math.isfinite(steps := (limit - start) / step):
            raise ConflictError(f"there is no range from {start} to {limit} in steps of {step}.")
        return max(0, math.ceil(steps))
    if not isinstance(whole := as_dim(step), int):
        return None
    distance = dims.multiply(dims.subtract(as_dim(limit), as_dim(start)), 1 if whole > 0 else -1)
    return dims.maximum(dims.ceil_divide(distance, abs(whole)), 0)


@shape_rule("Range")
@shape_rule("Range", domain=MICROSOFT)
def range_of(node: ShapeContext) -> Fact:
    node.dtype("stash_type", None)
    start, limit, step = (node.single(k) if node.has(k) else 1 for k in range(3))
    for position in [k for k in range(3) if len(node.known_shape(k) or ()) == 1][:1]:
        node.tolerate(position, 0)
    for position in (k for k in range(3) if len(node.known_shape(k) or ()) > 1):
        node.shape(position, rank=0)
    length, first, whole = range_length(start, limit, step), as_dim(start), as_dim(step)
    if not isinstance(length, int) or length > MOST_ITEMS:
        return tensor([length])
    # Runtimes round differently on the way, unless every sum is a whole number that the type holds exactly.
    if node.element(0) in FLOATS and any(isinstance(each, float) and abs(each) > 2**23 for each in (start, limit)):
        return tensor([length])
    return tensor([length], [held_as(dims.add(first, whole, k), node.element(0)) for k in range(length)])


def require_ratio(ratio: float) -> None:
    if not 0 <= ratio < 1:
        raise ConflictError(f"its ratio is {ratio:g}, and must be at least 0 and less than 1.")


@shape_rule("Dropout", since=12)
def dropout(node: ShapeContext) -> list[Fact]:
    for position in (1, 2):
        node.expect(position)
    if node.single(2) == 1 and isinstance(ratio := node.single(1), float):
        require_ratio(ratio)
    return [same_shape(node)] * 2
