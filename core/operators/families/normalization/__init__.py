"""Normalisation layers."""

from onnxlens.core.operators.record import MICROSOFT, Family

declare = Family(__name__, "normalization")

declare("BatchNormalization InstanceNormalization GroupNormalization LayerNormalization RMSNormalization")
declare("SimplifiedLayerNormalization MeanVarianceNormalization LpNormalization LRN")
declare("SkipLayerNormalization SkipSimplifiedLayerNormalization EmbedLayerNormalization GroupNorm", domain=MICROSOFT)
