"""Reading a model from a path, a stream, bytes or a proto, with its large tensors left in a store."""

import os
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import EncodeError
from onnx import ModelProto

from onnxlens.core.errors import LoadError
from onnxlens.core.files import diagnosis, text_forms
from onnxlens.core.files.diagnosis import MissingFileError, NotAModelError
from onnxlens.core.files.disk import DiskFile, cause
from onnxlens.core.files.parsing import parse_model
from onnxlens.core.files.skeleton import Skeleton, put_together, take_apart
from onnxlens.core.graph.blobs import Blob, MemoryBlob
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import LARGE, TensorStore
from onnxlens.core.graph.wire import WireError
from onnxlens.core.wording import one_line


def _quoted_path(path: Path) -> str:
    """A path for use inside a sentence."""
    return f"'{one_line(str(path))}'"


def open_path(path: Path) -> DiskFile:
    try:
        if path.is_dir():
            inside = sorted(each.name for each in path.iterdir() if each.suffix.lower() == ".onnx")
            hint = f": did you mean {_quoted_path(path / inside[0])}?" if inside else "."
            raise NotAModelError(f"{_quoted_path(path)} is a folder, not a model file{hint}")
        path.stat()  # This reports a loop of links, which resolving the path would not.
        return DiskFile(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        if os.path.lexists(path):
            raise MissingFileError(f"{_quoted_path(path)} is a link to a file that does not exist.") from None
        raise MissingFileError(f"There is no such file: {_quoted_path(path)}.") from None
    except OSError as error:
        raise LoadError(f"{_quoted_path(path)} cannot be opened: {cause(error)}.") from None


def read_stream(stream: BinaryIO) -> bytes:
    if not callable(getattr(stream, "read", None)):
        raise LoadError(
            f"A model comes from a path, bytes, a binary file or a ModelProto, not {type(stream).__name__}."
        )
    try:
        data = stream.read()
    except UnicodeDecodeError:
        data = None
    except (OSError, ValueError, EOFError) as error:
        raise LoadError(f"The stream cannot be read: {str(error).rstrip('.')}.") from None
    if not isinstance(data, bytes | bytearray | memoryview):
        raise LoadError("The stream gives no bytes: open the file in binary mode, with 'rb'.")
    return bytes(data)


def read_model(source: Blob, subject: str, store: TensorStore) -> tuple[ModelProto, Skeleton]:
    """`subject` is how an error's sentence begins."""
    failure = None
    try:
        if not diagnosis.is_lone_tensor(source):  # Some tensors would parse as a model.
            proto, skeleton = _read_binary(source, store)
            if proto.HasField("graph") or proto.functions or (proto.ir_version and proto.opset_import):
                return proto, skeleton
    except WireError as error:
        failure = error
    if known := diagnosis.other_format(source, subject):
        raise known
    if (parsed := text_forms.parse_text(source, subject)) is not None:
        return copy_model(parsed, store)
    raise diagnosis.why_unreadable(source, subject, failure)


def copy_model(model: ModelProto, store: TensorStore) -> tuple[ModelProto, Skeleton]:
    try:
        return _read_binary(MemoryBlob(model.SerializeToString()), store)
    except (EncodeError, ValueError):  # It is over 2 GiB, as a large model is after onnx.load.
        return _copy_huge_model(model, store)


def _copy_huge_model(model: ModelProto, store: TensorStore) -> tuple[ModelProto, Skeleton]:
    copy = ModelProto()
    copy.CopyFrom(model)
    for tensor in tensors_in(copy):
        if len(data := tensor.raw_data) >= LARGE:
            tensor.raw_data = store.add(MemoryBlob(data))
    try:
        data = copy.SerializeToString()
    except (EncodeError, ValueError):
        raise LoadError("Protobuf cannot copy this ModelProto: it is too large or too deeply nested.") from None
    return parse_model(data), Skeleton(data, put_together(data, store), [])


def _read_binary(source: Blob, store: TensorStore) -> tuple[ModelProto, Skeleton]:
    skeleton = take_apart(source, store)
    try:
        return parse_model(skeleton.data), skeleton
    except WireError as error:
        raise WireError(skeleton.file_position(error.position)) from None
