"""Operators that lay elements out anew."""

from support.runtime_quirks import quirk


@quirk("Expand", "runtime runs it")
def shape_of_a_higher_rank(case):
    """The shape must have rank 1. It flattens a constant one."""
    return case.inputs[1].ndim > 1


@quirk("CenterCropPad", "runtime runs it")
def negative_size(case):
    """No tensor has a negative size. It expands the function, whose Slice then gives some other size."""
    return (case.inputs[1] < 0).any()


@quirk("ReverseSequence", "runtime runs it")
def negative_axis(case):
    """Each axis must be 0 or 1. It tests only that they are below 2 and differ."""
    return min(case.attribute("batch_axis", 1), case.attribute("time_axis", 0)) < 0


@quirk("Concat", "runtime runs it")
def empty_part_that_does_not_fit(case):
    """The other sizes must be equal. Its kernel does not look at those of an empty part."""
    axis, rank = case.attribute("axis"), case.inputs[0].ndim
    if not -rank <= axis < rank or all(x.size for x in case.inputs):
        return False
    return len({x.shape[: axis % rank] + x.shape[axis % rank + 1 :] for x in case.inputs}) > 1
