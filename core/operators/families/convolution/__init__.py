"""Convolution and pooling, which slide a window over their input."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "layer")

declare("Conv ConvTranspose DeformConv")
declare("CausalConvWithState", choices={"activation": "none silu swish"})
declare("FusedConv", domain=MICROSOFT)
declare("Col2Im", category="data")
declare("MaxPool GlobalMaxPool", Trait.SELECTS, category="pool")
declare("AveragePool LpPool GlobalAveragePool GlobalLpPool MaxUnpool", category="pool")
