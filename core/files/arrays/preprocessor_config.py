"""What the `preprocessor_config.json` beside a model from Hugging Face says about its pictures."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from onnxlens.core.files.arrays.framing import BILINEAR, Framing
from onnxlens.core.files.beside import find_beside, read_settings, understanding

FILE_NAME = "preprocessor_config.json"
# To these processors a size that is one number is the shorter side. To the others it is both.
_KEEP_PROPORTIONS = ("Bit", "CLIP", "ChineseCLIP", "ConvNext", "Detr", "Levit", "Mobile", "PoolFormer", "Yolos")
_UNCROPPED_FROM = 384  # ConvNext's processor stretches to this size and larger ones
_LEVIT_SHARE = 224 / 256


@dataclass(frozen=True, slots=True)
class PictureRecipe:
    """A picture is framed, and then is `(x * scale - mean) / std`."""

    scale: float
    mean: tuple[float, ...]
    std: tuple[float, ...]
    framing: Framing = field(default_factory=Framing)
    bgr: bool = False
    other_framing: tuple[str, ...] = ()  # what the file asks for and `framing` cannot say, in words
    other_arithmetic: tuple[str, ...] = ()  # the same for the numbers

    @property
    def further_steps(self) -> tuple[str, ...]:
        """All that goes beyond a bilinear stretch and the arithmetic."""
        framing = self.framing
        steps = {
            "a crop": framing.size and (framing.fit == "crop" or framing.kept != (1, 1)),
            "kept proportions": framing.shortest,
            "another filter than bilinear": framing.filter != BILINEAR,
        }
        return (*(step for step, is_asked in steps.items() if is_asked), *self.other_framing, *self.other_arithmetic)


def recipe_beside(model_path: Path | None) -> PictureRecipe | None:
    """None if there is no such file, or it is not about pictures. Raises LoadError if it cannot be understood."""
    config = read_settings(path := find_beside(model_path, FILE_NAME))
    if path is None or not config.keys() & {"image_mean", "size", "rescale_factor"}:
        return None
    with understanding(path):
        return _recipe(config)


def _recipe(config: Mapping[str, Any]) -> PictureRecipe:
    """A step that is not mentioned is done, as older files leave out the rescaling that they all do."""
    if wrong := [key for key, each in config.items() if key.startswith("do_") and isinstance(each, str)]:
        raise ValueError(f"its {wrong[0]} is neither true nor false")
    if "do_flip_channel_order" in config:  # MobileViT's processor lists a mean, and does not use it unless asked
        config = {"do_normalize": False, **config}

    def numbers(step: str, key: str, usual: float, idle: float) -> tuple[float, ...]:
        given = config.get(key, usual) if config.get(step, True) else idle
        listed = given if isinstance(given, list) else [given]
        if not listed or not all(isinstance(each, int | float) and math.isfinite(each) for each in listed):
            raise ValueError(f"its {key} is neither a number nor a list of them")
        return tuple(map(float, listed))

    framing = {
        "padding": config.get("do_pad") and (config.get("pad_size") or config.get("size_divisor")),
        "sides that are multiples of a number": config.get("size_divisor") or config.get("keep_aspect_ratio"),
    }
    arithmetic = {
        "a mean that it does not give": config.get("do_normalize") and "image_mean" not in config,
        "an offset": config.get("rescale_offset"),
        "a second division by the deviation": config.get("include_top"),
    }
    try:
        frame = _framing(config)
    except LookupError:
        frame, framing["a kind of size that onnxlens does not know"] = Framing(), True
    if 0 in (std := numbers("do_normalize", "image_std", 1, 1)):
        raise ValueError("its image_std is zero")
    if not (scale := numbers("do_rescale", "rescale_factor", 1 / 255, 1)[0]):
        raise ValueError("its rescale_factor is zero")
    return PictureRecipe(
        scale,
        numbers("do_normalize", "image_mean", 0, 0),
        std,
        frame,
        bool(config.get("do_flip_channel_order")),
        *(tuple(step for step, is_asked in steps.items() if is_asked) for steps in (framing, arithmetic)),
    )


def _framing(config: Mapping[str, Any]) -> Framing:
    """Raises LookupError for a way of resizing that is valid, but not known here."""
    processor = str(config.get("image_processor_type") or config.get("feature_extractor_type") or "")
    resample, share = config.get("resample", BILINEAR), config.get("crop_pct")
    if type(resample) is not int or not 0 <= resample <= 5:
        raise ValueError("its resample is not the number of one of Pillow's filters")
    if share is not None and not (isinstance(share, int | float) and 0.01 <= share <= 100):
        raise ValueError("its crop_pct is not a share such as 0.875")
    crop = _sides(config, "crop_size") if config.get("do_center_crop") else None
    size = config.get("size") if config.get("do_resize", True) else None
    if size is None:
        if crop:
            raise LookupError
        return Framing()
    keeps = processor.startswith(_KEEP_PROPORTIONS) if processor else bool(crop or share)
    if isinstance(size, int) and keeps:
        size = {"shortest_edge": size, "longest_edge": config.get("max_size")}
    if not (isinstance(size, dict) and "shortest_edge" in size):
        if (sides := _sides(config, "size")) is None:
            raise LookupError
        height, width = (int(side / (share or 1)) or 1 for side in sides)
        return Framing(crop or sides, "stretch", (crop[0] / height, crop[1] / width) if crop else (1, 1), resample)
    shortest, longest = size["shortest_edge"], size.get("longest_edge")
    if not (_is_side(shortest) and (longest is None or _is_side(longest))):
        raise ValueError("its size is not a number of pixels")
    if share and not crop and shortest >= _UNCROPPED_FROM:
        return Framing((shortest, shortest), filter=resample)
    if not (crop or share):
        return Framing(None, "crop", (1, 1), resample, shortest, longest)
    crop = crop or (shortest, shortest)
    edge = int(shortest / (share or (_LEVIT_SHARE if processor.startswith("Levit") else 1))) or 1
    return Framing(crop, "crop", (crop[0] / edge, crop[1] / edge), resample)


def _is_side(size: object) -> bool:
    return type(size) is int and 0 < size < 1 << 16


def _sides(config: Mapping[str, Any], key: str) -> tuple[int, int] | None:
    match config.get(key):
        case {"height": height, "width": width} | [height, width]:
            pass
        case dict() | None:
            return None
        case side:
            height = width = side
    if not (_is_side(height) and _is_side(width)):
        raise ValueError(f"its {key} is not a number of pixels")
    return height, width
