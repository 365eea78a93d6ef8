"""Convolution and pooling, which slide a window over their input."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "layer")

declare("Conv DeformConv", Trait.CONVOLVES, Trait.HAS_FILTERS)
declare("ConvTranspose", Trait.CONVOLVES)
declare("CausalConvWithState", Trait.CONVOLVES, choices={"activation": "none silu swish"})
declare("FusedConv", Trait.CONVOLVES, Trait.HAS_FILTERS, domain=MICROSOFT)
declare("Col2Im", category="data")
declare("MaxPool GlobalMaxPool", Trait.SELECTS, category="pool")
declare("AveragePool LpPool GlobalAveragePool GlobalLpPool MaxUnpool", category="pool")
