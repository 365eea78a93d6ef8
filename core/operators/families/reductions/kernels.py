"""Reductions and running totals along axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.kernel_helpers import (
    along,
    scalar,
    total,
    vector,
    wide,
    widened,
    with_attribute_inputs,
)
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.shape_context import axis_in

Axes = tuple[int, ...]


def mean(x: Array, axes: Axes) -> Array:
    size = math.prod([x.shape[axis] for axis in axes])
    return total(x if x.dtype.kind == "f" else x.astype(np.float64), axes) / size


def _extreme(dtype: np.dtype[Any], highest: bool) -> Any:
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if highest else np.iinfo(dtype).min
    return highest if dtype.kind == "b" else np.inf if highest else -np.inf


def maximum(x: Array, axes: Axes) -> Array:
    result: Array = x.max(axes, keepdims=True, initial=_extreme(x.dtype, highest=False))
    return result


def _log_sum_exp(x: Array, axes: Axes) -> Array:
    x = x if x.dtype.kind == "f" else x.astype(np.float64)
    peak = maximum(x, axes)
    shift = np.where(np.isfinite(peak), peak, 0)
    return np.log(total(np.exp(x - shift), axes)) + shift


_REDUCTIONS: dict[str, Callable[[Array, Axes], Array]] = {
    "ReduceL1": lambda x, axes: total(np.abs(x), axes),
    "ReduceL2": lambda x, axes: np.sqrt(total(np.square(x if x.dtype.kind == "f" else x.astype(np.float64)), axes)),
    "ReduceLogSum": lambda x, axes: np.log(total(x, axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": maximum,
    "ReduceMean": mean,
    "ReduceMin": lambda x, axes: x.min(axes, keepdims=True, initial=_extreme(x.dtype, highest=True)),
    "ReduceProd": lambda x, axes: x.prod(axes, x.dtype, keepdims=True),
    "ReduceSum": total,
    "ReduceSumSquare": lambda x, axes: total(np.square(x), axes),
}


@builtin(*_REDUCTIONS)
def reduction(node: KernelNode) -> Compute:
    function, keep = _REDUCTIONS[node.op_type], node.flag("keepdims")
    empty_means_none = node.flag("noop_with_empty_axes", False)

    def compute(x: Array, axes: Array | None = None) -> Array:
        if axes is not None and (given := vector(axes, "axes")):
            chosen = tuple({axis_in(axis, x.ndim) for axis in given})
        else:
            chosen = () if empty_means_none else tuple(range(x.ndim))
        result = np.asarray(function(x, chosen), x.dtype)
        return result if keep else result.squeeze(chosen)

    return with_attribute_inputs(node, 12 if node.op_type == "ReduceSum" else 17, widened(compute), axes=node.integers)


@builtin("ArgMax", "ArgMin", checked=True)
def position_of_extreme(node: KernelNode) -> Compute:
    find = np.argmax if node.op_type == "ArgMax" else np.argmin
    axis: int = node.integer("axis")
    keep, last = node.flag("keepdims"), node.flag("select_last_index", False)

    def compute(x: Array) -> Array:
        if not x.size:
            return np.empty(node.guard.output_shapes(x)[0], np.int64)
        position = axis % x.ndim
        found = find(np.flip(wide(x), position) if last else wide(x), position, keepdims=keep)
        return np.asarray(x.shape[position] - 1 - found if last else found, np.int64)

    return compute


@builtin("CumSum", "CumProd")
def running_total(node: KernelNode) -> Compute:
    combine = np.add if node.op_type == "CumSum" else np.multiply
    exclusive, reverse = node.flag("exclusive"), node.flag("reverse")

    def compute(x: Array, axis: Array) -> Array:
        position = axis_in(scalar(axis, "axis"), x.ndim)
        result = combine.accumulate(np.flip(x, position) if reverse else x, position, x.dtype)
        if exclusive:
            result = np.roll(result, 1, position)
            result[along(position, slice(1))] = combine.identity
        return np.flip(result, position) if reverse else result

    return widened(compute)
