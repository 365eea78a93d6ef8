"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import InputUse, Need, Sample, axis_numbers, needs, zeros


def _along_axis(use: InputUse, sample: Sample) -> int:
    return sample.size_of(use, 0, use.integer("axis"))


needs(Need.INDEX_BOUND, "Gather GatherElements Scatter ScatterElements", 1, answer=_along_axis)
needs(Need.INDEX_BOUND, "GatherND ScatterND", 1, answer=1)
needs(Need.INDEX_BOUND, "TensorScatter", 2, answer=1)
needs(Need.INTEGERS, "Slice", 1, answer=zeros)
needs(Need.INTEGERS, "Slice", 3, answer=axis_numbers)
