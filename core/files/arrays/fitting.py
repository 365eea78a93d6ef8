"""Giving what a file holds the type and shape that a model expects, without changing a value."""

import math
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import Shape


def convert_exactly(array: Array, dtype: np.dtype[Any]) -> Array:
    """`array` as another type. Floats may be rounded; any other change of a value is a ValueError."""
    if array.dtype == dtype or not array.size:
        return array.astype(dtype, copy=False)
    if object in (array.dtype, dtype):
        raise ValueError("it holds text" if array.dtype == object else "it holds numbers")
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise ValueError("it holds complex numbers")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        if "float" in dtype.name or dtype.kind == "c":
            changed = np.isfinite(converted) != np.isfinite(array)
        else:
            changed = (converted.astype(array.dtype) != array) | ((converted < 0) != (array < 0))
    if changed.any():
        raise ValueError(f"it holds {np.asarray(array)[changed].flat[0]}, which {dtype.name} cannot")
    return converted


def matches(sizes: tuple[int, ...], shape: Shape) -> bool:
    pairs = zip(sizes, shape, strict=False)
    return len(sizes) == len(shape) and all(size == dim or not isinstance(dim, int) for size, dim in pairs)


def fitting_shape(sizes: tuple[int, ...], shape: Shape) -> tuple[int, ...] | None:
    """The shape to give a table or a list for it to match `shape`, or None.

    Axes of size 1 may come and go, a flat list may be folded, and so may the rows or the columns of a table.
    """
    long = tuple(size for size in sizes if size != 1)
    spare = len(shape) - len(long)
    candidates = [sizes, *((1,) * (spare - after) + long + (1,) * after for after in range(spare + 1))]
    known = [dim if isinstance(dim, int) else 1 for dim in shape]
    unknown = [axis for axis, dim in enumerate(shape) if not isinstance(dim, int)]
    if len(unknown) == 1 and 0 not in known:
        known[unknown[0]] = math.prod(sizes) // math.prod(known)
    row_sizes = [math.prod(known[axis:]) for axis in range(len(known))]
    if math.prod(known) == math.prod(sizes) and (len(long) <= 1 or (len(long) == 2 and long[1] in row_sizes)):
        candidates.append(tuple(known))
    return next((candidate for candidate in candidates if matches(candidate, shape)), None)
