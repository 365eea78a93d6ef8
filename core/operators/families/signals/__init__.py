"""Fourier transforms, their windows and the mel scale."""

from onnxlens.core.operators.record import Family, Trait

declare = Family(__name__, "constant")

declare("DFT STFT", Trait.MULTIPLIES, category="math")
declare("HannWindow HammingWindow BlackmanWindow MelWeightMatrix")
