"""Reading an image between its pixels: resizing, grids and regions."""

from onnxlens.core.operators.record import Family

declare = Family(__name__, "data")

_RESIZE = {
    "mode": "nearest linear cubic:11-",
    "coordinate_transformation_mode": "half_pixel half_pixel_symmetric:19- pytorch_half_pixel align_corners asymmetric"
    " tf_half_pixel_for_nn:-12 tf_crop_and_resize",
    "nearest_mode": "round_prefer_floor round_prefer_ceil floor ceil",
    "keep_aspect_ratio_policy": "stretch not_larger not_smaller",
}
_GRID = {"mode": "linear:20- bilinear:-19 nearest cubic:20- bicubic:-19", "padding_mode": "zeros border reflection"}
_REGIONS = {"mode": "avg max", "coordinate_transformation_mode": "half_pixel output_half_pixel"}

declare("Resize", choices=_RESIZE, former_name="Upsample")
declare("Upsample", choices={"mode": "nearest linear:7- bilinear:-6"})
declare("GridSample", choices=_GRID)
declare("RoiAlign", category="pool", choices=_REGIONS)
declare("MaxRoiPool", category="pool")
declare("AffineGrid NonMaxSuppression", category="math")
