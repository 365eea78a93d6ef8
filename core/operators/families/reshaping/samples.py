"""What the inputs of these operators need in order to run."""

import math

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.input_use import InputUse, Need, Sample, axis_numbers, needs, zeros


def _flat_target(use: InputUse, sample: Sample) -> Array | None:
    return np.array([1] * math.prod(sample.shape) + [-1])[1:].reshape(sample.shape) if use.direct else None


needs(Need.INTEGERS, "Reshape", 1, answer=_flat_target)
needs(Need.INTEGERS, "Pad", 1, answer=zeros)
needs(Need.INTEGERS, "Squeeze Unsqueeze", 1, answer=axis_numbers)
needs(Need.INTEGERS, "ReverseSequence", 1, answer=lambda use, sample: sample.size_of(use, 0, use.integer("time_axis")))
