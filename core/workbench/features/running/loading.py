"""Reading what a person chose to feed a model. What goes wrong is kept as a sentence."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from onnxlens.core.document.model import Model
from onnxlens.core.errors import Error
from onnxlens.core.files.arrays.images import ImageOptions, Layout, Normalization, as_seen
from onnxlens.core.files.arrays.reading import read_picture, read_value
from onnxlens.core.files.arrays.sound import read_sound
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import ValueType
from onnxlens.core.inputs.conforming import conform
from onnxlens.core.inputs.labels import Labels, labels_for
from onnxlens.core.inputs.making import Feed
from onnxlens.core.inputs.pictures import picture_input, picture_options
from onnxlens.core.inputs.roles import Roles, roles_of
from onnxlens.core.inputs.sample_sets import SampleSet, sample_set
from onnxlens.core.inputs.sound import stated_rate
from onnxlens.core.inputs.tokenizing import Tokenizer, end_tokens, tokenizer_for
from onnxlens.core.workbench.features.running.inputs import Choice
from onnxlens.core.workbench.features.running.remembered import Chosen


@dataclass
class Meanings:
    """What a model and the files beside it say of its inputs and outputs."""

    roles: Roles
    tokenizer: Tokenizer | None = None
    labels: Labels | None = None
    labels_fault: str = ""
    end_tokens: Collection[int] = ()
    rate: int | None = None


@dataclass
class Loaded:
    feed: Feed = field(default_factory=Feed)  # of the current sample, if there is a set
    samples: SampleSet | None = None
    parts: dict[str, dict[str, Any]] = field(default_factory=dict)  # as Feed gives them
    fault: str = ""
    options: ImageOptions | None = None
    preview: Array | None = None  # the picture that the model gets, as RGB
    sound_length: int = 0
    rate: int | None = None
    sources: dict[str, Choice] = field(default_factory=dict)  # of single inputs, as they were remembered


def meanings_of(model: Model, chosen: Chosen) -> Meanings:
    found = Meanings(roles := roles_of(model))
    found.end_tokens = end_tokens(roles)
    try:
        found.labels = labels_for(roles, chosen.labels, chosen.feed.tokenizer)
    except Error as error:
        found.labels_fault = str(error)
    with suppress(Error):  # it is said once there is a text
        found.tokenizer = tokenizer_for(roles, chosen.feed.tokenizer) if roles.tokens else None
    with suppress(Error):
        found.rate = stated[0] if (stated := stated_rate(roles)) else None
    return found


def _choice(name: str, kind: ValueType, origin: Mapping[str, Any]) -> Choice:
    if "file" not in origin:
        return Choice("typed", conform(name, origin.get("typed"), kind), origin=origin)
    path, layout, pixels = Path(str(origin["file"])), origin.get("layout"), origin.get("range")
    if layout not in get_args(Layout) or pixels not in get_args(Normalization):
        return Choice("file", read_value(path, kind, name=name), path.name, origin=origin)
    fit = read_picture(path, kind, ImageOptions(origin["layout"], origin["range"], bool(origin.get("bgr"))))
    return Choice("file", fit(kind), path.name, fit, origin)


def load(model: Model, roles: Roles, chosen: Chosen) -> Loaded:
    found = Loaded(chosen.feed)
    try:
        sources = {name: each for name, each in chosen.sources.items() if name in roles.types}
        found.sources = {name: _choice(name, roles.types[name], origin) for name, origin in sources.items()}
        if chosen.samples:
            found.samples = sample_set(model, chosen.samples, chosen.feed)
            found.feed = found.samples.feeds[min(chosen.position, len(found.samples) - 1)]
        if found.feed.audio:
            sound = read_sound(found.feed.audio)
            found.sound_length, found.rate = len(sound.samples), sound.rate
            found.feed = found.feed.in_pieces(roles)
        if found.feed.image:
            found.options = picture_options(roles, found.feed.picture)
        found.parts = found.feed.parts(roles)
        if found.feed.image and found.options:
            name = picture_input(roles)
            found.preview = as_seen(found.parts[found.feed.image.name][name], found.options, roles.types[name].shape)
    except Error as error:
        found.fault = str(error)
    return found
