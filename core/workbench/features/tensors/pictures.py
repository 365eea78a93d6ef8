"""Pictures of a tensor, as data: tiles of feature maps or attention heads, a line, and the highest entries."""

import base64
import io
import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.record import Trait, operator_named
from onnxlens.core.scene.theme import THEME, colours

Picture = Literal["table", "maps", "map", "colour", "overlay", "classes", "line", "top"]
PLATES = ("map", "colour", "overlay", "classes")
MOST_TILES = 64  # on a page
TILE_SIDE = 96  # pixels; a larger map is sampled
_LINE_POINTS = 1024


class Scale(NamedTuple):
    low: float
    high: float
    colours: list[str]
    is_clipped: bool = False  # some values lie beyond its ends

    @property
    def ends(self) -> tuple[str, str]:
        return f"{'≤ ' * self.is_clipped}{self.low:.3g}", f"{'≥ ' * self.is_clipped}{self.high:.3g}"


@dataclass(frozen=True)
class Tiles:
    """One map for each index along an axis, all on one scale of colours."""

    pixels: Array  # RGBA, by tile, row and column
    first: int  # the index of the first tile
    total: int  # on all pages
    noun: str  # 'head' or 'channel'
    scale: Scale


@dataclass(frozen=True)
class Line:
    """Each point stands for `stride` elements, and spans their finite values. It is NaN where there are none."""

    lows: list[float]
    highs: list[float]
    nonfinite: list[int]  # the points that hold a NaN or an inf
    stride: int
    length: int
    low: float
    high: float


def suggested(shape: tuple[int, ...], is_float: bool, maker: str, name: str) -> Picture:
    """What a computed value most likely is. `maker` is its operator."""
    long = [size for size in shape if size > 1]
    if not (is_float and long):
        return "table"
    if len(shape) == 4 and min(shape[2:]) > 1:
        return "maps"
    scores = "logit" in name.lower() or (len(shape) == 2 and Trait.SCORES in operator_named("", maker).traits)
    return "top" if scores and shape[-1] > 1 else "line" if len(long) == 1 and long[0] >= 64 else "table"


def line_of(values: Array) -> Line:
    stride = math.ceil(values.size / _LINE_POINTS)
    finite, starts = np.isfinite(values), np.arange(0, values.size, stride)
    numbers = np.where(finite, values, np.nan)
    lows, highs = np.fmin.reduceat(numbers, starts), np.fmax.reduceat(numbers, starts)
    low, high = (float(np.nanmin(lows)), float(np.nanmax(highs))) if finite.any() else (0.0, 0.0)
    nonfinite = np.flatnonzero(np.logical_or.reduceat(~finite, starts)).tolist()
    return Line(lows.tolist(), highs.tolist(), nonfinite, stride, values.size, low, high)


def scale_of(values: Array) -> Scale:
    """Blue to red about zero if there are both signs, else dark to bright."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    if not low < 0 < high:
        return Scale(low, high, THEME["ramps"]["sequential"])
    reach = float(np.percentile(np.abs(finite), 99.5)) or max(high, -low)  # outliers must not wash out all the rest
    return Scale(-reach, reach, THEME["ramps"]["diverging"], max(high, -low) > reach)


def colourise(values: Array, dark: bool, scale: Scale | None = None) -> Array:
    """As RGBA pixels."""
    finite, (low, high, colour_names, _) = np.isfinite(values), scale or scale_of(values)
    ramp = np.array([_rgb(colour) for colour in colour_names])
    shares = (np.where(finite, values, low) / 2 - low / 2) / (high / 2 - low / 2 or 1)
    pixels = np.full((*values.shape, 4), 255, np.uint8)
    for channel in range(3):
        pixels[..., channel] = np.interp(shares, np.linspace(0, 1, len(ramp)), ramp[:, channel])
    pixels[~finite, :3] = _rgb(colours(dark)["nonfinite"])
    return pixels


def png_text(pixels: Array, most: int) -> str:
    """RGB or RGBA bytes as a PNG in base64, at most so many pixels high and four times as wide."""
    from PIL import Image

    image, buffer = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((4 * most, most))
    image.save(buffer, "PNG", compress_level=1)
    return base64.b64encode(buffer.getvalue()).decode()


def _rgb(colour: str) -> list[int]:
    return list(bytes.fromhex(colour[1:]))
