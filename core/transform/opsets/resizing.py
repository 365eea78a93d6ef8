"""Resampling, whose coordinates and rounding changed more than once."""

import numpy as np

from onnxlens.core.transform.opsets.crossing import DOWN, UP, BlockedError, Crossing, rule

_EMPTY = np.zeros(0, np.float32)


@rule(UP, 10, "Upsample")
def upsample_up(at: Crossing) -> None:
    at.rename("Resize")
    if at.get("mode") == "bilinear":
        at.set("mode", "linear")


@rule(DOWN, 10, "Resize")
def resize_to_upsample(at: Crossing) -> None:
    if (at.fixed(1) < 1).any():
        raise BlockedError("it shrinks, which Upsample cannot")
    at.rename("Upsample")


def _rounding(at: Crossing, position: int) -> str:
    """At opset 10, ONNX Runtime rounds to a neighbour upwards on an axis that shrinks, and downwards on others."""
    scales = at.known(position)
    if at.get("mode") != "nearest" or scales is None or (scales >= 1).all():
        return "floor"
    if (scales > 1).any():
        raise BlockedError("it shrinks one axis and stretches another, which are rounded differently at opset 10")
    return "ceil"


@rule(UP, 11, "Resize")
def resize_up(at: Crossing) -> None:
    at.set("coordinate_transformation_mode", "asymmetric")
    at.set("nearest_mode", _rounding(at, 1))
    at.feed(2, at.input(1))
    at.feed(1, _EMPTY, "roi")


@rule(DOWN, 11, "Resize")
def resize_down(at: Crossing) -> None:
    if at.input(3) or at.pop("coordinate_transformation_mode") != "asymmetric":
        raise BlockedError("only scales, with asymmetric coordinates, exist there")
    if at.pop("nearest_mode") != _rounding(at, 2) and at.get("mode") == "nearest":
        raise BlockedError("its nearest_mode does not exist there")
    at.drop("cubic_coeff_a", "extrapolation_value")
    at.keep_inputs(0, 2)


@rule(UP, 13, "Resize")
def omit_empty_operands(at: Crossing) -> None:
    at.keep_inputs(*(len(at.node.inputs) if k in (1, 2) and at.shape(k) == (0,) else k for k in range(4)))


@rule(UP, 13, "Resize")
def replace_tensorflow_coordinates(at: Crossing) -> None:
    """They lie half a pixel past half_pixel's, so rounding them down is rounding those to the nearest."""
    modes = at.get("coordinate_transformation_mode"), at.get("mode"), at.get("nearest_mode")
    if modes == ("tf_half_pixel_for_nn", "nearest", "floor"):
        at.set("coordinate_transformation_mode", "half_pixel")
        at.set("nearest_mode", "round_prefer_ceil")


@rule(DOWN, 13, "Resize")
def give_empty_operands(at: Crossing) -> None:
    for position, role in ((1, "roi"), (2, "scales")):
        if not at.input(position):
            at.feed(position, _EMPTY, role)


@rule(UP, 16, "RoiAlign")
def roi_align_up(at: Crossing) -> None:
    at.set("coordinate_transformation_mode", "output_half_pixel")


@rule(DOWN, 16, "RoiAlign")
def roi_align_down(at: Crossing) -> None:
    if at.pop("coordinate_transformation_mode") != "output_half_pixel":
        raise BlockedError("half_pixel coordinates do not exist there")


@rule(UP, 20, "GridSample")
@rule(DOWN, 20, "GridSample")
def spell_mode(at: Crossing) -> None:
    if at.schema.since_version >= 20 and at.rank() != 4:
        raise BlockedError("only images can be sampled there")
    other = {"bilinear": "linear", "bicubic": "cubic", "linear": "bilinear", "cubic": "bicubic"}
    at.set("mode", other.get(at.get("mode"), "nearest"))


@rule(UP, 7, "Upsample")
def join_scales(at: Crossing) -> None:
    at.set("scales", [1.0, 1.0, at.pop("height_scale"), at.pop("width_scale")])
