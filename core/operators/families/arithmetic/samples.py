"""What the inputs of these operators need in order to run."""

import math
from typing import Any

from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.input_use import InputUse, Need, Sample, needs


def _broadcast_sizes(use: InputUse, rank: int) -> dict[int, Dim]:
    other = use.shape(1 - use.position)
    return {axis: size for axis, size in enumerate(other, rank - len(other)) if axis > 0 and size != 1}


def _length(use: InputUse, sample: Sample) -> int | None:
    """Positions below it are real, and the rest padding."""
    return sample.length if len(sample.shape) == 1 else None


def _expected(use: InputUse, sample: Sample) -> Any:
    return use.single_number(1 - use.position) if math.prod(sample.shape) == 1 else None


needs(Need.SIZES, "Add Sub Mul Div", 0, 1, answer=_broadcast_sizes)
needs(Need.POSITIVE, "Log Sqrt Reciprocal Pow Acosh", 0)
needs(Need.POSITIVE, "Div", 1)
needs(Need.PIXELS, "ImageScaler", 0)
needs(Need.MASK, "Where Not", 0)
needs(Need.MASK, "And", 0, 1)
needs(Need.MASK, "Sub", 1, answer=lambda use: use.single_number(0) == 1)
needs(Need.INTEGERS, "Less", 1, answer=_length)
needs(Need.INTEGERS, "Greater", 0, answer=_length)
needs(Need.INTEGERS, "Equal", 0, 1, answer=_expected)
