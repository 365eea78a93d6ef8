"""What the `preprocessor_config.json` beside a model from Hugging Face says about its pictures."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onnxlens.core.errors import LoadError
from onnxlens.core.files.decoding import decode
from onnxlens.core.wording import one_line

FILE_NAME = "preprocessor_config.json"
_BILINEAR = 2  # in Pillow's numbering
_LARGEST = 1 << 20  # bytes


@dataclass(frozen=True, slots=True)
class PictureRecipe:
    """A picture is resized, and then is `(x * scale - mean) / std`."""

    scale: float
    mean: tuple[float, ...]
    std: tuple[float, ...]
    size: tuple[int, int] | None = None  # the height and width that reach the model
    bgr: bool = False
    further_steps: tuple[str, ...] = ()  # what the file asks for besides, in words


def recipe_beside(model_path: Path) -> PictureRecipe | None:
    """None if there is no such file, or it is not about pictures. Raises LoadError if it cannot be understood."""
    folder = model_path.parent
    folders = [folder, folder.parent] if folder.name == "onnx" else [folder]  # the Hub keeps exports one level down
    try:
        path = next(filter(Path.is_file, (each / FILE_NAME for each in folders)), None)
        if path is None:
            return None
        if path.stat().st_size > _LARGEST:
            raise ValueError("it is too large for a list of settings")
        config = json.loads(decode(path.read_bytes()))
        if not isinstance(config, dict):
            raise ValueError("it holds no settings")
        return _recipe(config) if config.keys() & {"image_mean", "size", "rescale_factor"} else None
    except (OSError, ValueError, OverflowError, RecursionError) as error:
        raise LoadError(f"{FILE_NAME} cannot be read: {one_line(str(error), 200)}.") from None


def _recipe(config: Mapping[str, Any]) -> PictureRecipe:
    """A step that is not mentioned is done, as older files leave out the rescaling that they all do."""

    def numbers(step: str, key: str, usual: float, idle: float) -> tuple[float, ...]:
        given = config.get(key, usual) if config.get(step, True) else idle
        listed = given if isinstance(given, list) else [given]
        if not listed or not all(isinstance(each, int | float) for each in listed):
            raise ValueError(f"its {key} is neither a number nor a list of them")
        return tuple(map(float, listed))

    resizes, crops = config.get("do_resize", True), config.get("do_center_crop")
    size = config.get("crop_size") if crops else config.get("size") if resizes else None
    further = {
        "a crop": crops or config.get("crop_pct"),
        "kept proportions": resizes and isinstance(size, dict) and "height" not in size,
        "another filter than bilinear": resizes and config.get("resample", _BILINEAR) != _BILINEAR,
        "a mean that it does not give": config.get("do_normalize") and "image_mean" not in config,
        "padding": config.get("do_pad"),
        "an offset": config.get("rescale_offset"),
        "a second division by the deviation": config.get("include_top"),
    }
    return PictureRecipe(
        numbers("do_rescale", "rescale_factor", 1 / 255, 1)[0],
        numbers("do_normalize", "image_mean", 0, 0),
        numbers("do_normalize", "image_std", 1, 1),
        _sides(size),
        bool(config.get("do_flip_channel_order")),
        tuple(step for step, is_asked in further.items() if is_asked),
    )


def _sides(size: object) -> tuple[int, int] | None:
    match size:
        case int(side):
            return side, side
        case {"height": int(height), "width": int(width)} | [int(height), int(width)]:
            return height, width
    return None
