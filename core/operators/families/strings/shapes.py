"""The shapes of text operators."""

from onnxlens.core.operators.families.arithmetic.shapes import elementwise
from onnxlens.core.operators.shape_context import shape_rule

shape_rule("StringConcat")(elementwise)
