"""The data files that we write: their names, their mark, and their removal once no model needs them."""

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from onnxlens.core.errors import LoadError
from onnxlens.core.files import diagnosis
from onnxlens.core.files.atomic import files_named, remove_unless_busy
from onnxlens.core.files.disk import DiskFile, open_regular
from onnxlens.core.files.external import location_of
from onnxlens.core.files.locations import real_path
from onnxlens.core.files.reading import read_model
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import TensorStore

MARK = b"\nonnxlens data file, version 1\n"  # ends each; a file without it is never removed
_TEXT_SUFFIXES = (".json", ".onnxjson", ".onnxtext", ".onnxtxt", ".pbtxt", ".prototxt", ".textproto", ".txtpb")


def data_names(model: Path) -> Iterator[str]:
    """model.onnx.data, model.onnx.1.data, model.onnx.2.data and so on."""
    yield f"{_stem(model)}.data"
    yield from (f"{_stem(model)}.{number}.data" for number in itertools.count(1))


def _stem(model: Path) -> str:
    """The model's name, as far as a location may spell it: UTF-8, not hidden, and with room for an ending."""
    name = model.name.replace("\\", "_").encode(errors="replace").replace(b"?", b"_")
    return name[:230].decode(errors="ignore").lstrip(".") or "model"


def remove_leftovers(model: Path, in_use: set[Path]) -> None:
    """Remove the data files that earlier saves to this path wrote and that no model in the folder refers to."""
    ours = files_named(model.parent, rf"{re.escape(_stem(model))}(\.\d+)?\.data")
    unused = {path for path in ours if path not in in_use and _has_mark(path)}
    if unused:
        for path in unused - needed_in(model.parent):
            remove_unless_busy(path)


def needed_in(folder: Path) -> set[Path]:
    """The real paths of all that the models in a folder refer to, whatever their extensions."""
    needed: set[Path] = set()
    for path in folder.iterdir():
        needed.update(real_path(folder / location) for location in _locations_in(path) if "\0" not in location)
    return needed


def is_model(path: Path) -> bool:
    try:
        file = DiskFile(path)
    except OSError:
        return False
    try:
        return diagnosis.begins_as_model(file)
    finally:
        file.close()


def _locations_in(path: Path) -> set[str]:
    try:
        if not os.path.isfile(path) or not (path.suffix.lower() in (".onnx", *_TEXT_SUFFIXES) or is_model(path)):  # noqa: PTH113
            return set()
        proto, skeleton = read_model(DiskFile(path), "It", TensorStore())
    except (OSError, LoadError):
        return set()
    return {location_of(tensor) for tensor in tensors_in(proto)} - {""} if b"location" in skeleton.data else set()


def _has_mark(path: Path) -> bool:
    try:
        with open_regular(path) as file:
            file.seek(-len(MARK), os.SEEK_END)
            return file.read(len(MARK)) == MARK
    except OSError:
        return False
