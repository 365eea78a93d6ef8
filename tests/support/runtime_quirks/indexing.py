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


@quirk("GatherND", "runtime runs it")
def no_coordinates(case):
    """The last size of the indices must be at least 1. It lets 0 pass."""
    return case.inputs[1].shape[-1:] == (0,)


@quirk("GatherND", "runtime runs it")
def batches_that_differ(case):
    """The batch axes of the data and of the indices must be equal. It does not compare them."""
    batch = case.attribute("batch_dims", 0)
    return case.inputs[0].shape[:batch] != case.inputs[1].shape[:batch]
