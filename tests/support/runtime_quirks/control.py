"""Loops and sequences."""

from support.runtime_quirks import quirk


@quirk("SequenceInsert", "runtime runs it")
def several_positions(case):
    """The position must be a scalar. It reads the first element of any tensor."""
    return case.input(2) is not None and case.inputs[2].size != 1


@quirk("SplitToSequence", "runtime runs it")
def split_of_a_higher_rank(case):
    """The split must be a scalar or have rank 1. It flattens any other."""
    return case.input(1) is not None and case.inputs[1].ndim > 1
