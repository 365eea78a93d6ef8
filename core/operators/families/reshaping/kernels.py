"""Operators that rearrange elements without looking at them."""

import itertools
import math

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.kernel_helpers import (
    along,
    plain,
    require_rank,
    scalar,
    vector,
    with_attribute_inputs,
)
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.shape_context import axes_in, axis_in

plain("Identity", lambda value: value)
plain("Size", lambda x: np.array(x.size, np.int64))


@builtin("Shape")
def shape_of(node: KernelNode) -> Compute:
    part = slice(node.integer("start", 0), node.integer("end", None))
    return lambda x: np.array(x.shape[part], np.int64)


@builtin("Reshape")
def reshape(node: KernelNode) -> Compute:
    allow_zero = node.flag("allowzero", False)

    def compute(x: Array, shape: Array) -> Array:
        sizes = vector(shape, "the shape")
        if 0 in sizes and not allow_zero:
            if 0 in sizes[x.ndim :]:
                raise ValueError(f"a 0 in the shape {sizes} copies an axis that the input lacks")
            sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
        if sizes and min(sizes) < -1:
            raise ValueError(f"the shape {sizes} has a size below -1")
        try:
            return x.reshape(sizes)
        except ValueError:
            raise ValueError(f"{x.size} elements cannot take the shape {sizes}") from None

    return with_attribute_inputs(node, 4, compute, shape=node.integers)


@builtin("Flatten")
def flatten(node: KernelNode) -> Compute:
    axis: int = node.integer("axis")

    def compute(x: Array) -> Array:
        first = axis if axis == x.ndim else axis_in(axis, x.ndim)
        return x.reshape(math.prod(x.shape[:first]), math.prod(x.shape[first:]))

    return compute


@builtin("Squeeze")
def squeeze(node: KernelNode) -> Compute:
    def compute(x: Array, axes: Array | None = None) -> Array:
        if axes is None or not axes.size:
            return x.squeeze()
        return x.squeeze(tuple({axis_in(axis, x.ndim) for axis in vector(axes, "axes")}))

    return with_attribute_inputs(node, 12, compute, axes=node.integers)


@builtin("Unsqueeze")
def unsqueeze(node: KernelNode) -> Compute:
    def insert(x: Array, axes: list[int]) -> Array:
        if axes == [0]:
            return x[None]
        shape = list(x.shape)
        for axis in sorted(axes_in(axes, x.ndim + len(axes))):
            shape.insert(axis, 1)
        return x.reshape(shape)

    if node.opset >= 13:
        return lambda x, axes: insert(x, vector(axes, "axes"))
    fixed: list[int] = node.integers("axes")
    return lambda x: insert(x, fixed)


@builtin("Transpose")
def transpose(node: KernelNode) -> Compute:
    order = node.integers("perm", None)
    if order is not None and sorted(order) != list(range(len(order))):
        raise ValueError(f"attribute 'perm' is {order}, which is no permutation")

    def compute(x: Array) -> Array:
        if order is not None and len(order) != x.ndim:
            raise ValueError(f"attribute 'perm' is {order}, and the input has rank {x.ndim}")
        return x.transpose(order)

    return compute


def concatenate(parts: list[Array] | tuple[Array, ...], axis: int) -> Array:
    size = 0
    for part in parts:
        size += part.nbytes
    require_room((size,))
    try:
        return np.concatenate(parts, axis)
    except ValueError:
        filled = [part for part in parts if part.size]  # exporters join empty tensors whose other sizes do not fit
        if len(filled) in (0, len(parts)) or len({part.ndim for part in parts}) > 1:
            raise
        return np.concatenate(filled, axis)


@builtin("Concat")
def concat(node: KernelNode) -> Compute:
    axis = node.integer("axis") if node.opset >= 4 else node.integer("axis", 1)
    return lambda *parts: concatenate(parts, axis)


def split_by_sizes(x: Array, axis: int, sizes: list[int]) -> list[Array]:
    if sum(sizes) != x.shape[axis] or min(sizes, default=0) < 0:
        raise ValueError(f"an axis of {x.shape[axis]} cannot be split into {sizes}")
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [x[along(axis, slice(start, stop))] for start, stop in bounds]


@builtin("Split")
def split(node: KernelNode) -> Compute:
    axis, parts = node.integer("axis", 0), len(node.outputs)
    if node.integer("num_outputs", parts) != parts:
        raise ValueError(f"attribute 'num_outputs' differs from the number of outputs, {parts}")

    def compute(x: Array, given: Array | None = None) -> tuple[Array, ...]:
        length = x.shape[axis_in(axis, x.ndim)]
        if given is not None and given.size:
            sizes = vector(given, "split")
        else:
            sizes = [-(-length // parts)] * parts
            if node.opset >= 18:
                sizes[-1] = length - sum(sizes[:-1])
        if len(sizes) != parts:
            raise ValueError(f"it has {parts} outputs, and the sizes are {sizes}")
        return tuple(split_by_sizes(x, axis % x.ndim, sizes))

    return with_attribute_inputs(node, 12, compute, split=node.integers)


def _expand(x: Array, shape: Array) -> Array:
    sizes = vector(shape, "the shape")
    if tuple(sizes) == x.shape:
        return x
    target = np.broadcast_shapes(x.shape, sizes)
    require_room(target, x.itemsize)
    result = np.empty(target, x.dtype)
    result[...] = x
    return result


def _tile(x: Array, repeats: Array) -> Array:
    times = vector(repeats, "repeats")
    if len(times) != x.ndim or min(times, default=0) < 0:
        raise ValueError(f"repeats is {times}, and must have {x.ndim} values that are not negative")
    require_room(times, x.nbytes)
    return np.tile(x, times)


plain("Expand", _expand)
builtin("Tile", since=6)(lambda node: _tile)


def _pad(x: Array, widths: list[tuple[int, int]], mode: str, fill: Array | None) -> Array:
    """Negative widths crop."""
    shape = [size + before + after for size, (before, after) in zip(x.shape, widths, strict=True)]
    if min(shape, default=0) < 0:
        raise ValueError("the pads remove more than there is")
    require_room(shape, x.itemsize)
    kept = [slice(max(-b, 0), max(size + min(a, 0), 0)) for size, (b, a) in zip(x.shape, widths, strict=True)]
    x = x[tuple(kept)] if kept else x
    if mode != "constant":
        return np.pad(x, np.maximum(widths, 0), mode) if x.ndim else x  # type: ignore[call-overload]
    value = scalar(fill, "the constant") if fill is not None and fill.size else "" if x.dtype == object else 0
    result = np.full(shape, value, x.dtype)
    result[tuple(slice(max(b, 0), max(b, 0) + size) for size, (b, _) in zip(x.shape, widths, strict=True))] = x
    return result


@builtin("Pad", since=2)
def pad(node: KernelNode) -> Compute:
    mode = node.choice("mode", ("constant", "reflect", "edge", "wrap"))

    def compute(x: Array, pads: Array, fill: Array | None = None, axes: Array | None = None) -> Array:
        amounts = pads.ravel().tolist()
        chosen = range(x.ndim) if axes is None else axes_in(vector(axes, "axes"), x.ndim)
        if len(amounts) != 2 * len(chosen):
            raise ValueError(f"pads is {amounts}, and must have {2 * len(chosen)} values")
        widths = [(0, 0)] * x.ndim
        for position, axis in enumerate(chosen):
            widths[axis] = (amounts[position], amounts[position + len(chosen)])
        return _pad(x, widths, mode, fill)

    if node.opset < 11:
        node.integers("pads")
    return with_attribute_inputs(node, 10, compute, pads=node.integers, value=node.number)


@builtin("CenterCropPad")
def center_crop_pad(node: KernelNode) -> Compute:
    axes = node.integers("axes", None)

    def compute(x: Array, shape: Array) -> Array:
        widths = [(0, 0)] * x.ndim
        for axis, size in zip(axes_in(axes or range(x.ndim), x.ndim), vector(shape, "the shape"), strict=True):
            growth = size - x.shape[axis]
            before = int(growth / 2)
            widths[axis] = (before, growth - before)
        return _pad(x, widths, "constant", None)

    return compute


@builtin("DepthToSpace")
def depth_to_space(node: KernelNode) -> Compute:
    block: int = node.integer("blocksize", minimum=1)
    depth_first = node.choice("mode", ("DCR", "CRD"), "DCR") == "DCR"

    def compute(x: Array) -> Array:
        require_rank(x, "the input", 4)
        batch, channels, height, width = x.shape
        depth = channels // block**2
        if depth_first:
            x = x.reshape(batch, block, block, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
        else:
            x = x.reshape(batch, depth, block, block, height, width).transpose(0, 1, 4, 2, 5, 3)
        return x.reshape(batch, depth, height * block, width * block)

    return compute


@builtin("SpaceToDepth")
def space_to_depth(node: KernelNode) -> Compute:
    block: int = node.integer("blocksize", minimum=1)
    order = (0, 3, 5, 1, 2, 4) if node.choice("mode", ("DCR", "CRD"), "DCR") == "DCR" else (0, 1, 3, 5, 2, 4)

    def compute(x: Array) -> Array:
        require_rank(x, "the input", 4)
        batch, channels, height, width = x.shape
        x = x.reshape(batch, channels, height // block, block, width // block, block).transpose(order)
        return x.reshape(batch, channels * block**2, height // block, width // block)

    return compute


@builtin("ReverseSequence")
def reverse_sequence(node: KernelNode) -> Compute:
    batch_first = node.choice("batch_axis", (0, 1)) == 0
    node.choice("time_axis", (int(batch_first),))

    def compute(x: Array, lengths: Array) -> Array:
        result = x.copy()
        rows = result if batch_first else result.swapaxes(0, 1)
        for row, length in zip(rows, vector(lengths, "sequence_lens"), strict=True):
            if not 0 <= length <= len(row):
                raise ValueError(f"the length {length} is outside a sequence of {len(row)}")
            row[:length] = row[:length][::-1].copy()
        return result

    return compute


@builtin("Trilu")
def triangle(node: KernelNode) -> Compute:
    upper = node.flag("upper")

    def compute(x: Array, k: Array | None = None) -> Array:
        if x.ndim < 2:
            raise ValueError("the input must have a rank of at least 2")
        diagonal = 0 if k is None else scalar(k, "k")
        offsets = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
        zero = np.array("" if x.dtype == object else 0, x.dtype)
        return np.where(offsets >= diagonal if upper else offsets <= diagonal, x, zero)

    return compute


@builtin("Crop", since=1, until=9)
def crop(node: KernelNode) -> Compute:
    border: list[int] = node.integers("border", minimum=0)
    size = node.integers("scale", None, minimum=0)
    if len(border) != 4 or (size and len(size) != 2):
        raise ValueError("attribute 'border' must have 4 values, and 'scale' 2")
    left, top, right, bottom = border

    def compute(x: Array) -> Array:
        require_rank(x, "the input", 4)
        rows, columns = size or (x.shape[2] - top - bottom, x.shape[3] - left - right)
        result = x[:, :, top : top + rows, left : left + columns]
        if result.shape[2:] != (rows, columns):
            raise ValueError("the crop is larger than the image")
        return result

    return compute
