"""Reading and writing by position."""

from support.runtime_quirks import quirk


@quirk("Compress", "runtime runs it")
def condition_of_another_rank(case):
    """The condition must have rank 1. It flattens any other."""
    return case.inputs[1].ndim != 1


@quirk("TopK", "runtime values")
def unsorted(case):
    """ONNX leaves the order undefined, and ours is sorted all the same."""
    return case.attribute("sorted") == 0


@quirk("ScatterElements ScatterND", "runtime values")
def mean_before_its_opset(case):
    """ONNX has this reduction only from opset 29. It takes a word that it does not know for 'none'."""
    return case.opset < 29 and case.attribute("reduction") == b"mean"


@quirk("GatherND", "runtime runs it")
def negative_batch_dims(case):
    """It is a number of axes. It is not tested for being negative."""
    return case.attribute("batch_dims", 0) < 0
