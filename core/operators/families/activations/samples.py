"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.input_use import Need, needs

needs(
    Need.INDEX_BOUND,
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    1,
    answer=lambda use, sample: sample.size_of(use, 0, 1),
)
