"""The options of `onnxlens run` for a text, a picture or a sound, and for the steps that follow."""

import re
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from onnxlens.cli.output import say, show
from onnxlens.cli.results import summary
from onnxlens.core.errors import Error, RunError
from onnxlens.core.files.arrays.framing import Fit
from onnxlens.core.files.arrays.images import NORMALIZATIONS, Layout
from onnxlens.core.inputs.labels import Labels, labels_for
from onnxlens.core.inputs.making import Feed
from onnxlens.core.inputs.pictures import PictureChoices
from onnxlens.core.inputs.ranking import answer_in
from onnxlens.core.inputs.roles import Roles
from onnxlens.core.inputs.state import advanced, last_positions
from onnxlens.core.inputs.tokenizing import end_tokens, tokenizer_for
from onnxlens.core.wording import one_line, quoted


def _numbers(text: str | None, flag: str, kind: type, separators: str) -> Any:
    try:
        return (
            None
            if text is None
            else [kind(Fraction(word) if kind is float else word) for word in re.split(separators, text.strip(" []()"))]
        )
    except (ValueError, ArithmeticError):
        raise RunError(
            f"{flag} takes {'HxW' if kind is int else 'numbers with commas'}, not {quoted(text or '')}."
        ) from None


def picture_choices(
    size: str | None,
    fit: Fit | None,
    mean: str | None,
    std: str | None,
    layout: Layout,
    normalize: str,
    bgr: bool,
    has_picture: bool,
) -> PictureChoices:
    if not has_picture and (size or fit or mean or std):
        raise RunError("--size, --fit, --mean and --std are for --image, or for --samples of pictures.")
    numbers = [_numbers(text, flag, float, r"[\s,]+") for text, flag in ((mean, "--mean"), (std, "--std"))]
    if normalize != "auto":
        if mean or std:
            raise RunError("--normalize sets the mean and the deviation, so it does not go with --mean or --std.")
        numbers = list(NORMALIZATIONS[normalize][1:]) if normalize in NORMALIZATIONS else [0, 1 / 255]
    return PictureChoices(_numbers(size, "--size", int, r"[\s,x×]+"), fit, numbers[0], numbers[1], bgr or None, layout)


def feed_of(
    text: str | None,
    tokenizer: Path | None,
    image: Path | None,
    picture: PictureChoices,
    audio: Path | None,
    window: int | None,
    has_samples: bool,
) -> Feed:
    if window and not (audio or has_samples):
        raise RunError("--window is for --audio, or for --samples of sound.")
    return Feed(text, tokenizer, image, picture, audio, window)


def labels_or_warning(roles: Roles, chosen: Path | None, tokenizer: Path | None) -> Labels | None:
    """A file that was only found beside the model does not stop the run."""
    try:
        return labels_for(roles, chosen, tokenizer)
    except Error as error:
        if chosen or tokenizer:
            raise
        say(f"No labels: {error}")
        return None


def real_inputs(feed: Feed, roles: Roles, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """An `--input` may replace what only follows from the feed, such as a mask or the state."""
    found = feed.values(roles)
    if twice := [n for n in (roles.tokens, roles.strings, roles.picture, roles.waveform) if n in found and n in chosen]:
        raise RunError(f"Input {quoted(twice[0] or '')} is given twice.")
    return found | dict(chosen)


class Steps:
    def __init__(self, roles: Roles, feed: Feed, inputs: dict[str, Any], total: int) -> None:
        self._roles, self._feed, self._total, self.inputs, self._done = roles, feed, total, inputs, 0
        self._tokens = self._fed_tokens()

    def _fed_tokens(self) -> list[int]:
        tokens = self.inputs.get(self._roles.tokens or "", ())
        if not np.size(tokens):
            return []
        return list(np.atleast_2d(tokens)[0, : last_positions(self._roles, self.inputs)[0] + 1].tolist())

    def follow(self, results: Mapping[str, Any]) -> bool:
        """Make the inputs of the next step, if there is to be one."""
        self._done += 1
        if self._done == self._total:
            return False
        roles = self._roles
        if roles.scores is None:
            lines = [summary(name, each) for name, each in results.items() if name not in roles.state.values()]
            show(f"Step {self._done:,}: " + "; ".join(one_line(f"{name} {text}") for name, _, text in lines))
        following = advanced(roles, self.inputs, results, roles.state, None, self._feed.tokenizer)
        if roles.scores and (likeliest := self._likeliest(results)) and likeliest[0] in end_tokens(roles):
            say(f"The model ended its text at step {self._done:,}.")
            return False
        self.inputs = following | self._feed.sound_at(roles, self._done)
        self._tokens += self._fed_tokens()[-1:]
        return True

    def _likeliest(self, results: Mapping[str, Any]) -> list[int]:
        """The next token, or none."""
        name = self._roles.scores or ""
        last = answer_in(name, results.get(name), self._roles, None, self.inputs)
        return last.indices[:1] if last and np.isfinite(last.shares[0]) else []

    def show_text(self, results: Mapping[str, Any]) -> None:
        if self._feed.text is None or self._roles.scores not in results:
            return
        tokens = self._tokens + self._likeliest(results)
        show(f"\nThe text so far:\n{tokenizer_for(self._roles, self._feed.tokenizer).decode(tokens)}")
