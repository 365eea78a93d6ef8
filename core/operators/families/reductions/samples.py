"""What the inputs of these operators need in order to run."""

from onnxlens.core.operators.families.reductions import REDUCTIONS
from onnxlens.core.operators.input_use import Need, axis_numbers, needs

needs(Need.POSITIVE, "ReduceLogSum", 0)
needs(Need.INTEGERS, f"{REDUCTIONS} ReduceSum CumSum CumProd", 1, answer=axis_numbers)
