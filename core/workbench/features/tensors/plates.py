"""One large picture of a tensor: a map with words on its axes, a photo in colour, or a map laid over the input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.workbench.features.tensors.pictures import Scale

if TYPE_CHECKING:
    from onnxlens.core.inputs.labels import Labels

PLATE_SIDE = 512  # pixels; a larger map is sampled
_FEWEST_PIXELS = 8  # on a side
_OPACITY = 0.55
_GOLDEN = 0.618034  # steps round the colour wheel that keep neighbours apart


@dataclass(frozen=True)
class Meaning:
    """What a run knows of its values besides their numbers."""

    labels: "Labels | None" = None
    words: Sequence[str] = ()  # the tokens in the cache, and then those that are fed
    fed: int = 0  # how many are fed
    last: int | None = None  # among those, the one after which a decoder goes on
    photo: Array | None = None  # the picture that is fed, as RGB
    is_photo: bool = False  # the tensor is that picture


@dataclass(frozen=True)
class Plate:
    pixels: Array  # RGB or RGBA
    scale: Scale | None = None
    row_words: Sequence[str] = ()
    column_words: Sequence[str] = ()
    note: str = ""
    keeps_shape: bool = False  # it is a photo, which must not be stretched


def colour_axes(shape: tuple[int, ...]) -> tuple[int, int, int] | None:
    """Of the height, the width and the three colours, if it can be a photo."""
    from onnxlens.core.files.arrays.images import layout_of

    if len(shape) not in (3, 4) or "C" not in (layout := layout_of(shape)):
        return None
    height, width, channels = (layout.index(axis) for axis in "HWC")
    is_photo = shape[channels] == 3 and min(shape[height], shape[width]) >= _FEWEST_PIXELS
    return (height, width, channels) if is_photo else None


def lies_over(rows: int, columns: int, photo: Array) -> bool:
    """Whether a map has the photo's proportions, but for the rounding of strides."""
    height, width = photo.shape[:2]
    return min(rows, columns) > 1 and abs(rows * width - columns * height) <= 1.5 * max(height, width)


def in_colour(values: Array) -> Plate:
    """From 0 to 1 or from 0 to 255 as they are. Other numbers were normalised, and are stretched to fit."""
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    is_plain = low >= 0 and (high <= 1 or 16 < high <= 255)
    black, white = (0, 1 if high <= 1 else 255) if is_plain else (low, high)
    shares = np.nan_to_num((values / 2 - black / 2) / (white / 2 - black / 2 or 1)).clip(0, 1)
    note = f"{black:.3g} is black, and {white:.3g} is white"
    return Plate(np.rint(shares * 255).astype(np.uint8), note=note, keeps_shape=True)


def class_colours(classes: Array) -> Array:
    """RGBA, with a hue for each class. Class 0 is clear, since it is the background by custom."""
    hues = (classes[..., None] * _GOLDEN + np.array([0, 2 / 3, 1 / 3])) % 1
    colours = (abs(hues * 6 - 3) - 1).clip(0, 1) * 255
    return np.dstack([colours, 255 * (classes != 0)]).astype(np.uint8)


def laid_over(colours: Array, photo: Array) -> Array:
    """Each element covers its own part of the photo, without smoothing."""
    step = -(-max(photo.shape[:2]) // (2 * PLATE_SIDE))
    photo = photo[::step, ::step]
    rows, columns = (
        (2 * np.arange(side) + 1) * colours.shape[k] // (2 * side) for k, side in enumerate(photo.shape[:2])
    )
    cover = colours[rows[:, None], columns]
    opacity = cover[..., 3:] * (_OPACITY / 255)
    return np.asarray(cover[..., :3] * opacity + photo * (1 - opacity), np.uint8)
