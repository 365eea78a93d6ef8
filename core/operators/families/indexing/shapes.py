"""The shapes of operators that pick elements out of a tensor."""

import itertools
from collections.abc import Sequence

import numpy as np

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, shape_text
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families.shape_helpers import expect_vectors, has_elements
from onnxlens.core.operators.node_view import ConflictError, UndecidedError
from onnxlens.core.operators.shape_context import ShapeContext, axes_in, moved, shape_rule

_FAR = 2**31 - 1  # exporters write this or more for "to the end"


def _expect_indices(node: ShapeContext, axes: Sequence[int]) -> None:
    """The second input holds positions on these axes of the first, in turn."""
    shape = node.shape(0)
    for axis, index in zip(itertools.cycle(axes), node.fact(1).items or ()):
        if isinstance(index, int) and isinstance(size := shape[axis], int) and not -size <= index < size:
            raise ConflictError(f"index {index} is out of range for axis {axis} of {shape_text(shape)}.")
    if any(shape[axis] == 0 for axis in axes) and has_elements(node.shape(1)):
        raise ConflictError(f"its input {node.label(1)} points into an empty axis of {shape_text(shape)}.")


@shape_rule("Gather")
def gather(node: ShapeContext) -> Fact:
    shape, indices = node.shape(0), node.shape(1)
    axis = node.axis(len(shape))
    _expect_indices(node, [axis])
    result, picks = shape[:axis] + indices + shape[axis + 1 :], node.fact(1).items
    numbers = [pick for pick in picks or () if isinstance(pick, int)]
    if not picks or len(numbers) != len(picks):
        return tensor(result)
    return moved(node, result, lambda array: np.take(array, numbers, axis))


def sliced_axes(
    rank: int, starts: Sequence[Dim], ends: Sequence[Dim], axes: list[int] | None, steps: Sequence[Dim] | None
) -> tuple[list[int], Sequence[Dim]]:
    """The axes and the steps of a Slice, checked, and with their defaults."""
    chosen, strides = axes or range(len(starts)), steps or [1] * len(starts)
    if not len(starts) == len(ends) == len(chosen) == len(strides):
        counts = f"{len(starts)} starts, {len(ends)} ends, {len(chosen)} axes and {len(strides)} steps"
        raise ConflictError(f"it has {counts}.")
    if 0 in strides:
        raise ConflictError(f"its steps are {shape_text(strides)}, and none may be 0.")
    return axes_in(chosen, rank), strides


@shape_rule("Slice")
@shape_rule("DynamicSlice")
def slice_of(node: ShapeContext) -> Fact:
    expect_vectors(node, 1, 2, 3, 4)
    shape = list(node.shape(0))
    try:
        given = node.known_integers(3, "axes")
        starts, ends = node.sizes(1, "starts") or [], node.sizes(2, "ends") or []
        steps = node.sizes(4)
    except UndecidedError:
        return tensor([None] * len(shape))
    axes, strides = sliced_axes(len(shape), starts, ends, given, steps)
    if starts and [] in (given, steps):
        node.depart("its axes or steps are empty, which ONNX Runtime takes for omitted, and onnx refuses.")
    cuts = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, strides, strict=True):
        size = shape[axis]
        shape[axis] = _slice_length(size, start, end, step) if isinstance(step, int) else None
        if isinstance(step, int) and isinstance(end, int) and step < 0 and end >= _FAR:
            node.depart(f"going backwards to {end} gives nothing by the standard, and all in ONNX Runtime.")
            shape[axis] = None
        if isinstance(start, int) and isinstance(size, int):
            start = max(start, -size)  # backwards too, a start before the front means the first element
        cuts[axis] = slice(start, end, step)
    if not all(isinstance(bound, int) for bound in [*starts, *ends]):
        return tensor(shape)
    return moved(node, shape, lambda array: array[tuple(cuts)])


def _slice_length(size: Dim, start: Dim, end: Dim, step: int) -> Dim:
    if step > 0:
        distance = dims.subtract(_position(end, size, 0, size), _position(start, size, 0, size))
    else:
        last = dims.subtract(size, 1)
        first = dims.minimum(_position(start, size, 0, last), last)
        distance = dims.subtract(first, _position(end, size, -1, last))
        if start == -1 and isinstance(end, int) and end <= -_FAR:
            distance = size
    return dims.maximum(dims.ceil_divide(distance, abs(step)), 0)


def _position(index: Dim, size: Dim, lowest: Dim, highest: Dim) -> Dim:
    if isinstance(index, int) and abs(index) >= _FAR and not isinstance(size, int):
        return highest if index > 0 else lowest
    if dims.at_most(0, index):
        return dims.minimum(index, highest)
    # An index that may be 0 counts from the front then, which is the same only if the axis is empty.
    from_end = all(dims.at_most(k, -1) or (k, n) == (0, 0) for k, n in dims.zero_cases([index, size]))
    return dims.maximum(dims.add(size, index), lowest) if from_end else None


@shape_rule("TopK")
def top_k(node: ShapeContext) -> list[Fact]:
    node.expect(1, 1)
    shape = list(node.shape(0))
    axis, (k,) = node.axis(len(shape)), node.sizes(1, "k") or []
    if isinstance(k, int) and (k < 0 or (isinstance(size := shape[axis], int) and k > size)):
        raise ConflictError(f"it takes the top {k} of axis {axis} of {shape_text(shape)}.")
    if k == 0:
        node.depart("its k is 0, which ONNX Runtime allows and ONNX does not.")
    shape[axis] = k
    return [tensor(shape)] * 2


@shape_rule("OneHot")
def one_hot(node: ShapeContext) -> Fact:
    node.expect(2, 2)
    shape, depth = list(node.shape(0)), node.single(1)
    classes = int(depth) if isinstance(depth, float) else depth
    if isinstance(classes, int) and classes < 1:
        raise ConflictError(f"its depth is {depth:g}, and must be at least 1.")
    if node.version < 11 and any(isinstance(k, int | float) and k < 0 for k in node.fact(0).items or ()):
        node.depart("a negative index counts from the end in ONNX Runtime, which ONNX allows only from opset 11.")
    shape.insert(node.axis(len(shape) + 1), classes)
    return tensor(shape)


@shape_rule("GatherElements ScatterElements Scatter")
def by_elements(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    axis, indices = node.axis(len(shape)), node.expect(2, *node.shape(1, rank=len(shape)))
    for other, (size, reach) in enumerate(zip(shape, indices, strict=True)):
        if other != axis and isinstance(size, int) and isinstance(reach, int) and reach > size:
            raise ConflictError(f"its input {node.label(1)} is longer than {node.label(0)} on axis {other}.")
    _expect_indices(node, [axis])
    return tensor(indices if node.op_type == "GatherElements" else shape)


@shape_rule("GatherND ScatterND")
def by_coordinates(node: ShapeContext) -> Fact:
    shape, indices, batch = node.shape(0), node.shape(1), node.integer("batch_dims", 0, minimum=0)
    for position in (0, 1):
        if node.rank(position) <= batch:
            raise ConflictError(f"its input {node.label(position)} must have a rank of at least {batch + 1}.")
    shared = [node.same(a, b, 0, 1) for a, b in zip(shape[:batch], indices, strict=False)]
    if not isinstance(depth := indices[-1], int):
        return tensor(None if node.op_type == "GatherND" else shape)
    if batch + depth > len(shape):
        raise ConflictError(f"its input {node.label(1)} holds {depth} coordinates for {len(shape) - batch} axes.")
    _expect_indices(node, range(batch, batch + depth))
    picked = node.expect(2, *shared, *indices[batch:-1], *shape[batch + depth :])
    return tensor(picked if node.op_type == "GatherND" else shape)


@shape_rule("TensorScatter")
def tensor_scatter(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    if not (axis := node.axis(len(shape))):
        raise node.refuse("axis", "its axis cannot be the first, which is the batch.")
    update = node.expect(1, *shape[:axis], None, *shape[axis + 1 :])
    node.expect(2, update[0])
    spare = dims.subtract(shape[axis], update[axis])
    if isinstance(spare, int) and spare < 0:
        raise ConflictError(f"its input {node.label(1)} is longer than {node.label(0)} on axis {axis}.")
    if node.string("mode") == "linear":
        node.expect_within(2, 0, spare)
    return tensor(shape)


@shape_rule("NonZero")
def non_zero(node: ShapeContext) -> Fact:
    return tensor([len(node.shape(0)) or None, None])  # runtimes disagree on scalars


@shape_rule("Compress")
def compress(node: ShapeContext) -> Fact:
    expect_vectors(node, 1)
    if node.attribute("axis") is None:
        return tensor([None])
    shape = list(node.shape(0))
    shape[node.axis(len(shape))] = None
    return tensor(shape)
