"""Immutable runs of bytes that are kept outside the protos."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import numpy as np

from onnxlens.core.errors import LoadError
from onnxlens.core.graph.elements import Array

CHUNK = 4 * 2**20  # bytes that are held at a time while data is streamed

Fault = tuple[str, str]  # a problem code, and what is wrong


class UnreadableError(LoadError):
    """Bytes that cannot be had. `reason` is a clause, for a sentence that says whose they are."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason[:1].upper()}{reason[1:]}.")
        self.reason = reason


class Blob(ABC):
    size: int

    @abstractmethod
    def read(self, start: int, length: int) -> bytes | memoryview:
        """Exactly these bytes, or a LoadError that says why they cannot be had. Safe from any thread."""

    def fault(self) -> Fault | None:
        """Why reading would fail, as a code and a clause, found without reading."""
        return None


Piece = bytes | memoryview | Blob  # a file is written as a list of these


def total_size(pieces: Iterable[Piece]) -> int:
    return sum(piece.size if isinstance(piece, Blob) else len(piece) for piece in pieces)


def chunks(pieces: Iterable[Piece]) -> Iterator[bytes | memoryview]:
    for piece in pieces:
        blob = piece if isinstance(piece, Blob) else MemoryBlob(piece)
        for start in range(0, blob.size, CHUNK):
            yield blob.read(start, min(CHUNK, blob.size - start))


class MemoryBlob(Blob):
    def __init__(self, data: bytes | memoryview) -> None:
        self._data = memoryview(data).toreadonly()
        self.size = len(self._data)

    def read(self, start: int, length: int) -> memoryview:
        return self._data[start : start + length]


class AbsentBlob(Blob):
    """Stands for data that a tensor refers to and that is not to be had."""

    def __init__(self, size: int, code: str, reason: str) -> None:
        self.size = size
        self._fault = (code, reason)

    def read(self, start: int, length: int) -> bytes:
        raise UnreadableError(self._fault[1])

    def fault(self) -> Fault:
        return self._fault


class PatchedBlob(Blob):
    """Another blob with some bits overwritten. It costs memory only for the bytes that hold them."""

    def __init__(self, base: Blob, offsets: Array, masks: Array, bits: Array) -> None:
        """At each of the rising `offsets`, the byte's bits under the mask are replaced."""
        self._below = base if isinstance(base, PatchedBlob) else None
        self._base: Blob = base._base if isinstance(base, PatchedBlob) else base
        self._patch = (offsets, masks, bits)
        self.size = base.size

    def read(self, start: int, length: int) -> memoryview:
        patches = []
        layer: PatchedBlob | None = self
        while layer is not None:  # a loop, since every edit of a tensor adds a layer
            patches.append(layer._patch)
            layer = layer._below
        data = np.empty(length, np.uint8)
        for done in range(0, length, CHUNK):
            data[done : done + CHUNK] = np.frombuffer(
                self._base.read(start + done, min(CHUNK, length - done)), np.uint8
            )
        for offsets, masks, bits in reversed(patches):
            first, last = offsets.searchsorted((start, start + length))
            if first < last:
                places = offsets[first:last] - start
                data[places] = data[places] & ~masks[first:last] | bits[first:last]
        return data.data.toreadonly()

    def fault(self) -> Fault | None:
        return self._base.fault()
