"""Tensors made from attributes and sizes: constants, ranges and random numbers."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "constant")

declare("Constant ConstantOfShape", Trait.FILLS)
declare("ConstantFill", Trait.EXPERIMENTAL)
declare("EyeLike")
declare("Range", Trait.COUNTS)
declare("Range", Trait.COUNTS, domain=MICROSOFT)
declare("RandomNormal RandomNormalLike RandomUniform RandomUniformLike Bernoulli Multinomial", Trait.RANDOM)
declare("Dropout", Trait.RANDOM, Trait.MAY_IDLE, category="data")
