"""Values from files, in the type that a model expects."""

import csv
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from onnx import MapProto, OptionalProto, SequenceProto, TensorProto, numpy_helper

from onnxlens.core.errors import LoadError
from onnxlens.core.files.arrays.fitting import convert_exactly, fitting_shape
from onnxlens.core.files.arrays.image_decoding import decode_picture
from onnxlens.core.files.arrays.images import ImageOptions, fit_picture
from onnxlens.core.files.arrays.tables import read_table
from onnxlens.core.files.decoding import decode
from onnxlens.core.files.model_file import StrPath
from onnxlens.core.graph.elements import ELEMENTS, Array, Element, find_element
from onnxlens.core.graph.numerals import is_number, parse_numbers, parse_plain
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.wording import quoted

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".tif", ".tiff")
_TABLES = (".csv", ".tsv", ".txt")
_CONTAINERS: dict[str, tuple[Any, Any]] = {
    "sequence": (SequenceProto, numpy_helper.to_list),
    "optional": (OptionalProto, numpy_helper.to_optional),
    "map": (MapProto, numpy_helper.to_dict),
}


class _JsonDecimal(str):
    """A number in JSON, kept as it is spelled until its type is known, since a float would drop digits."""

    __slots__ = ()


@contextmanager
def _reading(path: Path, expected: ValueType = UNKNOWN) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, ValueError, TypeError, MemoryError, RecursionError, csv.Error) as error:
        reason = (error.strerror if isinstance(error, OSError) else None) or str(error) or "it is too large"
        purpose = "" if expected is UNKNOWN else f" as {expected}"
        raise LoadError(f"{quoted(str(path))} cannot be read{purpose}: {reason.rstrip('.')}.") from error
    except (DecodeError, zipfile.BadZipFile, zlib.error) as error:
        raise LoadError(f"{quoted(str(path))} is damaged, or is no {path.suffix} file.") from error


def read_array(path: StrPath) -> Array:
    """The one tensor in a file, in the type and shape that it has there. Raises LoadError."""
    array: Array = read_value(path)
    return array


def read_value(
    path: StrPath, expected: ValueType = UNKNOWN, *, name: str = "", image: ImageOptions | None = None
) -> Any:
    """A file's value as `expected`. Of a file with several, `name` chooses one. Raises LoadError."""
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix in IMAGE_SUFFIXES:
        return read_picture(path, expected, image or ImageOptions())(expected)
    with _reading(path, expected):
        if suffix in _TABLES:
            found: Any = read_table(decode(path.read_bytes()), expected, "\t" if suffix == ".tsv" else ",")
        elif suffix == ".pb":
            found = _read_proto(path, expected)[1]
        elif suffix in (".npy", ".npz", ".json"):
            found = _read_json(path) if suffix == ".json" else _read_numpy(path)
            if isinstance(found, dict) and (expected.kind != "map" or name in found):
                if name not in found and len(found) != 1:
                    raise ValueError(f"it holds {_listing(found)}, and none is named {quoted(name)}")
                found = found[name] if name in found else next(iter(found.values()))
        else:
            raise ValueError("its name must end in .npy, .npz, .pb, .json, .csv, or that of an image format")
        return _fitted(found, expected)


def read_picture(path: Path, expected: ValueType, options: ImageOptions) -> Callable[[ValueType], Any]:
    """A function that fits the picture to a type. It no longer needs the file. Both raise LoadError."""
    with _reading(path, expected):
        picture = decode_picture(path)

    def fit(kind: ValueType) -> Any:
        with _reading(path, kind):
            return _fitted(fit_picture(picture, kind, options), kind)

    return fit


def read_matching(path: Path, expected: Mapping[str, ValueType], name: str) -> dict[str, Any]:
    """Every expected value that a file holds by name. A file that names none of them is read as the value `name`."""
    if path.suffix.lower() in (".npz", ".json"):
        with _reading(path):
            found = _read_json(path) if path.suffix.lower() == ".json" else _read_numpy(path)
        is_one_map = expected[name].kind == "map" and isinstance(found, dict) and name not in found
        if isinstance(found, dict) and not is_one_map and expected.keys() & found.keys():
            return _fitted_by_name(path, {key: value for key, value in found.items() if key in expected}, expected)
    return {name: read_value(path, expected[name], name=name)}


def read_named(path: StrPath, expected: Mapping[str, ValueType]) -> dict[str, Any]:
    """The values in an .npz, a JSON object or a test-data folder, by name. `expected` is in the order of the inputs."""
    path = Path(path)
    with _reading(path):
        if path.is_dir():
            found = _read_test_data(path, expected)
        elif path.suffix.lower() in (".npz", ".json"):
            found = _read_json(path) if path.suffix.lower() == ".json" else _read_numpy(path)
        else:
            found = None
        if not isinstance(found, dict):
            raise ValueError("it does not name its values, so give it as NAME=FILE")
    return _fitted_by_name(path, found, expected)


def read_archive(path: Path, only: Collection[str] | None = None) -> dict[str, Array]:
    """The tensors of an .npz as they are there, or `only` those with these names. Raises LoadError."""
    with _reading(path):
        if path.suffix.lower() != ".npz" or not isinstance(found := _read_numpy(path, only), dict):
            raise ValueError("it is no .npz file")
    return _fitted_by_name(path, found, {})


def _fitted_by_name(path: Path, found: Mapping[str, Any], expected: Mapping[str, ValueType]) -> dict[str, Any]:
    values = {}
    for name, value in found.items():
        with _reading(path / name, expected.get(name, UNKNOWN)):
            values[name] = _fitted(value, expected.get(name, UNKNOWN))
    return values


def _listing(found: Mapping[str, Any]) -> str:
    return ", ".join(map(quoted, list(found)[:8])) or "nothing"


def _read_numpy(path: Path, only: Collection[str] | None = None) -> Any:
    with path.open("rb") as file:
        if file.read(4) not in (b"\x93NUM", b"PK\3\4", b"PK\5\6"):  # NumPy would take anything else for a pickle
            raise ValueError("it is no NumPy file")
        file.seek(0)
        found = np.load(file, allow_pickle=False)
        if isinstance(found, np.ndarray):
            return found
        return {name: found[name] for name in found if only is None or name in only}


def _read_json(path: Path) -> Any:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) != len(pairs):
            raise ValueError("it gives a name twice")
        return dict(pairs)

    try:
        return json.loads(decode(path.read_bytes()), object_pairs_hook=unique, parse_float=_JsonDecimal)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not valid JSON. {error}") from None


def _read_proto(path: Path, expected: ValueType) -> tuple[str, Any]:
    if expected.kind in _CONTAINERS:
        message, convert = _CONTAINERS[expected.kind]
        proto = message.FromString(path.read_bytes())
        _refuse_external(proto)
        return text(proto.name), convert(proto)
    tensor = TensorProto.FromString(path.read_bytes())
    _refuse_external(tensor)
    if tensor.data_type not in ELEMENTS:
        raise ValueError("it is no ONNX tensor")
    return text(tensor.name), TensorStore().tensor(tensor).array()


def _refuse_external(message: Any) -> None:
    if isinstance(message, TensorProto) and message.data_location == TensorProto.EXTERNAL:
        raise ValueError("its data is in another file")
    for field, value in message.ListFields():
        if field.message_type is not None:
            for item in [value] if hasattr(value, "ListFields") else value:
                _refuse_external(item)


def _read_test_data(folder: Path, expected: Mapping[str, ValueType]) -> dict[str, Any]:
    if (folder / "test_data_set_0").is_dir():
        folder /= "test_data_set_0"
    names, values = list(expected), {}
    for path in sorted(folder.iterdir()):
        if numbered := re.fullmatch(r"input_(\d+)\.pb", path.name):
            by_position = next(iter(names[int(numbered[1]) :]), path.stem)
            with _reading(path):
                name, value = _read_proto(path, expected.get(by_position, UNKNOWN))
            values[name if name in expected else by_position] = value
    if not values:
        raise ValueError("it has no files named input_0.pb, input_1.pb and so on")
    return values


def _fitted(found: Any, expected: ValueType) -> Any:
    inner = expected.inner or UNKNOWN
    if expected.kind == "optional":
        return None if found is None else _fitted(found, inner)
    if expected.kind == "sequence" and isinstance(found, list | np.ndarray):
        return [_fitted(item, inner) for item in found]
    if expected.kind == "map" and isinstance(found, dict):
        keys = _fitted(list(found), ValueType("tensor", expected.element)).tolist()
        return dict(zip(keys, _fitted(list(found.values()), ValueType("tensor", inner.element)), strict=True))
    wanted = ELEMENTS.get(expected.element)
    array = _as_array(found, wanted)
    if expected.shape is not None:
        if (shape := fitting_shape(array.shape, expected.shape)) is None:
            raise ValueError(f"its shape is {list(array.shape)}")
        array = array.reshape(shape)
    return array if wanted is None else convert_exactly(array, wanted.dtype)


def _as_array(found: Any, wanted: Element | None) -> Array:
    if isinstance(found, np.ndarray | np.generic):
        if (element := find_element(found.dtype)) is None:
            raise ValueError(f"it has the type {found.dtype}, which ONNX lacks")
        stored: Array = np.asarray(found)
        return np.asarray(np.char.decode(stored) if stored.dtype.kind == "S" else stored, element.dtype)
    cells = np.array(found, object)
    kinds = set(map(type, cells.flat))
    if kinds & {list, dict, type(None)}:
        raise ValueError(
            "its rows differ in length" if list in kinds else "it holds a null or an object among the values"
        )
    if kinds == {str} and (wanted is None or wanted.dtype == object):
        return cells
    if kinds == {bool}:
        return cells.astype(bool)
    if wrong := [cell for cell in cells.flat if type(cell) is str and not is_number(cell)]:
        raise ValueError(f"it holds {quoted(wrong[0])}, which is no number")
    parse = parse_numbers if kinds & {str, bool} else parse_plain
    return parse(list(map(str, cells.flat)), wanted).reshape(cells.shape)
