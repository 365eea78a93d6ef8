"""Raw bytes out of a large `int32_data`, `int64_data` or `uint64_data` that was left in its file."""

from bisect import bisect_left, bisect_right

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto

from onnxlens.core.graph import packing
from onnxlens.core.graph.blobs import Blob, Fault, UnreadableError
from onnxlens.core.graph.elements import Array, Element
from onnxlens.core.graph.wire import header

_BLOCK = 2**18
_LONGEST_VARINT = 10


class VarintBlob(Blob):
    """Varints differ in length, so the first read counts them block by block. Later ones decode only their blocks."""

    def __init__(self, stored: Blob, element: Element, count: int) -> None:
        self._stored = stored
        self._element = element
        self._field = packing.typed_field(element.code)
        self._entries = packing.entry_count(element, count)
        self._blocks: tuple[list[int], list[int]] | None = None  # where each begins, in bytes and in entries
        self.size = packing.raw_size(element, count)

    def fault(self) -> Fault | None:
        needed = f"its dims need {self._entries:,} entries of {self._field}"
        if self._blocks and self._blocks[1][-1] != self._entries:
            return "data-size", f"{needed}, but it has {self._blocks[1][-1]:,}"
        if not self._entries <= self._stored.size <= self._entries * _LONGEST_VARINT:
            return "data-size", f"{needed}, which cannot be what its {self._stored.size:,} bytes hold"
        return self._stored.fault()

    def read(self, start: int, length: int) -> memoryview:
        self._blocks = self._blocks or self._count()
        if fault := self.fault():
            raise UnreadableError(fault[1])
        # A unit is the fewest entries that make whole bytes.
        entries, width = (4, 3) if self._element.bits == 6 else (1, max(self._element.bits // 8, 1))
        first, last = start // width, -(-(start + length) // width)
        decoded = self._decode(*self._blocks, first * entries, min(last * entries, self._entries))
        return packing.entries_to_raw(self._element, decoded)[start - first * width :][:length].toreadonly()

    def _count(self) -> tuple[list[int], list[int]]:
        offsets, counts = [0], [0]
        while offsets[-1] < self._stored.size:
            block = self._stored.read(offsets[-1], min(_BLOCK, self._stored.size - offsets[-1]))
            ends = np.flatnonzero(np.frombuffer(block, np.uint8) < 0x80)
            if not ends.size:
                raise UnreadableError(f"its {self._field} is damaged")
            offsets.append(offsets[-1] + int(ends[-1]) + 1)
            counts.append(counts[-1] + ends.size)
        return offsets, counts

    def _decode(self, offsets: list[int], counts: list[int], start: int, stop: int) -> Array:
        number = TensorProto.DESCRIPTOR.fields_by_name[self._field].number
        parts = [packing.entries_of(TensorProto(), self._field)]
        for block in range(bisect_right(counts, start) - 1, bisect_left(counts, stop)):
            data = self._stored.read(offsets[block], offsets[block + 1] - offsets[block])
            try:
                entries = packing.entries_of(TensorProto.FromString(header(number, len(data)) + data), self._field)
            except DecodeError:
                raise UnreadableError(f"its {self._field} is damaged") from None
            parts.append(entries[max(start - counts[block], 0) : stop - counts[block]])
        return np.concatenate(parts)
