"""What a person chose to feed each model, from one start to the next: a JSON file for each, under `inputs/`."""

import contextlib
import hashlib
import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from onnxlens.core.errors import Error
from onnxlens.core.files.atomic import write_atomically
from onnxlens.core.files.beside import read_settings
from onnxlens.core.inputs.making import Feed
from onnxlens.core.inputs.pictures import PictureChoices
from onnxlens.core.workbench.settings import settings_folder

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Chosen:
    feed: Feed = field(default_factory=Feed)
    samples: Path | None = None
    position: int = 0  # in the set of samples
    labels: Path | None = None
    pairs: Mapping[str, str | None] = field(default_factory=dict)  # corrections
    sizes: Mapping[str, int] = field(default_factory=dict)
    sources: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # of single inputs: a Choice's origin


def _file_for(model: Path) -> Path:
    return settings_folder() / "inputs" / f"{hashlib.sha256(os.fsencode(model.resolve())).hexdigest()[:32]}.json"


def _is_newer(stored: Mapping[str, Any]) -> bool:
    return isinstance(stored.get("version"), int) and stored["version"] > FORMAT_VERSION


def _stored(model: Path) -> dict[str, Any]:
    try:
        return read_settings(_file_for(model))
    except Error:
        return {}


def remember(model: Path, chosen: Chosen) -> None:
    """A read-only home must not stop anyone from working. What a later release wrote is left alone."""
    if not _is_newer(_stored(model)):
        with contextlib.suppress(OSError, Error):
            (path := _file_for(model)).parent.mkdir(parents=True, exist_ok=True)
            data = {"version": FORMAT_VERSION, "model": model} | asdict(chosen)
            write_atomically(path, json.dumps(data, indent=2, default=lambda each: str(Path(each).absolute())).encode())


def recall(model: Path) -> Chosen:
    """An entry of the wrong type counts as not chosen."""
    stored = {} if _is_newer(stored := _stored(model)) else stored

    def entry(table: Mapping[str, Any], key: str, kind: type, usual: Any = None) -> Any:
        found = table.get(key)
        return found if type(found) is kind and not (kind is int and found < 0) else usual  # type: ignore[operator]

    def path(table: Mapping[str, Any], key: str) -> Path | None:
        return Path(text) if (text := entry(table, key, str)) else None

    feed, picture = entry(stored, "feed", dict, {}), PictureChoices()
    with contextlib.suppress(TypeError, ValueError, Error):
        picture = PictureChoices(**entry(feed, "picture", dict, {}))
    sizes = entry(stored, "sizes", dict, {})
    return Chosen(
        Feed(
            entry(feed, "text", str),
            path(feed, "tokenizer"),
            path(feed, "image"),
            picture,
            path(feed, "audio"),
            window=entry(feed, "window", int) or None,
        ),
        path(stored, "samples"),
        entry(stored, "position", int, 0),
        path(stored, "labels"),
        {name: each for name, each in entry(stored, "pairs", dict, {}).items() if isinstance(each, str | None)},
        {name: size for name, size in sizes.items() if entry(sizes, name, int) is not None},
        {name: each for name, each in entry(stored, "sources", dict, {}).items() if isinstance(each, dict)},
    )
