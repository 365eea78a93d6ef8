"""What the inputs of these operators need in order to run."""

from onnxlens.core.graph.types import Dim
from onnxlens.core.operators.input_use import InputUse, Need, needs


def _inner_size(use: InputUse, rank: int) -> dict[int, Dim]:
    other = use.shape(1)
    return {} if use.attribute("transA") or len(other) < 2 else {rank - 1: other[-1 if use.attribute("transB") else -2]}


needs(Need.SIZES, "MatMul Gemm", 0, answer=_inner_size)
needs(Need.RANK, "MatMul Gemm", 0, answer=2)
needs(Need.WEIGHTS, "MatMul Gemm", 1)
