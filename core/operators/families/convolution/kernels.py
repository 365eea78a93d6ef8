"""Convolution and its transpose, as matrix products."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.activations.kernels import FUSED
from onnxlens.core.operators.families.convolution.windows import Window, WindowAttributes
from onnxlens.core.operators.families.kernel_helpers import along, require_shape, vector, widened
from onnxlens.core.operators.families.resampling.grid_kernels import interpolate, taps_at
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import MICROSOFT

_PATCH_BYTES = 4 << 20  # of the unfolded input at a time, so that it stays in the cache


def convolution(node: KernelNode) -> Compute:
    attributes, groups = WindowAttributes(node), node.integer("group", 1, minimum=1)

    def compute(x: Array, weights: Array, bias: Array | None = None) -> Array:
        window = attributes.window(x.shape[2:], weights.shape[2:])
        if x.shape[1] != weights.shape[1] * groups or len(weights) % groups:
            expected = f"{weights.shape[1] * groups} channels and give {len(weights)}, in {groups} groups"
            raise ValueError(f"the input has {x.shape[1]} channels, and the weights take {expected}")
        require_shape(bias, "the bias", len(weights))
        require_room((len(x), len(weights), *window.output), x.itemsize)
        result = _convolve(window.padded(x), weights, groups, window)
        return _with_bias(result, bias)

    return compute


def _with_bias(result: Array, bias: Array | None) -> Array:
    if bias is not None:
        result += bias.reshape(-1, *[1] * (result.ndim - 2))
    return result


def _convolve(padded: Array, weights: Array, groups: int, window: Window) -> Array:
    batch, filters, rows = len(padded), len(weights), window.output[0]
    depth, row_size = math.prod(weights.shape[1:]), math.prod(window.output[1:])
    matrix = weights.reshape(groups, filters // groups, depth)
    patches = window.patches(padded)
    result = np.empty((batch, groups, filters // groups, rows * row_size), padded.dtype)
    band = max(1, _PATCH_BYTES // max(1, groups * depth * row_size * padded.itemsize))
    for image in range(batch):
        for first in range(0, rows, band):
            target = result[image, :, :, first * row_size : (first + band) * row_size]
            columns = patches[image][along(1 + len(window.kernel), slice(first, first + band))]
            np.matmul(matrix, columns.reshape(groups, depth, target.shape[-1]), out=target)
    return result.reshape(batch, filters, *window.output)


@builtin("Conv")
def conv(node: KernelNode) -> Compute:
    return widened(convolution(node))


def _overlap_add(columns: Array, window: Window) -> Array:
    """The inverse of taking patches: [batch, channels, taps, *places] summed into [batch, channels, *output]."""
    places = columns.shape[3:]
    axes = zip(places, window.strides, window.kernel, window.dilations, window.before, window.output, strict=True)
    sizes = [max((n - 1) * s + (k - 1) * d + 1, before + size) for n, s, k, d, before, size in axes]
    require_room((*columns.shape[:2], *sizes), columns.itemsize)
    result = np.zeros((*columns.shape[:2], *sizes), columns.dtype)
    for position, tap in enumerate(window.taps(places)):
        result[tap] += columns[:, :, position]
    kept = (slice(before, before + size) for before, size in zip(window.before, window.output, strict=True))
    return result[(slice(None), slice(None), *kept)]


@builtin("ConvTranspose")
def conv_transpose(node: KernelNode) -> Compute:
    attributes, groups = WindowAttributes(node), node.integer("group", 1, minimum=1)
    extra, shape = node.integers("output_padding", None, minimum=0), node.integers("output_shape", None, minimum=0)

    def fit(sizes: Sequence[int], kernel: Sequence[int]) -> Window:
        rank = len(sizes)
        kernel, strides, dilations, pads = attributes.expanded(rank, kernel)
        if (extra and len(extra) != rank) or (shape and len(shape) not in (rank, rank + 2)):
            raise ValueError(f"attributes 'output_padding' and 'output_shape' must have {rank} values")
        befores, output = [], []
        for axis, size in enumerate(sizes):
            full = (size - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 + (extra[axis] if extra else 0)
            before, after = (0, 0) if attributes.auto_pad == "VALID" else (pads[axis], pads[axis + rank])
            wanted = full - before - after
            if shape or attributes.auto_pad.startswith("SAME"):
                wanted = shape[axis - rank] if shape else min(full, size * strides[axis])
                excess = max(0, full - wanted)
                before = excess // 2 if attributes.auto_pad == "SAME_UPPER" else excess - excess // 2
            if wanted < 1:
                raise ValueError(f"the pads leave nothing of spatial axis {axis}")
            befores.append(before)
            output.append(wanted)
        return Window(kernel, strides, dilations, befores, (), output)

    def compute(x: Array, weights: Array, bias: Array | None = None) -> Array:
        window = fit(x.shape[2:], weights.shape[2:])
        batch, channels, filters = len(x), len(weights), weights.shape[1] * groups
        if x.shape[1] != channels or channels % groups:
            raise ValueError(f"the input has {x.shape[1]} channels, and the weights take {channels} in {groups} groups")
        require_shape(bias, "the bias", filters)
        shape = (batch, filters, math.prod(window.kernel), *x.shape[2:])
        require_room(shape, x.itemsize)
        matrix = weights.reshape(groups, channels // groups, -1).swapaxes(1, 2)
        columns = matrix @ x.reshape(batch, groups, channels // groups, math.prod(x.shape[2:]))
        return np.ascontiguousarray(_with_bias(_overlap_add(columns.reshape(shape), window), bias))

    return widened(compute)


@builtin("Col2Im")
def columns_to_image(node: KernelNode) -> Compute:
    attributes = WindowAttributes(node)

    def compute(columns: Array, image_shape: Array, block_shape: Array) -> Array:
        sizes, kernel = vector(image_shape, "image_shape"), vector(block_shape, "block_shape")
        window, taps = attributes.window(sizes, kernel), math.prod(kernel)
        columns = columns.reshape(len(columns), columns.shape[1] // taps, taps, *window.output)
        return _overlap_add(columns, Window(kernel, window.strides, window.dilations, window.before, (), sizes))

    return widened(compute)


@builtin("FusedConv", domain=MICROSOFT)
def fused_convolution(node: KernelNode) -> Compute:
    convolve, (activate, names) = convolution(node), FUSED[node.choice("activation", FUSED, "")]
    parameters = (node.numbers("activation_params", None) or [])[: len(names)]
    if len(parameters) < len(names):
        raise ValueError(f"attribute 'activation_params' must give {' and '.join(names)}")

    def compute(x: Array, weights: Array, bias: Array | None = None, addend: Array | None = None) -> Array:
        result = convolve(x, weights, bias)
        return activate(result if addend is None else result + addend, *parameters)

    return widened(compute)


@builtin("DeformConv")
def deformable_convolution(node: KernelNode) -> Compute:
    attributes = WindowAttributes(node)
    groups, offset_groups = node.integer("group", 1, minimum=1), node.integer("offset_group", 1, minimum=1)

    def compute(x: Array, weights: Array, offsets: Array, bias: Array | None = None, mask: Array | None = None) -> Any:
        window = attributes.window(x.shape[2:], weights.shape[2:])
        rank, taps, area = x.ndim - 2, math.prod(window.kernel), math.prod(window.output)
        require_shape(offsets, "offset", len(x), offset_groups * taps * rank, *window.output)
        require_shape(mask, "mask", len(x), offset_groups * taps, *window.output)
        require_room((*x.shape[:2], taps, area), 2 * x.itemsize)
        within = np.indices(window.kernel).reshape(rank, taps).T * window.dilations - window.before
        regular = within[..., None] + np.indices(window.output).reshape(rank, area) * np.c_[list(window.strides)]
        places = offsets.reshape(-1, taps, rank, area) + regular.astype(x.dtype)
        images = x.reshape(len(places), -1, *x.shape[2:])
        columns = np.stack(
            [
                interpolate(image, [taps_at(points[:, axis], "linear") for axis in range(rank)])
                for image, points in zip(images, places, strict=True)
            ]
        )
        if mask is not None:
            columns *= mask.reshape(-1, 1, taps, area)
        result = weights.reshape(groups, len(weights) // groups, -1) @ columns.reshape(len(x), groups, -1, area)
        result = result.reshape(len(x), len(weights), *window.output)
        return result if bias is None else result + bias.reshape(-1, *[1] * rank)

    return widened(compute)
