"""One way to read from a stored tensor or an array in memory, a part at a time."""

from collections.abc import Iterator

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.tensors import Tensor

Data = Tensor | Array
_CHUNK = 1 << 20  # elements


def chunks(data: Data) -> Iterator[Array]:
    """All elements in row-major order."""
    for start in range(0, data.size, _CHUNK):
        yield _run(data, start, min(start + _CHUNK, data.size))


def _run(data: Data, start: int, stop: int) -> Array:
    if isinstance(data, Tensor):
        return data.elements(start, stop)
    return data.reshape(-1)[start:stop] if data.flags.c_contiguous else data.flat[start:stop]


def take(data: Data, positions: Array) -> Array:
    """The elements at these row-major positions, reading little more than those."""
    if not isinstance(data, Tensor):
        return np.asarray(data.flat[positions])
    wanted, where = np.unique(positions, return_inverse=True)
    if not wanted.size:
        return data.elements(0, 0).reshape(positions.shape)
    breaks = (np.diff(wanted) > 4096) | (np.diff(wanted // _CHUNK) > 0)
    runs = np.split(wanted, np.flatnonzero(breaks) + 1)
    found = np.concatenate([data.elements(int(run[0]), int(run[-1]) + 1)[run - run[0]] for run in runs])
    return np.asarray(found[where].reshape(positions.shape))


def as_real(elements: Array) -> Array | None:
    """As float64, with complex numbers by their magnitude. None for strings."""
    if elements.dtype.kind in "OUST":
        return None
    with np.errstate(all="ignore"):
        return (np.abs(elements) if elements.dtype.kind == "c" else elements).astype(np.float64)
