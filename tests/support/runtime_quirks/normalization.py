"""Normalisation layers."""

from support.runtime_quirks import quirk


@quirk("BatchNormalization", "runtime values")
def saved_variance(case):
    """For the saved variance it gives the inverse of the standard deviation."""
    return len(case.outputs) == 5


@quirk("GroupNormalization", "runtime runs it")
def one_scale_for_all(case):
    """Scale and bias must be vectors of a given length. It expands the function, which reshapes and broadcasts them."""
    return any(each.size == 1 or each.ndim != 1 for each in case.inputs[1:])


@quirk("LayerNormalization RMSNormalization SimplifiedLayerNormalization GroupNormalization", "runtime runs it")
def stash_type_that_is_no_type(case):
    """It does not read the attribute."""
    return case.attribute("stash_type", 1) < 0


@quirk("MeanVarianceNormalization", "runtime runs it")
def axes_that_the_input_lacks(case):
    """It drops axes that are repeated or out of range. Before opset 9, the input is defined as an image of rank 4."""
    rank, axes = case.inputs[0].ndim, case.attribute("axes", [0, 2, 3])
    return rank != 4 if case.opset < 9 else len({axis % rank for axis in axes if -rank <= axis < rank}) < len(axes)


@quirk("MeanVarianceNormalization", "runtime values")
def no_variance(case):
    """It leaves out the epsilon that the definition adds to the deviation, and gives NaN."""
    x = case.inputs[0]
    return case.opset >= 9 and not x.var(tuple(case.attribute("axes", [0, 2, 3])) or None).all()


@quirk("SkipLayerNormalization SkipSimplifiedLayerNormalization", "runtime runs it")
def skip_of_another_batch(case):
    """The skip must have the input's batch size, or 1. It repeats or cuts any other."""
    x, skip = case.inputs[:2]
    return skip.ndim == 3 and len(skip) not in (1, len(x) if x.ndim == 3 else 1)


@quirk("EmbedLayerNormalization", "runtime runs it")
def positions_of_another_rank(case):
    """It reads position_ids as a matrix, whatever their rank."""
    return case.input(8) is not None and case.inputs[8].ndim != 2


@quirk("BatchNormalization", "runtime runs it")
def spatial_that_is_no_flag(case):
    """It must be 0 or 1."""
    return case.attribute("spatial", 1) not in (0, 1)


@quirk("LayerNormalization", "runtime runs it")
def empty_bias(case):
    """It takes an empty bias, which cannot be broadcast, for none."""
    return case.input(2) is not None and not case.inputs[2].size
