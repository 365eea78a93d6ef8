"""An image as a model's input."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.types import ValueType

FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".bmp": "BMP",
    ".gif": "GIF",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
Layout = Literal["auto", "nchw", "nhwc"]
Normalization = Literal["auto", "none", "unit", "signed", "imagenet"]

_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_MEAN_AND_DEVIATION: dict[str, tuple[Any, Any]] = {  # of pixels from 0 to 1
    "unit": (0.0, 1.0),
    "signed": (0.5, 0.5),
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
}


@dataclass(frozen=True, slots=True)
class ImageOptions:
    layout: Layout = "auto"  # auto: the axis that is declared with 1, 3 or 4 channels, and else NCHW
    normalization: Normalization = "auto"  # auto: 'unit' for floats, and 'none' for integers
    bgr: bool = False


def read_image(path: Path, expected: ValueType, options: ImageOptions) -> Array:
    """Resized to the declared height and width. An open one keeps the image's proportions."""
    from PIL import Image, ImageOps

    shape = (None,) * 4 if expected.shape is None else expected.shape
    if len(shape) < 2:
        raise ValueError(f"an image cannot fill {expected}")
    dims = [dim if isinstance(dim, int) else None for dim in shape[-3:]]
    flat = len(dims) == 2 or (len(shape) == 3 and options.layout == "auto" and not _MODES.keys() & {dims[0], dims[2]})
    last = options.layout == "nhwc" or (options.layout == "auto" and dims[-1] in _MODES and dims[0] not in _MODES)
    channels, height, width = (1, *dims[-2:]) if flat else (dims[2], *dims[:2]) if last else dims
    if (channels or 3) not in _MODES:
        raise ValueError(f"an image has 1, 3 or 4 channels, and {expected} has {channels} in this layout")
    try:
        with Image.open(path, formats=list(FORMATS.values())) as opened:
            image = ImageOps.exif_transpose(opened)
    except Image.DecompressionBombError as error:
        raise ValueError(str(error)) from None
    if image.mode.startswith("I;16"):  # converting would clip it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    scale = height / image.height if height else width / image.width if width else 1
    size = (width or max(1, round(image.width * scale)), height or max(1, round(image.height * scale)))
    pixels = np.atleast_3d(np.asarray(image.convert(_MODES[channels or 3]).resize(size, Image.Resampling.BILINEAR)))
    pixels = _normalized(pixels, options.normalization, expected)
    if options.bgr and pixels.shape[2] >= 3:
        pixels = pixels[..., [2, 1, 0, 3][: pixels.shape[2]]]
    pixels = pixels[..., 0] if flat else pixels if last else pixels.transpose(2, 0, 1)
    batch = [dim if isinstance(dim, int) else 1 for dim in shape[: len(shape) - pixels.ndim]]
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).copy()


def _normalized(pixels: Array, normalization: Normalization, expected: ValueType) -> Array:
    if normalization == "auto":
        normalization = "none" if expected.element in ELEMENTS and "int" in ELEMENTS[expected.element].name else "unit"
    if normalization == "none":
        return pixels
    if normalization == "imagenet" and pixels.shape[2] != 3:
        raise ValueError("ImageNet's normalisation needs 3 channels")
    mean, deviation = _MEAN_AND_DEVIATION[normalization]
    return np.asarray((pixels / 255 - mean) / deviation, np.float32)
