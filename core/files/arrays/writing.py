"""Values to files. Each file is written whole or not at all."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import numpy_helper

from onnxlens.core.errors import SaveError
from onnxlens.core.files.arrays.tables import table_text
from onnxlens.core.files.atomic import saving, write_atomically
from onnxlens.core.files.model_file import StrPath
from onnxlens.core.graph.elements import Array
from onnxlens.core.wording import quoted


def write_array(path: StrPath, array: Array) -> None:
    """Write .npy, .csv or .pb, as the name ends. Raises SaveError."""
    match Path(path).suffix.lower():
        case ".npy":
            data = _npy(array)
        case ".csv":
            data = table_text(array if array.dtype == object else _portable(array)).encode(errors="surrogateescape")
        case ".pb":
            data = _proto("", array)
        case _:
            raise SaveError(f"{quoted(str(path))} cannot be written: its name must end in .npy, .csv or .pb.")
    write_atomically(path, data)


def write_named(path: StrPath, values: Mapping[str, Any], comment: str = "") -> None:
    """Write an .npz. A sequence's items are 'name.0' and so on, and a map is 'name.keys' and 'name.values'."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.comment = comment.encode()[-zipfile.ZIP_MAX_COMMENT :]
        pending, written = list(values.items()), set()
        for name, value in pending:
            if isinstance(value, list):
                pending += [(f"{name}.{position}", item) for position, item in enumerate(value)]
            elif isinstance(value, dict):
                pending += [(f"{name}.keys", np.array(list(value))), (f"{name}.values", np.array(list(value.values())))]
            elif value is not None:
                if name in written or "\0" in name:
                    raise SaveError(f"{quoted(str(path))} cannot be written: it cannot hold the name {quoted(name)}.")
                written.add(name)
                archive.writestr(zipfile.ZipInfo(f"{name}.npy"), _npy(value))
    write_atomically(path, buffer.getvalue())


def write_test_data(folder: StrPath, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> None:
    """Write input_0.pb, output_0.pb and so on, as onnx's test data has them."""
    with saving(Path(folder)):
        Path(folder).mkdir(parents=True, exist_ok=True)
    for side, values in (("input", inputs), ("output", outputs)):
        for position, (name, value) in enumerate(values.items()):
            write_atomically(Path(folder, f"{side}_{position}.pb"), _proto(name, value))


def _portable(array: Array) -> Array:
    """In a type that plain NumPy has, with the same values."""
    if array.dtype == object:
        return array.astype(str)
    if array.dtype.isbuiltin == 2:  # It is one of ml_dtypes.
        return array.astype(np.float32 if "float" in array.dtype.name else np.int8)
    return array


def _npy(array: Array) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, _portable(array), allow_pickle=False)
    return buffer.getvalue()


def _proto(name: str, value: Any) -> bytes:
    converters: dict[type, Any] = {
        list: numpy_helper.from_list,
        dict: numpy_helper.from_dict,
        type(None): numpy_helper.from_optional,
    }
    encoded: bytes = converters.get(type(value), numpy_helper.from_array)(value, name).SerializeToString()
    return encoded
