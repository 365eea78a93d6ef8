"""An image as a model's input: its channels, size, range and layout."""

import contextlib
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from onnxlens.core.files.arrays.fitting import convert_exactly
from onnxlens.core.files.arrays.image_decoding import Picture, rounded_to
from onnxlens.core.graph.elements import ELEMENTS, Array, Element
from onnxlens.core.graph.types import Shape, ValueType

Layout = Literal["auto", "nchw", "nhwc"]
Normalization = Literal["auto", "none", "byte", "unit", "signed", "imagenet"]

LAYOUTS = ("NCHW", "NHWC", "CHW", "HWC", "NHW", "HW")  # batch, channels, height and width
_CHANNELS = {1, 3, 4}
_LUMA = np.array([0.299, 0.587, 0.114])  # These are the weights of ITU-R 601, which Pillow uses too.
_LIGHT = 0.75  # Contents that are brighter than this on average would hardly show on white.


class MeanAndDeviation(NamedTuple):
    """They apply to pixels from 0 to 1."""

    title: str
    mean: tuple[float, ...]
    std: tuple[float, ...]


NORMALIZATIONS = {
    "unit": MeanAndDeviation("0 to 1", (0,), (1,)),
    "signed": MeanAndDeviation("−1 to 1", (0.5,), (0.5,)),
    "imagenet": MeanAndDeviation("ImageNet's mean and deviation", (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}


@dataclass(frozen=True, slots=True)
class ImageOptions:
    layout: Layout = "auto"  # 'auto' takes the axis that is declared with 1, 3 or 4 channels, and else NCHW.
    normalization: Normalization = "auto"
    bgr: bool = False


def layout_of(shape: Shape | None) -> str:
    """The layout that a shape suggests: the channels are where it has 1, 3 or 4, and else come first."""
    if shape is None:
        return "NCHW"
    if len(shape) < 3:
        return "HW"
    if len(shape) == 3 and not _CHANNELS & {shape[0], shape[2]}:
        return "NHW"
    return "N" * (len(shape) > 3) + ("HWC" if shape[-1] in _CHANNELS and shape[-3] not in _CHANNELS else "CHW")


def fit_picture(picture: Picture, expected: ValueType, options: ImageOptions) -> Array:
    """The picture at the declared height and width. Where one of them is open, it keeps its proportions."""
    shape = (None,) * 4 if expected.shape is None else expected.shape
    if len(shape) < 2:
        raise ValueError(f"an image cannot fill {expected}")
    dims = [dim if isinstance(dim, int) else None for dim in shape[-3:]]
    layout = layout_of(shape) if options.layout == "auto" else options.layout.upper()
    flat, last = len(dims) == 2 or "C" not in layout, layout.endswith("C")
    channels, height, width = (1, *dims[-2:]) if flat else (dims[2], *dims[:2]) if last else dims
    if (channels or 3) not in _CHANNELS:
        raise ValueError(f"an image has 1, 3 or 4 channels, and {expected} has {channels} in this layout")
    rows, columns = picture.colour.shape[:2]
    scale = height / rows if height else width / columns if width else 1
    pixels = _with_channels(picture, channels or 3)
    pixels = _resized(pixels, height or max(1, round(rows * scale)), width or max(1, round(columns * scale)))
    pixels = _normalized(pixels, picture, options.normalization, ELEMENTS.get(expected.element))
    if options.bgr and pixels.shape[2] >= 3:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    pixels = pixels[..., 0] if flat else pixels if last else pixels.transpose(2, 0, 1)
    batch = [dim if isinstance(dim, int) else 1 for dim in shape[: len(shape) - pixels.ndim]]
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).copy()


def _with_channels(picture: Picture, channels: int) -> Array:
    """Grey, RGB or RGBA. The fourth band of a TIFF, such as infrared, may take alpha's place."""
    colour, alpha = picture.colour, picture.alpha
    if colour.shape[2] + (alpha is not None) > 4 or colour.shape[2] == 2:
        raise ValueError(f"it has {colour.shape[2]} bands, which are neither grey nor RGB")
    if channels == 4:
        colour = colour.repeat(3, 2) if colour.shape[2] == 1 else colour
        if colour.shape[2] == 4:
            return colour
        return np.dstack([colour, np.full_like(colour[..., :1], picture.white()) if alpha is None else alpha])
    colour = colour[..., :3]
    if alpha is not None and alpha.any():  # Some programs leave an unused alpha at zero.
        colour = _on_background(colour, alpha, picture)
    return _grey(colour) if channels == 1 else colour.repeat(3, 2) if colour.shape[2] == 1 else colour


def _on_background(colour: Array, alpha: Array, picture: Picture) -> Array:
    """Blended onto white, or onto black if the contents are light."""
    if alpha.min() == (1 if alpha.dtype.kind == "f" else 2**picture.bits - 1):
        return colour
    white = picture.white()
    opacity = alpha / np.float32(white)
    background = 0 if np.average(_grey(colour), weights=opacity) > _LIGHT * white else white
    return rounded_to(colour * opacity + background * (1 - opacity), colour.dtype)


def _grey(colour: Array) -> Array:
    from PIL import Image

    if colour.shape[2] == 1:
        return colour
    if colour.dtype == np.uint8:
        return np.atleast_3d(np.asarray(Image.fromarray(colour).convert("L")))
    return rounded_to(colour @ _LUMA[:, None], colour.dtype)


def _resized(pixels: Array, height: int, width: int) -> Array:
    """Bilinear with antialiasing. Pillow resizes 8 bits, so that they equal what its users feed their models."""
    from PIL import Image

    if pixels.dtype == np.uint8:
        bands = map(Image.fromarray, pixels.transpose(2, 0, 1))
        return np.dstack([np.asarray(band.resize((width, height), Image.Resampling.BILINEAR)) for band in bands])
    return rounded_to(resampled(resampled(pixels, height, 0), width, 1), pixels.dtype)


def resampled(pixels: Array, size: int, axis: int, antialias: bool = True) -> Array:
    """Pillow's bilinear filter along one axis, or OpenCV's without `antialias`. float64 keeps 32-bit integers."""
    if size == pixels.shape[axis]:
        return pixels
    pixels = np.moveaxis(pixels, axis, 0)
    step = len(pixels) / size
    reach, rows = max(step, 1) if antialias else 1, []
    for centre in (np.arange(size) + 0.5) * step - 0.5:
        near = np.arange(max(math.floor(centre - reach) + 1, 0), min(math.ceil(centre + reach), len(pixels)))
        rows.append(np.average(pixels[near], 0, 1 - abs(near - centre) / reach))
    return np.stack(rows, axis)


def _normalized(pixels: Array, picture: Picture, normalization: Normalization, element: Element | None) -> Array:
    is_integer = element is not None and "int" in element.name
    if normalization == "auto":
        normalization = "unit" if not is_integer and pixels.dtype in (np.uint8, np.uint16) else "none"
    if normalization == "none":
        if element is None or element.dtype != np.uint8:
            return pixels
        with contextlib.suppress(ValueError):
            return convert_exactly(pixels, element.dtype)
        normalization = "byte"  # An input of 8 bits can take a deeper picture in no other way.
    if normalization == "byte":
        pixels = pixels * np.float64(255 / picture.white())
        return np.rint(pixels) if is_integer else pixels if element else pixels.astype(np.float32)
    if normalization == "imagenet" and pixels.shape[2] != 3:
        raise ValueError("ImageNet's normalisation needs 3 channels")
    _, mean, deviation = NORMALIZATIONS[normalization]
    return np.asarray((pixels / np.float64(picture.white()) - mean) / deviation, None if element else np.float32)
