"""How these operators move between opsets."""

from typing import Any

import numpy as np

from onnxlens.core.graph.types import is_static, static_sizes
from onnxlens.core.operators.families.resampling.shapes import resized
from onnxlens.core.operators.families.version_helpers import (
    fixed_size,
    int64s,
    placed,
)
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    downgrade,
    upgrade,
)

_EMPTY = np.zeros(0, np.float32)
_CENTRED = ("half_pixel", "pytorch_half_pixel")
_HALF_A_PIXEL_BACK = {"floor": "round_prefer_ceil", "round_prefer_floor": "ceil"}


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


def _roundings(node: OpsetRewriter, position: int) -> set[str]:
    """At opset 10, ONNX Runtime rounds to a neighbour upwards on an axis that shrinks, and downwards on others."""
    if node.attribute("mode") != "nearest" or node.origin.name == "Upsample":
        return {"floor"}
    if (scales := node.constant(position)) is None:
        return {"floor", "ceil"}
    return {"ceil" if scale < 1 else "floor" for scale in scales.flat if scale != 1} or {"floor"}


@upgrade("Resize", at=11)
def resize_up(node: OpsetRewriter) -> None:
    """One that may both shrink and stretch does so in two steps."""
    scales, roundings, known = node.input(1), _roundings(node, 1), node.constant(1)
    node.set("coordinate_transformation_mode", "asymmetric")
    node.set("nearest_mode", max(roundings))
    node.feed(2, scales)
    if len(roundings) > 1:
        one = np.ones((), np.float32)
        down = node.before("Min", scales, one) if known is None else np.minimum(known, one)
        options: dict[str, Any] = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "ceil"}
        node.feed(0, node.before("Resize", node.input(0), _EMPTY, down, **options))
        node.feed(2, node.before("Max", scales, one) if known is None else np.maximum(known, one), "scales")
    node.feed(1, _EMPTY, "roi")


def _sizes_to_scales(node: OpsetRewriter) -> None:
    """Only where the ratios, in float32, give the same sizes again."""
    axes = node.attribute("axes") or range(node.rank())
    sizes, policy = node.fixed(3).tolist(), node.pop("keep_aspect_ratio_policy", "stretch")
    lengths = [fixed_size(node, axis) for axis in axes]
    wanted = resized(lengths, (), sizes, policy)
    if resized(lengths, scales := [scale for _, scale in wanted], ()) != wanted:
        raise BlockedError("it needs scales there, and none give its sizes")
    node.feed(2, np.array(scales, np.float32), "scales")
    node.keep_inputs(0, 1, 2)


@downgrade("Resize", at=11)
def resize_down(node: OpsetRewriter) -> None:
    if node.input(3):
        _sizes_to_scales(node)
    coordinates, rounding = node.pop("coordinate_transformation_mode"), node.pop("nearest_mode")
    is_nearest, scales = node.attribute("mode") == "nearest", node.constant(2)
    if is_nearest and coordinates in _CENTRED and "round" in rounding and scales is not None and not (scales % 1).any():
        # With whole scales, the pixel whose centre is nearest is the one that asymmetric coordinates round down to.
        coordinates, rounding = "asymmetric", "floor"
    if coordinates != "asymmetric":
        raise BlockedError("only asymmetric coordinates exist there")
    if is_nearest and _roundings(node, 2) != {rounding}:
        raise BlockedError("there it rounds up on an axis that shrinks and down on others, whatever its nearest_mode")
    node.drop("cubic_coeff_a", "extrapolation_value", *["exclude_outside"] * is_nearest)
    node.keep_inputs(0, 2)


@downgrade("Resize", at=19)
def drop_symmetry(node: OpsetRewriter) -> None:
    """It shifts the picture by what rounding its size cuts off, which may be nothing."""
    if node.attribute("coordinate_transformation_mode") != "half_pixel_symmetric":
        return
    if node.has(3):
        is_whole = node.attribute("keep_aspect_ratio_policy") == "stretch"
    else:
        pairs = zip(node.attribute("axes") or range(node.rank()), node.fixed(2).tolist(), strict=True)
        is_whole = all(not scale % 1 or not scale * fixed_size(node, axis) % 1 for axis, scale in pairs)
    if is_whole:
        node.set("coordinate_transformation_mode", "half_pixel")


@downgrade("Resize", at=18)
def resize_all_axes(node: OpsetRewriter) -> None:
    if node.attribute("keep_aspect_ratio_policy") != "stretch":
        _sizes_to_scales(node)
    if node.attribute("antialias") and not node.has(3) and (node.fixed(2) >= 1).all():
        node.drop("antialias")  # which blurs only what shrinks
    if not (axes := node.pop("axes")):
        return
    rank, shape = node.rank(), node.shape()
    if node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize" and node.has(1):
        node.feed(1, placed(node, 1, axes, np.repeat([0, 1], rank).astype(node.input_dtype(1)), 2), "roi")
    else:
        node.feed(1, "")
    if node.has(3) and node.known_shape(3) != (0,):
        sizes = int64s(*static_sizes(shape)) if is_static(shape) else node.before("Shape", node.input(0))
        node.feed(3, placed(node, 3, axes, sizes), "sizes")
    else:
        node.feed(2, placed(node, 2, axes, np.ones(rank, np.float32)), "scales")


@upgrade("Resize", at=13)
def omit_empty_operands(node: OpsetRewriter) -> None:
    node.keep_inputs(*(len(node.inputs) if k in (1, 2) and node.known_shape(k) == (0,) else k for k in range(4)))


@upgrade("Resize", at=13)
def replace_tensorflow_coordinates(node: OpsetRewriter) -> None:
    """They lie half a pixel past half_pixel's, so rounding them down is rounding those to the nearest."""
    modes = node.attribute("coordinate_transformation_mode"), node.attribute("mode")
    if modes == ("tf_half_pixel_for_nn", "nearest") and node.attribute("nearest_mode") in _HALF_A_PIXEL_BACK:
        node.set("coordinate_transformation_mode", "half_pixel")
        node.set("nearest_mode", _HALF_A_PIXEL_BACK[node.attribute("nearest_mode")])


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
