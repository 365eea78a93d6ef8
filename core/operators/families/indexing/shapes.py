"""The shapes of operators that pick elements out of a tensor."""

import numpy as np

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, shape_text
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.node_view import ConflictError, UndecidedError
from onnxlens.core.operators.shape_context import ShapeContext, moved, shape_rule

_FAR = 2**31 - 1  # exporters write this or more for "to the end"


@shape_rule("Gather")
def gather(node: ShapeContext) -> Fact:
    shape, indices = node.shape(0), node.shape(1)
    axis = node.axis(len(shape))
    result, size, picks = shape[:axis] + indices + shape[axis + 1 :], shape[axis], node.fact(1).items
    for pick in picks or ():
        if isinstance(pick, int) and isinstance(size, int) and not -size <= pick < size:
            raise ConflictError(f"index {pick} is out of range for axis {axis} of {shape_text(shape)}.")
    numbers = [pick for pick in picks or () if isinstance(pick, int)]
    if not picks or len(numbers) != len(picks):
        return tensor(result)
    return moved(node, result, lambda array: np.take(array, numbers, axis))


@shape_rule("Slice")
@shape_rule("DynamicSlice")
def slice_of(node: ShapeContext) -> Fact:
    shape = list(node.shape(0))
    try:
        given = node.known_integers(3, "axes")
        starts, ends = node.sizes(1, "starts") or [], node.sizes(2, "ends") or []
        steps = node.sizes(4) or [1] * len(starts)
    except UndecidedError:
        return tensor([None] * len(shape))
    axes = node.axes(given or range(len(starts)), len(shape))
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ConflictError(f"it has {len(starts)} starts, {len(ends)} ends, {len(axes)} axes and {len(steps)} steps.")
    if 0 in steps:
        raise ConflictError(f"its steps are {shape_text(steps)}, and none may be 0.")
    cuts = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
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


@shape_rule("TopK", since=10)
def top_k(node: ShapeContext) -> list[Fact]:
    shape = list(node.shape(0))
    axis, (k,) = node.axis(len(shape)), node.sizes(1) or []
    if isinstance(k, int) and isinstance(size := shape[axis], int) and not 0 <= k <= size:
        raise ConflictError(f"it takes the top {k} of axis {axis} of {shape_text(shape)}.")
    shape[axis] = k
    return [tensor(shape)] * 2


@shape_rule("OneHot")
def one_hot(node: ShapeContext) -> Fact:
    shape, (depth,) = list(node.shape(0)), node.sizes(1) or []
    shape.insert(node.axis(len(shape) + 1), depth)
    return tensor(shape)


@shape_rule("GatherElements ScatterElements Scatter")
def by_elements(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    node.axis(len(shape))
    indices = node.shape(1, rank=len(shape))
    return tensor(indices if node.op_type == "GatherElements" else shape)


@shape_rule("NonZero")
def non_zero(node: ShapeContext) -> Fact:
    return tensor([len(node.shape(0)) or None, None])  # runtimes disagree on scalars


@shape_rule("Compress")
def compress(node: ShapeContext) -> Fact:
    if node.attribute("axis") is None:
        return tensor([None])
    shape = list(node.shape(0))
    shape[node.axis(len(shape))] = None
    return tensor(shape)
