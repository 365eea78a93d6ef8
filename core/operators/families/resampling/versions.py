"""How these operators move between opsets."""

import numpy as np

from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    downgrade,
    upgrade,
)

_EMPTY = np.zeros(0, np.float32)


@upgrade("Upsample", at=10)
def upsample_up(node: OpsetRewriter) -> None:
    node.rename("Resize")
    if node.attribute("mode") == "bilinear":
        node.set("mode", "linear")


@downgrade("Resize", at=10)
def resize_to_upsample(node: OpsetRewriter) -> None:
    if (node.fixed(1) < 1).any():
        raise BlockedError("it shrinks, which Upsample cannot")
    node.rename("Upsample")


def _rounding(node: OpsetRewriter, position: int) -> str:
    """At opset 10, ONNX Runtime rounds to a neighbour upwards on an axis that shrinks, and downwards on others."""
    scales = node.constant(position)
    if node.attribute("mode") != "nearest" or scales is None or (scales >= 1).all():
        return "floor"
    if (scales > 1).any():
        raise BlockedError("it shrinks one axis and stretches another, which are rounded differently at opset 10")
    return "ceil"


@upgrade("Resize", at=11)
def resize_up(node: OpsetRewriter) -> None:
    node.set("coordinate_transformation_mode", "asymmetric")
    node.set("nearest_mode", _rounding(node, 1))
    node.feed(2, node.input(1))
    node.feed(1, _EMPTY, "roi")


@downgrade("Resize", at=11)
def resize_down(node: OpsetRewriter) -> None:
    if node.input(3) or node.pop("coordinate_transformation_mode") != "asymmetric":
        raise BlockedError("only scales, with asymmetric coordinates, exist there")
    if node.pop("nearest_mode") != _rounding(node, 2) and node.attribute("mode") == "nearest":
        raise BlockedError("its nearest_mode does not exist there")
    node.drop("cubic_coeff_a", "extrapolation_value")
    node.keep_inputs(0, 2)


@upgrade("Resize", at=13)
def omit_empty_operands(node: OpsetRewriter) -> None:
    node.keep_inputs(*(len(node.inputs) if k in (1, 2) and node.known_shape(k) == (0,) else k for k in range(4)))


@upgrade("Resize", at=13)
def replace_tensorflow_coordinates(node: OpsetRewriter) -> None:
    """They lie half a pixel past half_pixel's, so rounding them down is rounding those to the nearest."""
    modes = node.attribute("coordinate_transformation_mode"), node.attribute("mode"), node.attribute("nearest_mode")
    if modes == ("tf_half_pixel_for_nn", "nearest", "floor"):
        node.set("coordinate_transformation_mode", "half_pixel")
        node.set("nearest_mode", "round_prefer_ceil")


@downgrade("Resize", at=13)
def give_empty_operands(node: OpsetRewriter) -> None:
    for position, role in ((1, "roi"), (2, "scales")):
        if not node.input(position):
            node.feed(position, _EMPTY, role)


@upgrade("RoiAlign", at=16)
def roi_align_up(node: OpsetRewriter) -> None:
    node.set("coordinate_transformation_mode", "output_half_pixel")


@downgrade("RoiAlign", at=16)
def roi_align_down(node: OpsetRewriter) -> None:
    if node.pop("coordinate_transformation_mode") != "output_half_pixel":
        raise BlockedError("half_pixel coordinates do not exist there")


@upgrade("GridSample", at=20)
@downgrade("GridSample", at=20)
def spell_mode(node: OpsetRewriter) -> None:
    if node.version >= 20 and node.rank() != 4:
        raise BlockedError("only images can be sampled there")
    other = {"bilinear": "linear", "bicubic": "cubic", "linear": "bilinear", "cubic": "bicubic"}
    node.set("mode", other.get(node.attribute("mode"), "nearest"))


@upgrade("Upsample", at=7)
def join_scales(node: OpsetRewriter) -> None:
    node.set("scales", [1.0, 1.0, node.pop("height_scale"), node.pop("width_scale")])


attributes_became_inputs(9, "Upsample", "scales", dtype=np.float32)
