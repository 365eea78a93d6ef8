"""The shapes of Fourier transforms, their windows and the mel scale."""

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.operators.facts import Fact, Item, as_dim, tensor
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.shape_context import ShapeContext, axis_in, shape_rule


def _scalar(node: ShapeContext, position: int) -> Item:
    item = node.single(position)
    if node.known_shape(position):
        node.depart(f"its input {node.label(position)} is taken as one value, but the standard asks for a scalar.")
    return item


def _length(node: ShapeContext, position: int) -> Dim:
    node.expect_within(position, 1)
    return as_dim(_scalar(node, position))


def _bins(length: Dim, onesided: bool = True) -> Dim:
    return dims.add(dims.floor_divide(length, 2), 1) if onesided else length


def _check_parts(node: ShapeContext, shape: Shape, real: bool) -> None:
    if len(shape) < 2 or (isinstance(shape[-1], int) and shape[-1] not in (1, 2)):
        raise ConflictError(f"its input {node.label(0)} must end in an axis of 1 for real numbers, or 2 for complex.")
    if real and shape[-1] == 2:
        raise node.refuse("onesided", f"onesided needs a real signal, and {node.label(0)} is complex.")


@shape_rule("DFT")
def fourier_transform(node: ShapeContext) -> Fact:
    inverse, onesided, shape = node.flag("inverse"), node.flag("onesided"), list(node.shape(0))
    _check_parts(node, tuple(shape), onesided and not inverse)
    length, axis = _length(node, 1), _scalar(node, 2) if node.has(2) else node.integer("axis", -2)
    parts = 1 if inverse and onesided else 2
    if not isinstance(axis, int):
        return tensor([*(None if onesided or node.has(1) else size for size in shape[:-1]), parts])
    axis = axis_in(axis, len(shape))
    if axis == len(shape) - 1:
        raise node.refuse("axis", "the last axis holds the real and imaginary parts, and cannot be transformed.")
    if not node.has(1):
        length = dims.add(-2, shape[axis], 2) if inverse and onesided else shape[axis]
    if isinstance(length, int) and length < 1:
        raise ConflictError(f"axis {axis} of its input {node.label(0)} is too short to transform.")
    shape[axis] = _bins(length, onesided and not inverse)
    return tensor([*shape[:-1], parts])


@shape_rule("STFT")
def short_time_fourier_transform(node: ShapeContext) -> Fact:
    onesided = node.flag("onesided")
    if len(node.known_shape(0) or ()) == 2:
        node.tolerate(0, 3)
    else:
        _check_parts(node, node.shape(0, rank=3), onesided)
    (batch, samples), step = (node.known_shape(0) or (None, None))[:2], _length(node, 1)
    (frame,) = node.expect(2, _length(node, 3)) if node.has(2) or node.has(3) else (samples,)
    if frame == 0 or (isinstance(frame, int) and isinstance(samples, int) and frame > samples):
        raise ConflictError(f"its input {node.label(0)} has no frames of {frame}.")
    return tensor(
        [batch, dims.add(dims.floor_divide(dims.subtract(samples, frame), step), 1), _bins(frame, onesided), 2]
    )


@shape_rule("HannWindow HammingWindow BlackmanWindow")
def cosine_window(node: ShapeContext) -> Fact:
    node.dtype("output_datatype")
    return tensor([_length(node, 0)], None, node.integer("output_datatype"))


@shape_rule("MelWeightMatrix")
def mel_weight_matrix(node: ShapeContext) -> Fact:
    node.dtype("output_datatype")
    bands, length, _ = (_length(node, position) for position in range(3))
    lowest, highest = _scalar(node, 3), _scalar(node, 4)
    if isinstance(lowest, float) and isinstance(highest, float) and lowest > highest:
        raise ConflictError(f"lower_edge_hertz is {lowest:g}, which is above upper_edge_hertz, {highest:g}.")
    return tensor([_bins(length), bands], None, node.integer("output_datatype"))
