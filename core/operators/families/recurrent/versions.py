"""How these operators move between opsets."""

from onnxlens.core.operators.opset_rewriter import drop_hints, upgrade

upgrade("GRU LSTM RNN", at=7)(drop_hints)
