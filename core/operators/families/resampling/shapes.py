"""The shapes of resizing and sampling."""

from collections.abc import Sequence

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.node_view import ConflictError, UndecidedError
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


@shape_rule("Resize")
@shape_rule("Upsample", since=7)
def resize(node: ShapeContext) -> Fact:
    shape = list(node.shape(0))
    axes = node.axes(node.attribute("axes") or range(len(shape)), len(shape))
    given: Sequence[float | str | None] = node.attribute("scales") or ()
    position = 2 if node.op_type == "Resize" and node.version >= 11 else 1
    try:
        sizes = node.sizes(3)
        given = given or (node.items(position) if node.has(position) and not sizes else ())
    except UndecidedError:
        sizes = [None] * len(axes)
    if len(sizes or given) != len(axes):
        raise ConflictError(
            f"it has {len(sizes or given)} {'sizes' if sizes else 'scales'} for {len(axes)} axes of {node.label(0)}."
        )
    for number, axis in enumerate(axes):
        if sizes:
            shape[axis] = sizes[number] if node.attribute("keep_aspect_ratio_policy", "stretch") == "stretch" else None
        else:
            shape[axis] = _scaled(shape[axis], given[number])
    return tensor(shape)


def _scaled(size: Dim, scale: float | str | None) -> Dim:
    """Exact only for scales that floats hold exactly. onnx's inference fills in the numbers that remain."""
    if not isinstance(scale, float):
        return None
    if scale <= 0:
        raise ConflictError(f"a scale is {scale:g}, and must be above 0.")
    numerator, denominator = scale.as_integer_ratio()
    return dims.floor_divide(dims.multiply(size, numerator), denominator) if denominator <= 1024 else None
