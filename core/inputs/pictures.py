"""A picture as a model's input, prepared as its `preprocessor_config.json` says unless a caller says otherwise."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from onnxlens.core.errors import LoadError, RunError
from onnxlens.core.files.arrays.framing import FITS, Fit, Framing
from onnxlens.core.files.arrays.images import ImageOptions, Layout, declared_sides
from onnxlens.core.files.arrays.preprocessor_config import FILE_NAME, PictureRecipe, recipe_beside
from onnxlens.core.files.arrays.reading import read_picture
from onnxlens.core.graph.elements import Array
from onnxlens.core.inputs.roles import Roles
from onnxlens.core.inputs.state import first_state, fixed_size
from onnxlens.core.wording import listing, quoted

_PLAIN = PictureRecipe(1 / 255, (0,), (1,))


@dataclass(frozen=True)
class PictureChoices:
    """What is None is left to the file beside the model. The mean and deviation are of pixels from 0 to 1."""

    size: int | Sequence[int] | None = None
    fit: Fit | None = None
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    bgr: bool | None = None
    layout: Layout = "auto"

    def __post_init__(self) -> None:
        if self.fit not in (None, *FITS):
            raise RunError(f"The fit must be 'stretch', 'crop' or 'letterbox', not {self.fit!r}.")
        if self.layout not in ("auto", "nchw", "nhwc"):
            raise RunError(f"The layout must be 'auto', 'nchw' or 'nhwc', not {self.layout!r}.")
        sides, mean, std = map(_listed, (self.size, self.mean, self.std))
        if self.size is not None and not (
            len(sides) in (1, 2) and all(isinstance(each, numbers.Integral) and int(each) > 0 for each in sides)
        ):
            raise RunError(f"The size must be one side, or a height and a width, in whole pixels, not {self.size!r}.")
        for word, given, listed in (("mean", self.mean, mean), ("deviation", self.std, std)):
            is_finite = all(isinstance(each, numbers.Real) and math.isfinite(each) for each in listed)
            if given is not None and not (listed and is_finite):
                raise RunError(f"The {word} must be a number, or one for each channel, not {given!r}.")
        if 0 in std:
            raise RunError("The deviation cannot be zero.")


def _listed(given: object) -> list[float]:
    return [] if given is None else np.array(given, object).ravel().tolist()


def picture_input(roles: Roles) -> str:
    if roles.picture is None:
        raise RunError("The model takes no picture: none of its inputs has a height, a width and 1, 3 or 4 channels.")
    return roles.picture


def picture_options(roles: Roles, chosen: PictureChoices) -> ImageOptions:
    """Raises an Error if the file beside the model is needed, and is unreadable or does not fit."""
    name = picture_input(roles)
    kind, is_float = roles.types[name], "float" in roles.dtype(name).name
    has_numbers = chosen.mean is not None and chosen.std is not None
    is_complete = chosen.fit is not None and (has_numbers or not is_float)
    try:
        stored = recipe_beside(roles.path)
    except LoadError:
        if not is_complete:
            raise
        stored = None
    if stored and name in roles.preprocessed and is_float and not has_numbers:
        twice = f"The model preprocesses {quoted(name)} itself, so {FILE_NAME} might be applied twice"
        raise RunError(f"{twice}. Choose a mean and a deviation, such as 0 and 1/255 for pixels from 0 to 255.")
    recipe = stored or _PLAIN
    for steps, remedy in (
        (recipe.other_framing * (chosen.fit is None), "a fit"),
        (recipe.other_arithmetic * (is_float and not has_numbers), "a mean and a deviation"),
    ):
        if steps:
            raise RunError(f"{FILE_NAME} asks for {listing(steps)}, which onnxlens does not do. Choose {remedy}.")
    framing = _framing(roles, name, recipe.framing, chosen)
    options = ImageOptions(
        chosen.layout,
        "auto",
        (recipe.bgr and name not in roles.preprocessed) if chosen.bgr is None else bool(chosen.bgr),
        framing,
    )
    if not is_float:  # such an input takes the pixels themselves
        if chosen.mean is not None or chosen.std is not None:
            raise RunError(f"{quoted(name)} is {kind}, so no mean or deviation can be applied to it.")
        return options
    if stored is None and chosen.mean is None and chosen.std is None:
        return options
    unit = recipe.scale * 255
    mean = _listed(chosen.mean) or [each / unit for each in recipe.mean]
    return replace(options, mean=tuple(mean), std=tuple(_listed(chosen.std) or [each / unit for each in recipe.std]))


def guess_in(roles: Roles, options: ImageOptions) -> str:
    """A sentence if nothing has said how to scale the pixels, since a wrong scale gives wrong answers and no error."""
    if options.mean or "float" not in roles.dtype(picture_input(roles)).name:
        return ""
    return f"Without a {FILE_NAME}, pixels go from 0 to 1. Many models need a mean and a deviation."


def _framing(roles: Roles, name: str, stored: Framing, chosen: PictureChoices) -> Framing:
    kind, sides = roles.types[name], [int(each) for each in _listed(chosen.size)]
    declared = declared_sides(kind.shape, chosen.layout)
    size = (sides[0], sides[-1]) if sides else stored.size
    if size and any(fixed not in (None, side) for fixed, side in zip(declared, size, strict=True)):
        takes = f"{size[0]} × {size[1]}, and {quoted(name)} is {kind}"
        if sides:
            raise RunError(f"The size is {takes}.")
        if chosen.fit is None:
            raise RunError(f"{FILE_NAME} does not fit: it asks for {takes}. Choose the size or a fit.")
        size = None
    if stored.shortest and not size and any(declared) and chosen.fit is None:
        raise RunError(f"{FILE_NAME} keeps a picture's proportions, and {quoted(name)} is {kind}. Choose a fit.")
    if chosen.fit in (None, stored.fit):
        return replace(stored, size=size)
    return replace(stored, size=size, fit=chosen.fit or stored.fit, kept=(1, 1))


def picture_inputs(roles: Roles, path: Path, chosen: PictureChoices) -> dict[str, Array]:
    name = picture_input(roles)
    kind = roles.types[name]
    pixels: Array = read_picture(path, kind, picture_options(roles, chosen))(kind)
    values, batch = {name: pixels}, len(pixels) if pixels.ndim == 4 else 1
    if mask := roles.pixel_mask:  # nothing is padding
        sides = (batch, *pixels.shape[-2:])
        values[mask] = np.ones([fixed_size(roles, mask, a) or sides[a] for a in range(3)], roles.dtype(mask))
    return values | first_state(roles, name, batch)
