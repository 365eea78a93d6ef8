"""What the shape rules of several families share."""

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Shape
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.shape_context import ShapeContext


def spatial_shape(node: ShapeContext, rank: int | None = None) -> Shape:
    """Of the first input. `rank` stands in for one that is not known."""
    shape = node.shape(0) if node.known_shape(0) is not None else node.shape(0, rank)
    if len(shape) < 3:
        raise ConflictError(f"its input {node.label(0)} needs a batch axis, a channel axis and at least one more.")
    return shape


def has_elements(shape: Shape) -> bool:
    """Whether a tensor of this shape is known not to be empty."""
    return all(dims.at_most(1, size) for size in shape)


def expect_vectors(node: ShapeContext, *positions: int) -> None:
    for position in filter(node.has, positions):
        node.shape(position, rank=1)
