"""Operators that pick elements out of a tensor."""

import numpy as np

from onnxlens.core.check.facts import Fact, tensor
from onnxlens.core.check.shapes.reshaping import moved
from onnxlens.core.check.shapes.site import ConflictError, Site, UndecidedError, rule, show
from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim

_FAR = 2**31 - 1  # exporters write this or more for "to the end"


@rule("Gather")
def gather(site: Site) -> Fact:
    shape, indices = site.shape(0), site.shape(1)
    axis = site.axis(len(shape))
    result, size, picks = shape[:axis] + indices + shape[axis + 1 :], shape[axis], site.fact(1).items
    for pick in picks or ():
        if isinstance(pick, int) and isinstance(size, int) and not -size <= pick < size:
            raise ConflictError(f"index {pick} is out of range for axis {axis} of {show(shape)}.")
    numbers = [pick for pick in picks or () if isinstance(pick, int)]
    if not picks or len(numbers) != len(picks):
        return tensor(result)
    return moved(site, result, lambda array: np.take(array, numbers, axis))


@rule("Slice")
@rule("DynamicSlice")
def slice_of(site: Site) -> Fact:
    shape = list(site.shape(0))
    try:
        given = site.numbers(3, "axes")
        starts, ends = site.sizes(1, "starts") or [], site.sizes(2, "ends") or []
        steps = site.sizes(4) or [1] * len(starts)
    except UndecidedError:
        return tensor([None] * len(shape))
    axes = site.axes(given or range(len(starts)), len(shape))
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise ConflictError(f"it has {len(starts)} starts, {len(ends)} ends, {len(axes)} axes and {len(steps)} steps.")
    if 0 in steps:
        raise ConflictError(f"its steps are {show(steps)}, and none may be 0.")
    cuts = [slice(None)] * len(shape)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        size = shape[axis]
        shape[axis] = _slice_length(size, start, end, step) if isinstance(step, int) else None
        if isinstance(step, int) and isinstance(end, int) and step < 0 and end >= _FAR:
            site.depart(f"going backwards to {end} gives nothing by the standard, and all in ONNX Runtime.")
            shape[axis] = None
        if isinstance(start, int) and isinstance(size, int):
            start = max(start, -size)  # backwards too, a start before the front means the first element
        cuts[axis] = slice(start, end, step)
    if not all(isinstance(bound, int) for bound in [*starts, *ends]):
        return tensor(shape)
    return moved(site, shape, lambda array: array[tuple(cuts)])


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
    return dims.maximum(dims.add(size, index), lowest) if dims.at_most(index, 0) else None


@rule("TopK", since=10)
def top_k(site: Site) -> list[Fact]:
    shape = list(site.shape(0))
    axis, (k,) = site.axis(len(shape)), site.sizes(1) or []
    if isinstance(k, int) and isinstance(size := shape[axis], int) and not 0 <= k <= size:
        raise ConflictError(f"it takes the top {k} of axis {axis} of {show(shape)}.")
    shape[axis] = k
    return [tensor(shape)] * 2


@rule("OneHot")
def one_hot(site: Site) -> Fact:
    shape, (depth,) = list(site.shape(0)), site.sizes(1) or []
    shape.insert(site.axis(len(shape) + 1), depth)
    return tensor(shape)


@rule("GatherElements ScatterElements Scatter")
def by_elements(site: Site) -> Fact:
    shape = site.shape(0)
    site.axis(len(shape))
    indices = site.shape(1, rank=len(shape))
    return tensor(indices if site.schema.name == "GatherElements" else shape)


@rule("NonZero")
def non_zero(site: Site) -> Fact:
    return tensor([len(site.shape(0)) or None, None])  # runtimes disagree on scalars


@rule("Compress")
def compress(site: Site) -> Fact:
    if site.attribute("axis") is None:
        return tensor([None])
    shape = list(site.shape(0))
    shape[site.axis(len(shape))] = None
    return tensor(shape)
