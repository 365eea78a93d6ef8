"""Fourier transforms, their windows and the mel scale."""

from support.runtime_quirks import quirk


@quirk("DFT STFT", "runtime runs it")
def flags_other_than_0_and_1(case):
    """The specification defines only these two."""
    return not {case.attribute("inverse", 0), case.attribute("onesided", 0)} <= {0, 1}


@quirk("DFT", "runtime runs it")
def no_samples(case):
    """There is no transform of no samples, nor to none, as from one side of a single bin. It gives an empty output."""
    from_one_side = case.attribute("inverse") and case.attribute("onesided") and case.input(1) is None
    return not case.inputs[0].size or (from_one_side and 1 in case.inputs[0].shape[:-1])


@quirk("STFT", "runtime runs it")
def one_side_of_a_complex_signal(case):
    """The specification says that this is not possible."""
    return case.attribute("onesided", 1) and case.inputs[0].shape[2:] == (2,)


@quirk("BlackmanWindow", "runtime values")
def only_an_end_point(case):
    """The ends are exactly 0, and it gives 1.5e-8."""
    return case.inputs[0].item() <= 2 - case.attribute("periodic", 1)


@quirk("MelWeightMatrix", "runtime runs it")
def no_bands(case):
    """Counts below 1, or a lower edge above the upper one, describe no filters."""
    *counts, lowest, highest = (each.flat[0] for each in case.inputs)
    return min(counts) < 1 or lowest > highest
