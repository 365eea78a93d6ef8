"""Convolution and pooling."""

from support.runtime_quirks import quirk


@quirk("MaxPool AveragePool LpPool", "runtime runs it")
def ceil_mode_that_is_no_flag(case):
    """It must be 0 or 1."""
    return case.attribute("ceil_mode", 0) not in (0, 1)


@quirk("MaxPool AveragePool LpPool", "runtime values")
def dilated_window_with_automatic_padding(case):
    """It pads for the kernel without its dilations, so the output is smaller than the specification says."""
    return case.attribute("auto_pad", b"").startswith(b"SAME") and max(case.attribute("dilations", [1])) > 1


@quirk("LpPool GlobalLpPool", "runtime runs it")
def no_norm(case):
    """There is no norm with a p below 1."""
    return case.attribute("p", 2) < 1


@quirk("MaxUnpool", "runtime runs it")
def negative_pads(case):
    """The specification asks for pads of 0 or more."""
    return min(case.attribute("pads") or [0]) < 0


@quirk("FusedConv", "runtime runs it")
def empty_output(case):
    """With no items or no filters, it returns before it looks at Z."""
    return case.input(3) is not None and 0 in (len(case.inputs[0]), len(case.inputs[1]))
