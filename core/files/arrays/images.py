"""An image as a model's input: its channels, size, range and layout."""

import contextlib
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from onnxlens.core.files.arrays.fitting import convert_exactly
from onnxlens.core.files.arrays.framing import BAR_GREY, Framing, framed, open_sides
from onnxlens.core.files.arrays.image_decoding import Picture, rounded_to
from onnxlens.core.graph.elements import ELEMENTS, Array, Element
from onnxlens.core.graph.types import Shape, ValueType
from onnxlens.core.wording import count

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
    framing: Framing = field(default_factory=Framing)
    mean: tuple[float, ...] = ()  # With `std`, of pixels from 0 to 1. They take the place of `normalization`.
    std: tuple[float, ...] = ()


def layout_of(shape: Shape | None) -> str:
    """The layout that a shape suggests: the channels are where it has 1, 3 or 4, and else come first."""
    if shape is None:
        return "NCHW"
    if len(shape) < 3:
        return "HW"
    if len(shape) == 3 and not _CHANNELS & {shape[0], shape[2]}:
        return "NHW"
    return "N" * (len(shape) > 3) + ("HWC" if shape[-1] in _CHANNELS and shape[-3] not in _CHANNELS else "CHW")


def _axes(shape: Shape, chosen: Layout) -> tuple[bool, bool, tuple[int | None, ...]]:
    """Whether it lacks an axis of channels, whether they come last, and the declared channels, height and width."""
    dims = [dim if isinstance(dim, int) else None for dim in shape[-3:]]
    layout = layout_of(shape) if chosen == "auto" else chosen.upper()
    flat, last = len(dims) == 2 or "C" not in layout, layout.endswith("C")
    return flat, last, (1, *dims[-2:]) if flat else (dims[2], *dims[:2]) if last else tuple(dims)


def declared_sides(shape: Shape | None, layout: Layout = "auto") -> tuple[int | None, ...]:
    return _axes(shape or (None,) * 4, layout)[2][1:]


def fit_picture(picture: Picture, expected: ValueType, options: ImageOptions) -> Array:
    """The picture at the declared height and width. Where one of them is open, it keeps its proportions."""
    shape, framing = (None,) * 4 if expected.shape is None else expected.shape, options.framing
    if len(shape) < 2:
        raise ValueError(f"an image cannot fill {expected}")
    flat, last, (channels, *sides) = _axes(shape, options.layout)
    if (channels or 3) not in _CHANNELS:
        raise ValueError(f"an image has 1, 3 or 4 channels, and {expected} has {channels} in this layout")
    rows, columns = picture.colour.shape[:2]
    height, width = framing.size or open_sides(rows, columns, sides[0], sides[1], framing)
    bars = BAR_GREY * picture.white() if framing.fit == "letterbox" else 0
    pixels = framed(_with_channels(picture, channels or 3), height, width, framing, bars)
    if options.mean:
        pixels = _standardized(pixels, picture, options.mean, options.std)
    else:
        pixels = _normalized(pixels, picture, options.normalization, ELEMENTS.get(expected.element))
    if options.bgr and pixels.shape[2] >= 3:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    pixels = pixels[..., 0] if flat else pixels if last else pixels.transpose(2, 0, 1)
    batch = [dim if isinstance(dim, int) else 1 for dim in shape[: len(shape) - pixels.ndim]]
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).copy()


def as_seen(fed: Array, options: ImageOptions, shape: Shape | None) -> Array:
    """The first picture in what `fit_picture` made for this declared shape, as RGB bytes again."""
    flat, last, _ = _axes(shape or (None,) * 4, options.layout)
    pixels = fed[(0,) * (fed.ndim - (2 if flat else 3))].astype(np.float64)
    pixels = pixels[..., None] if flat else pixels if last else pixels.transpose(1, 2, 0)
    if options.bgr and pixels.shape[2] >= 3:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    if options.mean:
        pixels = pixels * np.resize(options.std, pixels.shape[2]) + np.resize(options.mean, pixels.shape[2])
    white = 1 if options.mean or pixels.max() <= 1 else max(255, pixels.max())
    colour = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    return np.asarray(np.rint(np.nan_to_num(colour / white).clip(0, 1) * 255), np.uint8)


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


def _standardized(pixels: Array, picture: Picture, mean: tuple[float, ...], std: tuple[float, ...]) -> Array:
    channels = pixels.shape[2]
    mean, std = (each[:1] if len(set(each)) == 1 else each for each in (mean, std))  # a grey model may list three
    for word, numbers in (("mean", mean), ("deviation", std)):
        if len(numbers) not in (1, channels):
            raise ValueError(f"the {word} has {len(numbers)} numbers, for {count(channels, 'channel')}")
    return np.asarray((pixels / np.float64(picture.white()) - mean) / std)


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
    return np.asarray(_standardized(pixels, picture, mean, deviation), None if element else np.float32)
