"""Activation functions, and Softmax with its relatives and losses."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "activation")

declare("Relu", Trait.ELEMENTWISE, Trait.CLAMPS)
declare("LeakyRelu ThresholdedRelu Elu Celu Selu HardSigmoid HardSwish Swish Mish", Trait.ELEMENTWISE)
declare("Sigmoid", Trait.ELEMENTWISE, Trait.PROBABILITIES)
declare("Softplus Softsign Shrink ScaledTanh ParametricSoftplus", Trait.ELEMENTWISE)
declare("PRelu", Trait.ELEMENTWISE, Trait.BROADCASTS)
declare("Gelu", Trait.ELEMENTWISE, choices={"approximate": "none tanh"})
declare("GeGLU", choices={"approximate": "none tanh"})
declare("SwiGLU Hardmax")
declare("Softmax", Trait.TAKES_MASK, Trait.SCORES, Trait.WEIGHS, Trait.PROBABILITIES)
declare("LogSoftmax", Trait.TAKES_MASK, Trait.SCORES)
declare(
    "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    Trait.REDUCES,
    category="math",
    choices={"reduction": "none sum mean"},
)
declare("Gelu FastGelu QuickGelu", Trait.ELEMENTWISE, Trait.RUNTIME_DEFINES, domain=MICROSOFT)
declare("BiasGelu", Trait.ELEMENTWISE, domain=MICROSOFT)
declare("BiasSoftmax", Trait.TAKES_MASK, domain=MICROSOFT)
