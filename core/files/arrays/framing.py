"""Bringing a picture to a size: by stretching it, cropping it, or adding bars."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from onnxlens.core.files.arrays.image_decoding import rounded_to
from onnxlens.core.graph.elements import Array

Fit = Literal["stretch", "crop", "letterbox"]
FITS: tuple[Fit, ...] = ("stretch", "crop", "letterbox")
BILINEAR = 2  # in Pillow's numbering
BAR_GREY = 114 / 255  # what detectors that take letterboxed pictures are trained with
_MOST_PIXELS = 1 << 28


@dataclass(frozen=True, slots=True)
class Framing:
    size: tuple[int, int] | None = None  # the height and width that reach the model, if not the declared ones
    fit: Fit = "stretch"
    kept: tuple[float, float] = (1, 1)  # the share of each side that is left after a margin is cut off
    filter: int = BILINEAR
    shortest: int | None = None  # where the size is open: the shorter side, unless the longer would pass `longest`
    longest: int | None = None


def resized_sides(rows: int, columns: int, height: int, width: int, framing: Framing) -> tuple[int, int]:
    """Before the middle is cut out or bars are added. A crop rounds down, as transformers does."""
    height, width = round(height / framing.kept[0]), round(width / framing.kept[1])
    if framing.fit == "crop":
        return max(height, width * rows // columns), max(width, height * columns // rows)
    if framing.fit == "letterbox":
        scale = min(height / rows, width / columns)
        return max(1, round(rows * scale)), max(1, round(columns * scale))
    return height, width


def open_sides(rows: int, columns: int, height: int | None, width: int | None, framing: Framing) -> tuple[int, int]:
    """A side that the model leaves open keeps the picture's proportions."""
    if framing.shortest and not (height or width):
        short, long = sorted((rows, columns))
        edge = min(framing.shortest, (framing.longest or math.inf) * short / long)
        sides = max(1, round(edge)), max(1, int(edge * long / short + 1e-9))
        return sides if rows <= columns else (sides[1], sides[0])
    scale = height / rows if height else width / columns if width else 1
    return height or max(1, round(rows * scale)), width or max(1, round(columns * scale))


def framed(pixels: Array, height: int, width: int, framing: Framing, bars: float) -> Array:
    """`pixels` is height × width × bands."""
    rows, columns = pixels.shape[:2]
    is_whole = framing.shortest and (height, width) == open_sides(rows, columns, None, None, framing)
    sides = (height, width) if is_whole else resized_sides(rows, columns, height, width, framing)
    if max(math.prod(sides), height * width) > _MOST_PIXELS:
        raise ValueError(f"it would have {max(sides[0], height):,} × {max(sides[1], width):,} pixels")
    pixels = _resized(pixels, *sides, framing.filter)
    top, left = max(0, (sides[0] - height) // 2), max(0, (sides[1] - width) // 2)
    pixels = pixels[top : top + height, left : left + width]
    gaps = [(gap // 2, gap - gap // 2) for gap in (height - pixels.shape[0], width - pixels.shape[1], 0)]
    return np.pad(pixels, gaps, constant_values=rounded_to(np.array(float(bars)), pixels.dtype))


def _resized(pixels: Array, height: int, width: int, resample: int) -> Array:
    """With antialiasing. Pillow resizes 8 bits, so that they equal what its users feed their models."""
    from PIL import Image

    if pixels.dtype == np.uint8:
        bands = map(Image.fromarray, pixels.transpose(2, 0, 1))
        return np.dstack([np.asarray(band.resize((width, height), resample)) for band in bands])
    if resample != BILINEAR:
        bands = map(Image.fromarray, pixels.astype(np.float32).transpose(2, 0, 1))
        exact = np.dstack([np.asarray(band.resize((width, height), resample)) for band in bands])
        return rounded_to(exact.clip(pixels.min(), pixels.max()), pixels.dtype)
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
