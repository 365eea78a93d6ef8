"""What the opset rules of several families share."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from onnxlens.core.graph.elements import Array, element_name
from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter


def pad_axes_after(node: OpsetRewriter, axis: int) -> None:
    """Before opset 7 a second input lined up with the first from `axis`. Now it lines up at the end."""
    rank = node.rank(1)
    if (missing := node.rank() - axis - rank) > 0:
        node.feed(1, node.before("Unsqueeze", node.input(1), axes=list(range(rank, rank + missing))))


def int64s(*values: int) -> Array:
    return np.array(values, np.int64)


def like(node: OpsetRewriter, value: ArrayLike) -> Array:
    """A constant of the first input's type."""
    return np.array(value, node.input_dtype())


def is_float8(element: int) -> bool:
    return element_name(element).startswith("float8")


def fixed_size(node: OpsetRewriter, axis: int, position: int = 0) -> int:
    if not isinstance(size := node.shape(position)[axis], int):
        raise BlockedError(f"the size of its input's axis {axis} is open, and has to be fixed there")
    return size


def size_along(node: OpsetRewriter, axis: int, position: int = 0) -> str | Array:
    """The size of an axis of an input, as a scalar that is computed in a run if it has to be."""
    if (shape := node.known_shape(position)) and isinstance(shape[axis], int):
        return np.array(shape[axis], np.int64)
    return node.before("Gather", node.before("Shape", node.input(position)), np.array(axis, np.int64))


def count_up(node: OpsetRewriter, end: str | Array) -> str | Array:
    """The integers from 0 up to a scalar."""
    if not isinstance(end, str):
        return np.arange(int(end), dtype=np.int64)
    if node.goal < 11:  # which brought Range
        ones = node.before("ConstantOfShape", node.before("Reshape", end, int64s(1)), value=np.ones(1, np.float32))
        return node.before("Reshape", node.before("NonZero", ones), int64s(-1))
    return node.before("Range", np.array(0, np.int64), end, np.array(1, np.int64))


def placed(node: OpsetRewriter, position: int, axes: Sequence[int], rest: str | Array, rows: int = 1) -> str | Array:
    """An input with `rows` runs of a value for each of `axes`, as one for all axes. The others' are in `rest`."""
    rank = node.rank()
    order = np.arange(rows * rank, dtype=np.int64).reshape(rows, rank) + rows * len(axes)
    order[:, list(axes)] = np.arange(rows * len(axes)).reshape(rows, -1)
    if (given := node.constant(position)) is not None and not isinstance(rest, str):
        return np.concatenate([given.reshape(-1), rest])[order.reshape(-1)]
    return node.before("Gather", node.before("Concat", node.input(position), rest, axis=0), order.reshape(-1))
