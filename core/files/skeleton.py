"""A model file without its large tensor data: taking that data out by stepping over it, and putting it back."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, islice

from google.protobuf.message import DecodeError
from onnx import AttributeProto, TensorProto

from onnxlens.core.files import limits
from onnxlens.core.files.disk import DiskFile, FileBlob
from onnxlens.core.graph import packing
from onnxlens.core.graph.blobs import Blob, MemoryBlob, Piece, total_size
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.tensor_fields import ROUTES, TENSOR
from onnxlens.core.graph.tensors import LARGE, RAW_DATA, TensorStore, element_count
from onnxlens.core.graph.varints import VarintBlob
from onnxlens.core.graph.wire import LENGTH, Field, WireError, fields, header

LARGE_VARINTS = 2**16  # Shorter runs of varints are parsed at once, since only that tells how many they are.
_MODEL = "ModelProto"
_DATA = {TensorProto.DESCRIPTOR.fields_by_name[name].number: name for name in packing.DATA_FIELDS}
_FIXED_WIDTHS = {"float_data": 4, "double_data": 8}
_MAX_TENSOR_FIELDS = 256  # More fields mean strings or unpacked numbers, which protobuf parses faster.
_PLAIN_LISTS = (
    AttributeProto.FLOATS_FIELD_NUMBER,
    AttributeProto.INTS_FIELD_NUMBER,
    AttributeProto.STRINGS_FIELD_NUMBER,
)
_SINGULAR = ("t", "sparse_tensor", "values", "indices")

# Bytes of the skeleton, and what the file has in their place if that is something else.
_Part = tuple[bytes | memoryview, Piece | None]


@dataclass(frozen=True)
class Skeleton:
    data: bytes  # This is a ModelProto with tokens for its large tensors.
    original: list[Piece]  # These pieces make up the file, byte for byte.
    lengths: list[int]  # Each of those pieces takes this many bytes in `data`.

    def file_position(self, position: int) -> int:
        """Where in the file a byte of `data` came from."""
        passed = bisect_right(list(accumulate(self.lengths)), position)
        return position - sum(self.lengths[:passed]) + total_size(self.original[:passed])


def take_apart(source: Blob, store: TensorStore) -> Skeleton:
    """Raises WireError where the bytes are no message, and LimitError."""
    parts = _TensorDataRemover(source, store).message(_MODEL, 0, source.size, 0) or [
        _unchanged_part(source, 0, source.size)
    ]
    data = b"".join(part for part, _ in parts)
    original: list[Piece] = []
    position = 0
    for part, replaced in parts:
        original.append(memoryview(data)[position : position + len(part)] if replaced is None else replaced)
        position += len(part)
    return Skeleton(data, original, [len(part) for part, _ in parts])


def _unchanged_part(source: Blob, start: int, stop: int) -> _Part:
    if stop - start > limits.MAX_MESSAGE_BYTES:
        raise limits.LimitError("The model takes more than protobuf's limit of 2 GiB, even without its weights.")
    return (source.read(start, stop - start) if stop > start else b"", None)


class _TensorDataRemover:
    """Its methods give the parts of a message, or None to leave that message to protobuf as it is."""

    def __init__(self, source: Blob, store: TensorStore) -> None:
        self._source = source
        self._store = store
        self._nodes = 0
        self._entries = 0

    def message(self, kind: str, start: int, end: int, depth: int) -> list[_Part] | None:
        if depth > limits.MAX_MESSAGE_DEPTH:
            raise limits.too_deep()
        if kind == TENSOR:
            return self._tensor(start, end)
        parts: list[_Part] = []
        for inner, (number, _, tag, value, stop) in self._large_fields(kind, start, end):
            try:
                found = self.message(inner, value, stop, depth + 1)
            except WireError as error:
                # The field around it is whole, so the file is damaged and not cut off.
                raise WireError(error.position) from None
            if found:
                length = sum(len(part) for part, _ in found)
                parts += [
                    _unchanged_part(self._source, start, tag),
                    (header(number, length), self._bytes(tag, value)),
                    *found,
                ]
                start = stop
        return [*parts, _unchanged_part(self._source, start, end)] if parts else None

    def _large_fields(self, kind: str, start: int, end: int) -> list[tuple[str, Field]]:
        """Those that may have a large tensor inside, with their message types."""
        routes, large, seen = ROUTES[kind], [], set()
        for field in fields(self._source.read, start, end):
            self._entries += 1
            if self._entries > limits.MAX_ENTRIES:
                raise limits.LimitError(f"The model has more than the limit of {limits.MAX_ENTRIES:,} entries.")
            route = routes.get(field[0])
            if route is None or field[1] != LENGTH:
                if kind == "AttributeProto" and field[0] in _PLAIN_LISTS:
                    return []  # A tree ensemble has millions of these.
                continue
            name, inner = route
            if name == "node":
                self._nodes += 1
                if self._nodes > limits.MAX_NODES:
                    raise limits.too_many_nodes()
            elif name in _SINGULAR:
                if name in seen:
                    return []  # Protobuf merges the two, and would not merge their tokens.
                seen.add(name)
            if field[4] - field[3] >= LARGE:
                large.append((inner, field))
        return large

    def _tensor(self, start: int, end: int) -> list[_Part] | None:
        found = list(islice(fields(self._source.read, start, end), _MAX_TENSOR_FIELDS))
        data = [field for field in found if field[0] in _DATA]
        if len(data) != 1 or len(found) == _MAX_TENSOR_FIELDS:
            return None
        number, kind, tag, value, stop = data[0]
        if kind != LENGTH or stop - value < LARGE:
            return None
        before, after = _unchanged_part(self._source, start, tag), _unchanged_part(self._source, stop, end)
        try:
            rest = TensorProto.FromString(b"".join((before[0], after[0])))
        except DecodeError:
            raise WireError(start) from None
        content = self._slice(value, stop)
        raw = _as_raw(rest, _DATA[number], content)
        if raw is None:
            return None
        token = self._store.add(raw, None if number == RAW_DATA else (number, content))
        return [before, (header(RAW_DATA, len(token)), self._bytes(tag, value)), (token, content), after]

    def _bytes(self, start: int, stop: int) -> bytes:
        return bytes(self._source.read(start, stop - start))

    def _slice(self, start: int, stop: int) -> Blob:
        if isinstance(self._source, DiskFile):
            return FileBlob(self._source, start, stop - start)
        return MemoryBlob(self._source.read(start, stop - start))


def _as_raw(tensor: TensorProto, field: str, content: Blob) -> Blob | None:
    """A field's content as raw bytes. None for odd tensors, whose faults are plainer with the data in the proto."""
    if tensor.data_location == TensorProto.EXTERNAL or tensor.data_type == TensorProto.STRING:
        return None
    if field == "raw_data":
        return content
    if tensor.data_type not in ELEMENTS or field != packing.typed_field(tensor.data_type):
        return None
    if field in _FIXED_WIDTHS:
        return None if content.size % _FIXED_WIDTHS[field] else content
    if content.size < LARGE_VARINTS:
        return None
    return VarintBlob(content, ELEMENTS[tensor.data_type], element_count(tensor.dims))


def put_together(data: bytes, store: TensorStore) -> list[Piece]:
    """The file for a skeleton that protobuf serialised: each token gives way to the field that it stands for."""
    view = memoryview(data)
    read = MemoryBlob(data).read

    def message(kind: str, start: int, end: int) -> list[Piece]:
        if kind == TENSOR:
            return tensor(start, end)
        pieces: list[Piece] = []
        for number, wire_type, tag, value, stop in fields(read, start, end):
            if wire_type == LENGTH and number in ROUTES[kind] and data.find(store.prefix, value, stop) >= 0:
                inner = message(ROUTES[kind][number][1], value, stop)
                pieces += [view[start:tag], header(number, total_size(inner)), *inner]
                start = stop
        return [*pieces, view[start:end]]

    def tensor(start: int, end: int) -> list[Piece]:
        found = list(fields(read, start, end))
        for number, wire_type, tag, value, stop in found:
            if (number, wire_type) == (RAW_DATA, LENGTH) and (stored := store.stored(data[value:stop])):
                field, content = stored
                place = min(tag, next(each[2] for each in found if each[0] >= min(field, RAW_DATA)))
                return [view[start:place], header(field, content.size), content, view[place:tag], view[stop:end]]
        return [view[start:end]]

    return message(_MODEL, 0, len(data)) if store.prefix in data else [data]
