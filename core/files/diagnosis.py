"""Explaining why a file is not a model, or how it is damaged."""

import re
from itertools import islice

from onnx import ModelProto

from onnxlens.core.errors import LoadError
from onnxlens.core.graph.blobs import Blob
from onnxlens.core.graph.wire import LENGTH, VARINT, WireError, fields

HEAD = 4096


class MissingFileError(LoadError):
    """There is nothing at the path."""


class NotAModelError(LoadError):
    """The file is something else than an ONNX model."""


class DamagedModelError(LoadError):
    """The file begins as a model, but is cut off or broken."""


_NO_GRAPH = "it holds weights and no graph"
_EXPORT = "export the model with torch.onnx.export"
_SIGNATURES = {
    rb"version https://(git-lfs|hawser)": "a Git LFS pointer, not the model itself: fetch that with `git lfs pull`",
    rb"(?i)(\xef\xbb\xbf)?\s*(<\?xml.*?>\s*)?(<!--.*?-->\s*)?<(!doctype html|html|head|body)\b": (
        "an HTML page, not a model: the download probably fetched a web page and not the raw file"
    ),
    rb"....ORTM": "an .ort file, ONNX Runtime's own format: open the .onnx file that it was converted from",
    rb"....TFL3": "a TFLite model, not ONNX: convert it first, for example with tf2onnx",
    rb"GGUF": f"a GGUF file, not ONNX: {_NO_GRAPH}",
    rb'....\0\0\0\0\{\s*["}]': f"a safetensors file, not ONNX: {_NO_GRAPH}",
    rb"PK\x03\x04.*?/(constants\.pkl|code/)": f"a TorchScript archive from PyTorch, not ONNX: {_EXPORT}",
    rb"PK\x03\x04.*?data\.pkl|\x80[\x02-\x05](\x95.{8})?\x8a\x0a\x6c\xfc\x9c\x46": (
        f"a PyTorch checkpoint, not ONNX: {_NO_GRAPH}, so {_EXPORT}"
    ),
    rb"PK\x03\x04.{26}[^\0]*?\.npy": f"a NumPy .npz archive, not ONNX: {_NO_GRAPH}",
    rb"PK\x03\x04": "a ZIP archive, not ONNX: if there is a model in it, unpack that first",
    rb"\x1f\x8b|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar": "a compressed file or an archive: unpack it first",
    rb"\x93NUMPY": "a NumPy array, not a model: it holds one tensor and no graph",
    rb"\x89HDF": "an HDF5 file, as Keras writes, not ONNX",
    rb"\x80[\x02-\x05]": "a Python pickle, perhaps from PyTorch, not ONNX",
}
_NUMBERS = (ModelProto.IR_VERSION_FIELD_NUMBER, ModelProto.MODEL_VERSION_FIELD_NUMBER)
_MODEL_FIELDS = {
    (number, VARINT if number in _NUMBERS else LENGTH) for number in ModelProto.DESCRIPTOR.fields_by_number
}
_DATA_TYPE = (2, VARINT)  # This is a TensorProto's field. A model has text there.
_NODE = (1, LENGTH)  # This is a GraphProto's field. A model has a number there.


def head_of(source: Blob) -> bytes:
    return bytes(source.read(0, min(source.size, HEAD)))


def leading_fields(source: Blob) -> list[tuple[int, int]]:
    """Number and wire type of the first fields, as far as the file is a message at all."""
    found = []
    try:
        for number, kind, *_ in islice(fields(source.read, 0, source.size), 80):
            found.append((number, kind))
    except WireError:
        pass
    return found


def is_lone_tensor(source: Blob) -> bool:
    after_dims = [field for field in leading_fields(source) if field[0] != 1]
    return after_dims[:1] == [_DATA_TYPE]


def begins_as_model(source: Blob) -> bool:
    head = head_of(source)
    return bool(head) and set(leading_fields(source)[:2] or [divmod(head[0], 8)]) <= _MODEL_FIELDS


def has_graph(source: Blob) -> bool:
    return begins_as_model(source) and (ModelProto.GRAPH_FIELD_NUMBER, LENGTH) in leading_fields(source)


def other_format(source: Blob, subject: str) -> LoadError | None:
    """The error for a file whose first bytes show that it has another format."""
    head = head_of(source)
    if not head:
        return NotAModelError(f"{subject} is empty.")
    for signature, meaning in _SIGNATURES.items():
        if re.match(signature, head, re.DOTALL):
            return NotAModelError(f"{subject} is {meaning}.")
    return None


def why_unreadable(source: Blob, subject: str, error: WireError | None) -> LoadError:
    """The error for binary data in no known format. `error` is None if it parses, but has no graph."""
    if is_lone_tensor(source):
        return NotAModelError(f"{subject} is a lone ONNX tensor, not a model: it holds no graph.")
    if error is None and leading_fields(source)[:1] == [_NODE]:
        return NotAModelError(
            f"{subject} is a protobuf message but no ONNX model: perhaps a bare graph, or TensorFlow's."
        )
    if not begins_as_model(source):
        return NotAModelError(
            f"{subject} is not an ONNX model: if it is a model's data file, open the model beside it."
        )
    if error is None:
        return DamagedModelError(f"{subject} holds no graph: it may be cut off at byte {source.size:,}.")
    if error.needed is None:
        return DamagedModelError(f"{subject} begins as an ONNX model, but is damaged near byte {error.position:,}.")
    return DamagedModelError(
        f"{subject} is cut off at byte {source.size:,} of at least {error.needed:,}: "
        "the download or copy probably did not finish."
    )
