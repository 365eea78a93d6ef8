"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import InputUse, Need, Sample, needs
from onnxlens.core.operators.record import MICROSOFT

_TABLES = {0: 2, 1: 4, 8: 3}  # of EmbedLayerNormalization: where the ids are, and where their table is


def _table_length(use: InputUse, sample: Sample) -> int:
    return sample.size_of(use, _TABLES[use.position], 0)


needs(Need.INDEX_BOUND, "EmbedLayerNormalization", *_TABLES, answer=_table_length, domain=MICROSOFT)
needs(Need.POSITIVE, "BatchNormalization", 4)
