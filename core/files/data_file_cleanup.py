"""The data files that we write: their names, their mark, and their removal once no model needs them."""

import contextlib
import itertools
import os
import re
from collections.abc import Hashable, Iterator
from pathlib import Path

from onnxlens.core.errors import LoadError
from onnxlens.core.files import diagnosis
from onnxlens.core.files.diagnosis import DamagedModelError, NotAModelError
from onnxlens.core.files.disk import DiskFile, open_regular
from onnxlens.core.files.external import external_tensors, location_of
from onnxlens.core.files.locations import real_path
from onnxlens.core.files.reading import read_model
from onnxlens.core.files.skeleton import take_apart
from onnxlens.core.files.temporary_files import files_named, remove_unless_busy
from onnxlens.core.files.text_forms import TEXT_SUFFIXES
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.wire import WireError

# This ends each data file that we write. A file without it is never removed.
MARK = b"\nonnxlens data file, version 1\n"


def data_names(model: Path) -> Iterator[str]:
    """model.onnx.data, model.onnx.1.data, model.onnx.2.data and so on."""
    yield f"{_stem(model)}.data"
    yield from (f"{_stem(model)}.{number}.data" for number in itertools.count(1))


def _stem(model: Path) -> str:
    """The model's name, changed to make a valid location: UTF-8, not hidden, and with room for a suffix."""
    name = re.sub(rb"[\\:?]", b"_", model.name.encode(errors="replace"))
    return name[:230].decode(errors="ignore").lstrip(".") or "model"


def remove_unused_data_files(model: Path, in_use: set[Path]) -> None:
    """Remove the data files that earlier saves to this path wrote and that no model in the folder refers to."""
    ours = files_named(model.parent, rf"{re.escape(_stem(model))}(\.\d+)?\.data")
    used = set(map(_identity, in_use))
    unused = [path for path in ours if _identity(path) not in used and _has_mark(path)]
    if unused:
        with contextlib.suppress(OSError, LoadError):  # A model that we cannot read may need any of them.
            needed = _needed_in(model.parent)
            for path in unused:
                if _identity(path) not in needed:
                    remove_unless_busy(path)


def is_data_file(path: Path) -> bool:
    """Whether this is no model, and a model in its folder refers to it."""
    try:
        return path.stat().st_size > 0 and not _is_binary_model(path) and _identity(path) in _needed_in(path.parent)
    except (OSError, LoadError):
        return False


def belongs_to_a_model(path: Path) -> bool:
    if not path.is_file() or not _is_binary_model(path):
        return is_data_file(path)
    with contextlib.closing(DiskFile(path)) as file:
        return not diagnosis.is_lone_tensor(file)


def _identity(path: Path) -> Hashable:
    """The same for every spelling of a path, such as those that differ in case on macOS and Windows."""
    with contextlib.suppress(OSError):
        if (status := path.stat()).st_ino:  # Some network volumes have no inode numbers.
            return status.st_dev, status.st_ino
    return str(real_path(path)).casefold()


def _needed_in(folder: Path) -> set[Hashable]:
    """All files that the models in a folder refer to, whatever their extensions."""
    needed: set[Hashable] = set()
    for path in folder.iterdir():
        if path.is_file() and (path.suffix.lower() in (".onnx", *TEXT_SUFFIXES) or _is_binary_model(path)):
            needed.update(_identity(folder / location) for location in _locations_in(path) if "\0" not in location)
    return needed


def _is_binary_model(path: Path) -> bool:
    try:
        with contextlib.closing(DiskFile(path)) as file:
            return diagnosis.has_graph(file)
    except (OSError, LoadError):
        return False


def _locations_in(path: Path) -> set[str]:
    try:
        with contextlib.closing(DiskFile(path)) as file:
            if diagnosis.has_graph(file) and b"location" not in take_apart(file, TensorStore()).data:
                return set()  # It has no external data, and parsing it would take many times the memory.
            proto, _ = read_model(file, "It", TensorStore())
    except (NotAModelError, DamagedModelError, WireError):
        return set()
    return set(map(location_of, external_tensors(proto)))


def _has_mark(path: Path) -> bool:
    try:
        with open_regular(path) as file:
            file.seek(-len(MARK), os.SEEK_END)
            return file.read(len(MARK)) == MARK
    except OSError:
        return False
