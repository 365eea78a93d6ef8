"""The shapes of tensors that are made from attributes and sizes."""

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import MOST_ITEMS, Fact, as_dim, tensor
from onnxlens.core.operators.families.arithmetic.shapes import held_as
from onnxlens.core.operators.families.reshaping.shapes import checked_sizes
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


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


@shape_rule("Range")
@shape_rule("Range", domain=MICROSOFT)
def range_of(node: ShapeContext) -> Fact:
    for position in [k for k in range(3) if node.known_shape(k) == (1,)][:1]:
        node.tolerate(position, 0)
    start, limit, step = (as_dim(node.items(k)[0]) if node.has(k) else 1 for k in range(3))
    if step == 0:
        raise ConflictError("its step is 0.")
    if not isinstance(step, int):
        return tensor([None])
    distance = dims.subtract(limit, start) if step > 0 else dims.subtract(start, limit)
    length = dims.maximum(dims.ceil_divide(distance, abs(step)), 0)
    if not isinstance(length, int) or length > MOST_ITEMS:
        return tensor([length])
    return tensor([length], [held_as(dims.add(start, k * step), node.element(0)) for k in range(length)])
