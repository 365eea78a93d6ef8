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
