"""Element-wise operators."""

from support.runtime_quirks import quirk


@quirk("ImageScaler", "runtime runs it")
def image_of_a_higher_rank(case):
    """The input is defined as [N, C, H, W]. It tests only that the rank is not less."""
    return case.inputs[0].ndim > 4
