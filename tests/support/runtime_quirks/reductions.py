"""Reductions and running totals."""

from onnxlens.core.operators.families.reductions import REDUCTIONS
from support.runtime_quirks import quirk


@quirk(f"{REDUCTIONS} ReduceSum ArgMax ArgMin SplitToSequence Reshape", "runtime runs it")
def flag_that_is_no_flag(case):
    """ONNX gives a meaning only to 0 and 1. It takes any other number for one of them."""
    return any(case.attribute(name, 0) not in (0, 1) for name in ("keepdims", "noop_with_empty_axes", "allowzero"))


@quirk("ReduceMean", "runtime values")
def mean_of_nothing(case):
    """ONNX leaves it undefined. It gives 0, and we give NaN."""
    return not case.inputs[0].size


@quirk("CumSum CumProd", "runtime runs it")
def empty_input(case):
    """It returns an empty input before it looks at the axis."""
    x, axis = case.inputs
    return not x.size and (axis.size != 1 or not -x.ndim <= axis.item() < x.ndim)


@quirk(f"{REDUCTIONS} ReduceSum ArgMax ArgMin", "runtime runs it")
def axes_of_a_scalar(case):
    """A scalar has no axes. It reduces one without looking at those that are given."""
    given = case.attribute("axes", ()) if case.input(1) is None else case.inputs[1].ravel()
    return not case.inputs[0].ndim and (len(given) > 0 or case.op_type.startswith("Arg"))
