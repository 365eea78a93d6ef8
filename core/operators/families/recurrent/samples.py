"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import Need, needs

needs(Need.SIZES, "LSTM GRU RNN", 0, answer=lambda use, rank: {rank - 1: use.shape(1)[-1]})
needs(Need.INTEGERS, "LSTM GRU RNN", 4, answer=lambda use, sample: sample.size_of(use, 0, use.integer("layout", 0)))
