"""Running a model before and after a transform, and measuring how far its outputs moved."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.run.interpreter import Interpreter
from onnxlens.core.transform.report import Deviation

HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 3e-2  # of an output's peak: what another order of the same arithmetic may cost
_NOISE = 1e-6  # an output that is all rounding error has no peak to speak of


def outputs_of(index: ModelIndex, inputs: Mapping[str, Value], progress: Progress) -> dict[str, Value]:
    """Floats are given in the precision that this model takes. Raises RunError."""
    main, given = index.main, dict(inputs)
    for name, value in inputs.items():
        element = main.declared_type(name).element
        if isinstance(value, np.ndarray) and element in (TensorProto.FLOAT, *HALVES):
            given[name] = value.astype(ELEMENTS[element].dtype, copy=False)
    return Interpreter(index).run(main, given, main.outputs.names, progress=progress)


def deviations(before: Mapping[str, Value], after: Mapping[str, Value]) -> list[Deviation]:
    return [
        Deviation(name, *_distance(value, after[name]), _nonfinite(after[name]) - _nonfinite(value))
        for name, value in before.items()
        if name in after
    ]


def _nonfinite(value: Value) -> int:
    return int((~np.isfinite(value)).sum()) if isinstance(value, np.ndarray) and "float" in value.dtype.name else 0


def beyond_rounding(found: list[Deviation], index: ModelIndex) -> Deviation | None:
    """The first output that moved further than rounding explains."""
    tensors = (tensor for scope in index.scopes.values() for tensor in scope.initializers.items)
    declared = (index.main.declared_type(name).element for name in (*index.main.inputs, *index.main.outputs))
    is_half = any(element in HALVES for element in (*declared, *(tensor.data_type for tensor in tensors)))
    allowed = _HALF_TOLERANCE if is_half else _TOLERANCE
    return next((each for each in found if each.relative_error > allowed and each.max_abs_error > _NOISE), None)


def _distance(a: Any, b: Any) -> tuple[float, float]:
    if isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
        return _distance(np.array(list(a.values())), np.array([b[key] for key in a]))
    if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        return max(map(_distance, a, b), default=(0.0, 0.0))
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape == b.shape:
        if a.dtype != object:
            return _array_distance(a, b)
        a, b = a.tolist(), b.tolist()
        return (0.0, 0.0) if a == b else (math.inf, math.inf)
    return (0.0, 0.0) if a is None and b is None else (math.inf, math.inf)


def _array_distance(a: Array, b: Array) -> tuple[float, float]:
    wide = np.complex128 if a.dtype.kind == "c" else np.float64
    a, b = a.astype(wide), b.astype(wide)
    finite = np.isfinite(a) & np.isfinite(b)
    if not np.array_equal(a[~finite], b[~finite], equal_nan=True):
        return math.inf, math.inf
    error, peak = (float(np.abs(each).max(initial=0)) for each in (a[finite] - b[finite], a[finite]))
    return error, error / peak if peak else float(error > 0)
