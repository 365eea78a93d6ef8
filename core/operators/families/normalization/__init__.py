"""Normalisation layers."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "normalization")

declare("BatchNormalization InstanceNormalization GroupNormalization RMSNormalization")
declare("LayerNormalization", Trait.OPEN_ATTRIBUTES, Trait.RUNTIME_DEFINES)
declare("SimplifiedLayerNormalization MeanVarianceNormalization LpNormalization LRN")
declare("SkipLayerNormalization SkipSimplifiedLayerNormalization EmbedLayerNormalization GroupNorm", domain=MICROSOFT)
