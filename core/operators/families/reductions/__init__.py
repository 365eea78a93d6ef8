"""Reductions and running totals along axes."""

from onnxlens.core.operators.record import Family, Trait

declare = Family(__name__, "pool")

REDUCTIONS = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare"

declare(f"{REDUCTIONS} ReduceSum ArgMax ArgMin", Trait.REDUCES)
declare("CumSum CumProd LogCumSumExp", category="math")
