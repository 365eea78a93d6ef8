"""The samples that a comparison goes over."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from onnxlens.core.analysis.numerics.recording import plain
from onnxlens.core.document.model import Model
from onnxlens.core.errors import RunError

if TYPE_CHECKING:
    from onnxlens.core.inputs.sample_sets import SampleSet

Inputs = Mapping[str, Any]


@dataclass(frozen=True)
class Samples:
    """Each is read only when its turn comes."""

    labels: Sequence[str]
    read: Callable[[int], Inputs]


def of_set(found: "SampleSet", complete: Callable[[dict[str, Any]], Inputs] = dict) -> Samples:
    """`complete` adds the inputs that do not follow from a sample."""
    return Samples(found.labels, lambda position: complete(found[position].inputs))


def samples_of(model: Model, given: object) -> Samples:
    """Of one mapping of inputs, a list of them, or the path of a folder or of lines of text."""
    if isinstance(given, Samples):
        return given
    if isinstance(given, str | os.PathLike):
        from onnxlens.core.inputs.sample_sets import sample_set

        return of_set(sample_set(model, Path(given)))
    items: list[Any] = list(given) if isinstance(given, Sequence) else [given]
    if not items:
        raise RunError("There are no samples to compare on.")
    if wrong := [each for each in items if not isinstance(each, Mapping)]:
        raise RunError(f"The inputs must be a mapping from names to values, not a {type(wrong[0]).__name__}.")
    labels = [f"sample {position}" for position in range(len(items))]
    return Samples(labels, lambda position: {name: plain(value) for name, value in items[position].items()})
