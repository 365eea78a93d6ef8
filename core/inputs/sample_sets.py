"""A set of samples: the pictures, WAV files or .npz files of a folder, or the lines of a text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from onnxlens.core.document.model import Model
from onnxlens.core.errors import LoadError
from onnxlens.core.files.arrays.reading import IMAGE_SUFFIXES
from onnxlens.core.files.beside import read_text, understanding
from onnxlens.core.inputs.making import Feed
from onnxlens.core.inputs.roles import roles_of
from onnxlens.core.wording import one_line

_KINDS = {"image": IMAGE_SUFFIXES, "audio": (".wav",), "arrays": (".npz",)}
SAMPLE_SUFFIXES = (".txt", *(suffix for suffixes in _KINDS.values() for suffix in suffixes))


class Sample(NamedTuple):
    label: str  # the file's name, or the line
    inputs: dict[str, Any]  # those that follow from it, which may not be all that the model takes


@dataclass(frozen=True)
class SampleSet:
    """A sample is read when it is asked for, so a set takes no memory. One that does not fit raises an Error then."""

    model: Model
    path: Path
    labels: tuple[str, ...]
    feeds: tuple[Feed, ...]
    are_lines: bool = False

    def __len__(self) -> int:
        return len(self.feeds)

    def __getitem__(self, position: int) -> Sample:
        return Sample(self.labels[position], self.feeds[position].values(roles_of(self.model)))

    def __iter__(self) -> Iterator[Sample]:
        return (self[position] for position in range(len(self)))


def sample_set(model: Model, path: Path, base: Feed | None = None) -> SampleSet:
    """Of a folder, or of a file's lines. `base` has the tokenizer and the picture's choices. Raises LoadError."""
    base = base or Feed()
    with understanding(path):
        is_folder = path.is_dir()
        files = [each for each in path.iterdir() if each.name[0] != "." and each.is_file()] if is_folder else []
    if not is_folder:
        text = read_text(path)
        if "\0" in text or path.suffix.lower() in SAMPLE_SUFFIXES[1:]:
            raise LoadError(f"{one_line(str(path), 200)} is neither a folder nor lines of text.")
        lines = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
        found = [(line, replace(base, text=line, arrays=None)) for line in lines]
    else:
        roles = roles_of(model)
        usable = {"image": roles.picture, "audio": roles.waveform, "arrays": True}
        found = [
            (file.name, replace(base, **dict[str, Any]({"arrays": None, kind: file})))
            for file in sorted(files, key=_natural_order)
            for kind, suffixes in _KINDS.items()
            if usable[kind] and file.suffix.lower() in suffixes
        ]
    if not found:
        lacking = "pictures, WAV files or .npz files that the model takes" if is_folder else "lines of text"
        raise LoadError(f"{one_line(str(path), 200)} has no {lacking}.")
    return SampleSet(model, path, tuple(label for label, _ in found), tuple(feed for _, feed in found), not is_folder)


def _natural_order(path: Path) -> tuple[str, str]:
    """2.png comes before 10.png."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.casefold()), path.name
