"""The shapes of Fourier transforms."""

from onnxlens.core.graph import dims
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule


@shape_rule("STFT")
def stft(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    if len(shape) == 2:
        node.tolerate(0, 3)
    (step,), (frame,) = node.sizes(1) or [], node.sizes(3) or node.shape(2, rank=1)
    bins = dims.add(dims.floor_divide(frame, 2), 1) if node.attribute("onesided") else frame
    return tensor([shape[0], dims.add(dims.floor_divide(dims.subtract(shape[1], frame), step), 1), bins, 2])
