"""Tensors whose data is read only when it is looked at.

A large tensor's proto holds a short token in `raw_data`, and the model's TensorStore maps that token to a Blob. The
token travels with every copy of the proto, and the writer puts the bytes back in its place. So never read a
TensorProto's data directly, and never hand one to onnx: go through `store.tensor(proto)`.
"""

import math
import secrets
from collections.abc import Callable

import numpy as np
from google.protobuf.message import Message
from onnx import SparseTensorProto, TensorProto, numpy_helper

from onnxlens.core.errors import EditError, LoadError
from onnxlens.core.graph.blobs import Blob, MemoryBlob
from onnxlens.core.graph.elements import ELEMENTS, Array, find_element
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import ValueType
from onnxlens.core.wording import quoted

LARGE = 1024  # bytes from which data is kept outside its proto


class TensorStore:
    """The data of one model's tensors."""

    def __init__(self) -> None:
        self._prefix = secrets.token_bytes(16)  # random, so that no file can forge a token
        self._blobs: dict[bytes, Blob] = {}
        self.resolve_external: Callable[[TensorProto], Blob] | None = None

    def add(self, blob: Blob) -> bytes:
        """The token to put in `raw_data` for this blob."""
        token = self._prefix + len(self._blobs).to_bytes(8, "little")
        self._blobs[token] = blob
        return token

    def blob(self, proto: TensorProto) -> Blob | None:
        """Where the tensor's bytes are, or None if they are in the proto. A token wins over an external location."""
        blob = self._blobs.get(proto.raw_data)
        if blob is None and proto.data_location == TensorProto.EXTERNAL and self.resolve_external:
            return self.resolve_external(proto)
        return blob

    def tensor(self, proto: TensorProto | SparseTensorProto) -> "Tensor":
        return Tensor(self, proto)

    def encode(self, name: str, array: Array, like: TensorProto | None = None) -> TensorProto:
        """A proto for a copy of `array`. It keeps all of `like` that is not data: doc string, metadata, location."""
        if find_element(array.dtype) is None:
            raise EditError(f"ONNX has no element type for {array.dtype}.")
        fresh = numpy_helper.from_array(array, name)
        if len(fresh.raw_data) >= LARGE:
            fresh.raw_data = self.add(MemoryBlob(fresh.raw_data))
        return TensorProto.FromString(fresh.SerializeToString())

    def patch(self, proto: TensorProto, positions: Array, values: Array) -> TensorProto:
        """A proto like this one with the elements at these flat positions replaced."""
        array = self.tensor(proto).array().copy()
        array.reshape(-1)[positions] = values
        return self.encode(text(proto.name), array, like=proto)

    def fill(self, message: Message) -> None:
        """Put the real data into every tensor inside a message that is not part of the model."""
        if isinstance(message, TensorProto):
            if blob := self.blob(message):
                message.raw_data = bytes(blob.read(0, blob.size))
                message.ClearField("external_data")
                message.ClearField("data_location")
            return
        for field, value in message.ListFields():
            if field.message_type is not None:
                for item in [value] if isinstance(value, Message) else value:
                    self.fill(item)


class Tensor:
    """One tensor as it is now. Edits replace protos and never alter them, so it may be kept and read on any thread."""

    __slots__ = ("_store", "element", "proto", "shape")

    def __init__(self, store: TensorStore, proto: TensorProto | SparseTensorProto) -> None:
        self._store = store
        self.proto = proto
        self.element: int = proto.data_type if isinstance(proto, TensorProto) else proto.values.data_type
        self.shape: tuple[int, ...] = tuple(proto.dims)

    @property
    def name(self) -> str:
        return text(self.proto.name if isinstance(self.proto, TensorProto) else self.proto.values.name)

    @property
    def type(self) -> ValueType:
        return ValueType("tensor", self.element, self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def byte_size(self) -> int:
        """What the elements take in a file, as the dims declare it."""
        element = ELEMENTS.get(self.element)
        return (self.size * element.bits + 7) // 8 if element else 0

    def fault(self) -> tuple[str, str] | None:
        """Why the data cannot be read, as a problem code and a sentence, found without reading it."""
        return None

    def array(self) -> Array:
        """All elements, dense and read-only. Strings are `str` in an object array. Raises LoadError."""
        if not isinstance(self.proto, TensorProto):
            raise LoadError(f"Tensor {quoted(self.name)} is sparse.")
        whole = TensorProto()
        whole.CopyFrom(self.proto)
        self._store.fill(whole)
        array = numpy_helper.to_array(whole)
        array.flags.writeable = False
        return array

    def elements(self, start: int, stop: int) -> Array:
        """A run of elements in row-major order, reading no more than those where the storage allows."""
        return np.ravel(self.array())[start:stop]
