"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import InputUse, Need, Sample, needs
from onnxlens.core.operators.record import MICROSOFT


def _rows(use: InputUse, sample: Sample) -> int:
    return sample.size_of(use, 0, use.integer("gather_axis", 0))


needs(Need.INDEX_BOUND, "GatherBlockQuantized", 1, answer=_rows, domain=MICROSOFT)
needs(Need.ROOM, "ConvInteger QLinearConv", 0)
needs(Need.ROOM, "QLinearConv", 0, domain=MICROSOFT)
