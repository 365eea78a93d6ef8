"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import InputUse, Need, Sample, needs
from onnxlens.core.operators.record import MICROSOFT


def _lengths(use: InputUse, sample: Sample) -> int | None:
    return sample.length if len(sample.shape) == 1 else None


def _total_length(use: InputUse, sample: Sample) -> int:
    """seqlens_k, at 5, is one less."""
    return sample.size_of(use, 0, 1) - (use.position == 5)


needs(Need.INTEGERS, "Attention", 3, answer=_lengths, domain=MICROSOFT)
needs(Need.INTEGERS, "GroupQueryAttention", 5, 6, answer=_total_length, domain=MICROSOFT)
