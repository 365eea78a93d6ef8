"""Tells the node where NaN or inf begins from those that only pass it on."""

from collections.abc import Sequence

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.run.values import Value, arrays_in


def makes_nonfinite(inputs: Sequence[Value], outputs: Sequence[Value]) -> bool:
    """Whether there is NaN from NaN-free inputs, or inf from finite ones. A constant holds its inf on purpose."""
    made = _not_finite(outputs)
    if not made or not inputs:
        return False
    taken = _not_finite(inputs)
    return not taken or (_any_nan(made) and not _any_nan(taken))


def _not_finite(values: Sequence[Value]) -> list[Array]:
    floats = (array for array in arrays_in(values) if array.dtype.kind in "fcV")
    return [array for array in floats if not np.isfinite(array).all()]


def _any_nan(arrays: list[Array]) -> bool:
    return any(np.isnan(array).any() for array in arrays)
