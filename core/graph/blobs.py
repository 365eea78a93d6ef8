"""Immutable runs of bytes that are kept outside the protos."""

from abc import ABC, abstractmethod


class Blob(ABC):
    size: int

    @abstractmethod
    def read(self, start: int, length: int) -> bytes | memoryview:
        """Exactly these bytes, or a LoadError that says why they cannot be had. Safe from any thread."""


class MemoryBlob(Blob):
    def __init__(self, data: bytes | memoryview) -> None:
        self._data = memoryview(data).toreadonly()
        self.size = len(self._data)

    def read(self, start: int, length: int) -> memoryview:
        return self._data[start : start + length]


class PatchedBlob(Blob):
    """Another blob with some runs overwritten. It costs memory only for those runs."""

    def __init__(self, base: Blob, patches: list[tuple[int, bytes]]) -> None:
        self.base = base
        self.patches = patches
        self.size = base.size

    def read(self, start: int, length: int) -> memoryview:
        layers: list[PatchedBlob] = []
        blob: Blob = self
        while isinstance(blob, PatchedBlob):  # a loop, since every edit of a tensor adds a layer
            layers.append(blob)
            blob = blob.base
        data = bytearray(blob.read(start, length))
        for layer in reversed(layers):
            for offset, patch in layer.patches:
                first, last = max(offset, start), min(offset + len(patch), start + length)
                if first < last:
                    data[first - start : last - start] = patch[first - offset : last - offset]
        return memoryview(data).toreadonly()
