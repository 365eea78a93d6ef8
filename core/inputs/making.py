"""The public `make_inputs` and `next_inputs`."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from onnxlens.core.document.model import Model
from onnxlens.core.errors import RunError
from onnxlens.core.files.arrays.framing import Fit
from onnxlens.core.files.arrays.reading import read_named, read_value
from onnxlens.core.files.arrays.sound import read_sound
from onnxlens.core.files.model_file import StrPath
from onnxlens.core.inputs.conforming import conform
from onnxlens.core.inputs.pictures import PictureChoices, picture_inputs
from onnxlens.core.inputs.roles import Roles, roles_of
from onnxlens.core.inputs.sound import sound_inputs
from onnxlens.core.inputs.state import advanced, fixed_size
from onnxlens.core.inputs.text import text_inputs
from onnxlens.core.inputs.values import Values
from onnxlens.core.wording import listing, one_line, quoted


@dataclass(frozen=True)
class Feed:
    """Real inputs by where they come from. Nothing is read until their values are asked for."""

    text: str | None = None
    tokenizer: Path | None = None
    image: Path | None = None
    picture: PictureChoices = field(default_factory=PictureChoices)
    audio: Path | None = None
    window: int | None = None  # how many of its samples one step takes, if not all
    arrays: Path | None = None  # an .npz that names its values

    def in_pieces(self, roles: Roles) -> "Feed":
        """A model with a state and a waveform of fixed length takes so many samples at each step."""
        if self.audio and roles.waveform and roles.state and not self.window:
            return replace(self, window=fixed_size(roles, roles.waveform, -1))
        return self

    def parts(self, roles: Roles) -> dict[str, dict[str, Any]]:
        """The values by input, under a few words on their source. Raises an Error that names what does not fit."""
        parts: dict[str, dict[str, Any]] = {}
        if self.image:
            parts[self.image.name] = picture_inputs(roles, self.image, self.picture)
        if self.audio:
            parts[self.audio.name] = sound_inputs(roles, self.audio, read_sound(self.audio), slice(self.window))
        if self.text is not None:
            parts[f"“{one_line(self.text[:24] + '…' * (len(self.text) > 24))}”"] = text_inputs(
                roles, self.text, self.tokenizer
            )
        if self.arrays:
            parts[self.arrays.name] = _arrays(roles, self.arrays)
        return {
            source: {name: conform(name, value, roles.types[name]) for name, value in values.items()}
            for source, values in parts.items()
        }

    def sound_at(self, roles: Roles, step: int) -> dict[str, Any]:
        """The window of the sound that a later step takes. Nothing if it is not fed piece by piece."""
        if not (self.audio and self.window and roles.waveform):
            return {}
        sound, start = read_sound(self.audio), step * self.window
        if (left := len(sound.samples) - start) < self.window:
            raise RunError(f"{one_line(self.audio.name, 80)} has ended: {max(left, 0):,} of its samples are left.")
        values = sound_inputs(roles, self.audio, sound, slice(start, start + self.window))
        return {roles.waveform: values[roles.waveform]}

    def values(self, roles: Roles) -> dict[str, Any]:
        found = {name: value for part in self.parts(roles).values() for name, value in part.items()}
        return {name: found[name] for name in roles.types if name in found}


def _arrays(roles: Roles, path: Path) -> dict[str, Any]:
    found = read_named(path, roles.types)
    if len(found) == len(roles.types) == 1 and found.keys() != roles.types.keys():
        ((name, kind),) = roles.types.items()
        return {name: read_value(path, kind)}
    if missing := [quoted(name) for name in roles.types if name not in found]:
        raise RunError(f"{one_line(str(path), 200)} does not have {listing(missing, 3)}.")
    return {name: found[name] for name in roles.types}


def _path(given: StrPath | None, what: str) -> Path | None:
    try:
        return None if given is None else Path(given)
    except TypeError:
        raise RunError(f"The {what} must be the path of a file, not a {type(given).__name__}.") from None


def make_inputs(
    model: Model,
    *,
    text: str | None = None,
    tokenizer: StrPath | None = None,
    image: StrPath | None = None,
    size: int | Sequence[int] | None = None,
    fit: Fit | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    bgr: bool | None = None,
    audio: StrPath | None = None,
    window: int | None = None,
) -> dict[str, Any]:
    """A model's inputs for a text, a picture or a WAV file, with the masks, positions and empty state that follow.

    The `tokenizer.json` and `preprocessor_config.json` beside the model supply what is not given. `mean` and `std` are
    of pixels from 0 to 1. `window` takes only so many samples of the sound, and `next_inputs` the ones after them.
    Inputs that follow from none of the three are left out. Raises LoadError and RunError.
    """
    picture = PictureChoices(size, fit, mean, std, bgr)
    if text is None and image is None and audio is None:
        raise RunError("Give a text, an image or audio. sample_inputs makes inputs without one.")
    if not isinstance(text, str | None):
        raise RunError(f"The text must be a str, not a {type(text).__name__}.")
    if text is None and tokenizer is not None:
        raise RunError("A tokenizer was given, but no text.")
    if image is None and any(each is not None for each in (size, fit, mean, std, bgr)):
        raise RunError(
            "The size, fit, mean, deviation and order of channels are those of an image, and none was given."
        )
    if window is not None and audio is None:
        raise RunError("A window was given, but no audio.")
    if window is not None and not (isinstance(window, numbers.Integral) and window > 0):
        raise RunError(f"The window must be a whole number of samples from 1 up, not {window!r}.")
    feed = Feed(text, _path(tokenizer, "tokenizer"), _path(image, "image"), picture, _path(audio, "audio"), window)
    feed = feed.in_pieces(roles := roles_of(model))
    return _Step(feed.values(roles), model, feed, 0)


class _Step(Values):
    """Inputs that know which piece of a sound they hold."""

    def __init__(self, values: Mapping[str, Any], model: Model, feed: Feed, step: int) -> None:
        super().__init__(values, model, values)
        self._feed, self._step = feed, step


def next_inputs(
    model: Model,
    inputs: Mapping[str, Any],
    outputs: Mapping[str, Any],
    *,
    token: int | str | None = None,
    tokenizer: StrPath | None = None,
    pairs: Mapping[str, str | None] | None = None,
) -> dict[str, Any]:
    """The inputs of the step after the one that gave `outputs`: state is fed back, and a decoder gets a new token.

    That is the likeliest one, or `token`, by number or as text. `pairs` corrects which output feeds an input, with
    None for none. Inputs that `make_inputs` cut from a sound get its next piece. The arguments are left as they are.
    Raises RunError.
    """
    roles = roles_of(model)
    values = advanced(roles, inputs, outputs, corrected(roles, pairs or {}), token, _path(tokenizer, "tokenizer"))
    feed, step = (inputs._feed, inputs._step + 1) if isinstance(inputs, _Step) else (Feed(), 0)
    return _Step(values | feed.sound_at(roles, step), model, feed, step)


def corrected(roles: Roles, corrections: Mapping[str, str | None]) -> dict[str, str]:
    """The output that feeds each input."""
    for name, source in corrections.items():
        if name not in roles.types:
            raise RunError(f"The model has no input {quoted(str(name))} to pair.")
        if source is not None and source not in roles.outputs:
            raise RunError(f"The model has no output {quoted(str(source))} to pair.")
    return {name: source for name, source in {**roles.state, **corrections}.items() if source is not None}
