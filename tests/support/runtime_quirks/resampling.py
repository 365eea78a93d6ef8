"""Resizing, grids and regions."""

import numpy as np

from support.runtime_quirks import quirk


@quirk("Resize Upsample", "runtime values")
def blended_integers(case):
    """It truncates blended integers, where onnx's reference code rounds them."""
    return case.inputs[0].dtype.kind in "iu" and case.attribute("mode", b"nearest") != b"nearest"


@quirk("Resize", "runtime values")
def crop_that_keeps_a_size(case):
    """It does not crop along an axis whose size stays the same."""
    if case.attribute("coordinate_transformation_mode") != b"tf_crop_and_resize" or case.input(1) is None:
        return False
    x, (starts, ends) = case.inputs[0], case.inputs[1].reshape(2, -1)
    lengths = np.take(x.shape, case.attribute("axes") or range(x.ndim))
    sizes = (lengths * case.inputs[2]).astype(int) if case.input(3) is None else case.inputs[3]
    return starts.size and ((sizes == lengths) & ((starts != 0) | (ends != 1))).any()


@quirk("Resize Upsample", "runtime runs it")
def matrix_of_scales(case):
    """The specification asks for vectors, and it reads the elements of any tensor."""
    return any(each is not None and each.ndim > 1 for each in case.inputs[1:])


@quirk("AffineGrid", "runtime values")
def one_point_between_two_corners(case):
    """The definition divides by zero. It puts the point in the last corner, and we in the first."""
    return case.attribute("align_corners") and 1 in case.inputs[1][2:]


@quirk("AffineGrid", "runtime runs it")
def negative_channels(case):
    """It does not read the number of channels."""
    return case.inputs[1].size > 1 and case.inputs[1].flat[1] < 0


@quirk("RoiAlign", "runtime runs it")
def no_bins(case):
    """Regions cannot be pooled to a height or width of 0."""
    return 0 in (case.attribute("output_height"), case.attribute("output_width"))


@quirk("NonMaxSuppression", "runtime runs it")
def limits_that_are_no_scalars(case):
    """It reads the first element of each, even of an empty one."""
    return any(each is not None and each.size != 1 for each in case.inputs[2:])


@quirk("Resize", "runtime runs it")
def negative_size(case):
    """Under not_smaller, it passes over a negative size as the smaller of the ratios."""
    return case.input(3) is not None and case.inputs[3].min(initial=0) < 0
