"""Optimisers, and what exporters leave of their own frameworks."""

from onnxlens.core.operators.record import Family, Trait

declare = Family(__name__, "custom")

TRAINING = "ai.onnx.preview.training"

declare("Adagrad Adam", domain=TRAINING)
declare("Momentum", domain=TRAINING, choices={"mode": "standard nesterov"})
declare("Gradient", Trait.MULTIPLIES, domain=TRAINING)
declare("ATen", Trait.EXPERIMENTAL)
