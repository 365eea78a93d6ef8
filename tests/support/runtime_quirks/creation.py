"""Constants and ranges."""

from support.runtime_quirks import quirk


@quirk("Constant", "runtime runs it")
def several_values(case):
    """Exactly one attribute must be given. It takes the first."""
    return len(case.attributes) > 1


@quirk("ConstantOfShape", "runtime runs it")
def shape_of_a_higher_rank(case):
    """The shape must have rank 1. It flattens a constant one."""
    return case.inputs[0].ndim > 1


@quirk("Range", "runtime runs it")
def stash_type_that_is_no_type(case):
    """It does not read the attribute."""
    return case.attribute("stash_type", 1) < 0
