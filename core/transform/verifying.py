"""Running a model before and after a transform, and measuring how far its outputs moved."""

from collections.abc import Mapping

import numpy as np
from onnx import TensorProto

from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.graph.elements import ELEMENTS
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
    distances = {name: distance_between(value, after[name]) for name, value in before.items() if name in after}
    return [Deviation(name, each.max_abs, each.of_peak, each.new_nonfinite) for name, each in distances.items()]


def beyond_rounding(found: list[Deviation], index: ModelIndex) -> Deviation | None:
    """The first output that moved further than rounding explains."""
    tensors = (tensor for scope in index.scopes.values() for tensor in scope.initializers.items)
    declared = (index.main.declared_type(name).element for name in (*index.main.inputs, *index.main.outputs))
    is_half = any(element in HALVES for element in (*declared, *(tensor.data_type for tensor in tensors)))
    allowed = _HALF_TOLERANCE if is_half else _TOLERANCE
    return next((each for each in found if each.relative_error > allowed and each.max_abs_error > _NOISE), None)
