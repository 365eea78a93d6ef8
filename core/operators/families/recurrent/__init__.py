"""RNN, GRU and LSTM."""

from onnxlens.core.operators.record import MICROSOFT, Family

declare = Family(__name__, "layer")

declare("RNN GRU LSTM")
declare("DynamicQuantizeLSTM", domain=MICROSOFT)
