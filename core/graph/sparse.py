"""Sparse tensors made dense."""

import math

import numpy as np

from onnxlens.core.graph.blobs import UnreadableError
from onnxlens.core.graph.elements import Array


def flat_positions(indices: Array, shape: tuple[int, ...]) -> Array:
    """Row-major positions for indices in either of ONNX's forms: flat already, or a row of coordinates each."""
    bounds = np.array(shape if indices.ndim == 2 else math.prod(shape), np.int64)
    indices = indices.astype(np.int64, copy=False)
    if ((indices < 0) | (indices >= bounds)).any():
        raise UnreadableError(f"it has an index outside its dims {list(shape)}")
    if indices.ndim == 1:
        return indices
    return indices @ np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], np.int64)


def dense_run(values: Array, positions: Array, start: int, stop: int) -> Array:
    run = np.full(stop - start, "", object) if values.dtype == object else np.zeros(stop - start, values.dtype)
    inside = (positions >= start) & (positions < stop)
    run[positions[inside] - start] = values[inside]
    run.flags.writeable = False
    return run
