"""Element-wise arithmetic, comparison and logic."""

from onnxlens.core.operators.record import MICROSOFT, Family, Trait

declare = Family(__name__, "math")

_PAIRWISE = (Trait.ELEMENTWISE, Trait.BROADCASTS)

declare("Abs Ceil Floor Neg Reciprocal Round Sign Sqrt Erf Exp Expm1 Log1p", Trait.ELEMENTWISE)
declare("Log", Trait.ELEMENTWISE, Trait.LOGARITHM)
declare("Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Acosh Atanh Affine Scale", Trait.ELEMENTWISE)
declare("ImageScaler")
declare("Add Mul", *_PAIRWISE, Trait.COMMUTATIVE, Trait.CARRIES_MASK, Trait.RESCALES)
declare("Div", *_PAIRWISE, Trait.CARRIES_MASK)
declare("Sub Pow Mod Sum Mean", *_PAIRWISE)
declare("Min Max", *_PAIRWISE, Trait.SELECTS)
declare("Tanh", Trait.ELEMENTWISE, category="activation")
declare("Clip", Trait.ELEMENTWISE, Trait.CLAMPS, category="activation")
declare("Not BitwiseNot IsNaN IsInf", Trait.ELEMENTWISE, category="logic")
declare("And Or Xor Equal", *_PAIRWISE, Trait.COMMUTATIVE, category="logic")
declare("Less LessOrEqual Greater GreaterOrEqual BitwiseAnd BitwiseOr BitwiseXor", *_PAIRWISE, category="logic")
declare("BitShift", *_PAIRWISE, category="logic", choices={"direction": "LEFT RIGHT"})
declare("Where", *_PAIRWISE, Trait.SELECTS, category="logic")
declare("BiasAdd", domain=MICROSOFT)
