"""What the inputs of these operators need in order to run."""

from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.input_use import InputUse, Need, needs
from onnxlens.core.operators.record import MICROSOFT


def _channels(use: InputUse, rank: int) -> dict[int, Dim]:
    return {1: dims.multiply(use.shape(1)[1], use.integer("group", 1))}


needs(Need.SIZES, "Conv", 0, answer=_channels)
needs(Need.SIZES, "FusedConv", 0, answer=_channels, domain=MICROSOFT)
needs(Need.SIZES, "ConvTranspose", 0, answer=lambda use, rank: {1: use.shape(1)[0]})
needs(Need.RANK, "Conv ConvTranspose", 0, answer=lambda use: use.rank(1))
needs(Need.ROOM, "Conv MaxPool AveragePool", 0)
needs(Need.ROOM, "FusedConv", 0, domain=MICROSOFT)
needs(Need.WEIGHTS, "Conv", 1)
