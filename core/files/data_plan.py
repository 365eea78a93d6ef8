"""Deciding where each external tensor's data goes in a save. Nothing here writes, and no plan overwrites a file."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onnx import TensorProto

from onnxlens.core.files.disk import DiskFile, FileBlob
from onnxlens.core.files.external import DataFiles, location_of
from onnxlens.core.files.leftovers import MARK, data_names
from onnxlens.core.files.locations import ForbiddenLocationError, locate
from onnxlens.core.graph.blobs import AbsentBlob, Blob, Piece, UnreadableError, chunks, total_size
from onnxlens.core.graph.tensors import TensorStore, clear_data
from onnxlens.core.wording import count, quoted

_PAGE = 4096
_WINDOWS_PAGE = 65536  # what a mapping's offset must be a multiple of there; worth it from _MAPPED bytes
_MAPPED = 2**20
_WASTE = 16 * 2**20  # unused bytes that are not worth the loss of a file's name and offsets
_REWRITTEN = ("location", "offset", "length", "checksum")

Key = Blob | bytes  # what stands for a tensor's data from one save to the next: its blob, or else a digest


@dataclass(frozen=True)
class Place:
    """Where an earlier save put some data."""

    location: str
    file: DiskFile
    offset: int
    is_copy: bool  # the file is the one that the data was opened in, or a copy of all of it


@dataclass
class _Data:
    """Bytes that one or more tensors share."""

    key: Key
    blob: Blob
    tensors: list[TensorProto]
    origin: str | None  # the location that they were opened with, unless they were edited or inline


class DataPlan:
    def __init__(
        self, target: Path, store: TensorStore, sources: DataFiles, places: dict[Key, Place], check: Callable[[], None]
    ) -> None:
        """`places` is what the last save left. `check` is called during long work and may raise to stop it."""
        self._target = target
        self._store = store
        self._sources = sources
        self._earlier = places
        self._check = check
        self._found: dict[tuple[str, DiskFile], bool] = {}
        self.writes: dict[Path, list[Piece]] = {}  # the files to create
        self.placed: dict[Key, tuple[str, int, bool]] = {}  # a Place without its file, for all data that can be read
        self._absent: dict[str, None] = {}  # locations that stay as they are, since their data cannot be read
        self.notes: list[str] = []

    def arrange(self, tensors: list[TensorProto], edited: bool) -> None:
        """Find a place for these tensors of a copy of the model, and make them refer to it."""
        travelling: dict[str, list[_Data]] = {}
        homeless: list[_Data] = []
        for data in self._gather(tensors):
            if self._stays(data):
                continue
            if data.origin is None:
                homeless.append(data)
            else:
                travelling.setdefault(data.origin, []).append(data)
        for location, group in travelling.items():
            if not self._bring_file(location, group, edited):
                homeless += group
        for location in self._absent:  # a short file comes along too: it is all that there is
            if location in self._sources.files and location not in travelling:
                self._bring_file(location, [], edited=False)
        if homeless:
            self._add_file(homeless)
        if self._absent:
            first, *others = self._absent
            more = f" and {count(len(others), 'other file')}" if others else ""
            self.notes.append(f"The model still refers to {quoted(first)}{more}, whose data could not be read.")

    def _gather(self, tensors: list[TensorProto]) -> list[_Data]:
        gathered: dict[Key, _Data] = {}
        for tensor in tensors:
            held = self._store.blob(tensor)
            if isinstance(held, AbsentBlob):
                self._absent[location_of(tensor)] = None
                continue
            blob = held or self._store.raw(tensor)
            if fault := blob.fault():
                raise UnreadableError(fault[1])
            key = held or hashlib.sha256(blob.read(0, blob.size)).digest()
            is_referred_to = held is not None and self._store.stored(tensor.raw_data) is None
            origin = location_of(tensor) if is_referred_to else None
            gathered.setdefault(key, _Data(key, blob, [], origin)).tensors.append(tensor)
        return list(gathered.values())

    def _stays(self, data: _Data) -> bool:
        """Use the data where it is, if that is in the target's folder."""
        if data.origin and self._is_there(data.origin, self._sources.files[data.origin]):
            self._keep(data, data.origin)
            return True
        place = self._earlier.get(data.key)
        if place is None or not self._is_there(place.location, place.file):
            return False
        if place.is_copy:
            self._keep(data, place.location)
        else:
            self._refer(data, place.location, place.offset)
        return True

    def _is_there(self, location: str, file: DiskFile) -> bool:
        if (location, file) not in self._found:
            path = self._path(location)
            self._found[location, file] = path is not None and file.is_at(path)
        return self._found[location, file]

    def _path(self, location: str) -> Path | None:
        try:
            path = locate(self._target.parent, location)
        except ForbiddenLocationError:
            return None
        return None if path == self._target else path

    def _bring_file(self, location: str, group: list[_Data], edited: bool) -> bool:
        """Copy a whole data file under its own name, unless that name is taken or an edit left it mostly unused."""
        file = self._sources.files[location]
        used = sum(data.blob.size for data in group)
        is_wasteful = edited and file.size - used > max(used, _WASTE) and location not in self._absent
        if is_wasteful or file.fault() or ".." in location.split("/"):
            return False
        if not (self._is_there(location, file) or self._claim(location, [file])):
            self.notes.append(f"A different {quoted(location)} is already in that folder, and was left as it is.")
            return False
        for data in group:
            self._keep(data, location)
        return True

    def _add_file(self, homeless: list[_Data]) -> None:
        pieces: list[Piece] = []
        offsets, end = [], 0
        for data in homeless:
            padding = -end % (_WINDOWS_PAGE if data.blob.size >= _MAPPED else _PAGE)
            pieces += [bytes(padding), data.blob]
            offsets.append(end + padding)
            end += padding + data.blob.size
        pieces.append(MARK)
        # A name that the model refers to in vain must not come to mean other data.
        vain = {*self._absent, *(set(self._sources.locations) - set(self._sources.files))}
        taken = {os.path.normpath(location).casefold() for location in (*vain, *(path.name for path in self.writes))}
        location = next(n for n in data_names(self._target) if n.casefold() not in taken and self._claim(n, pieces))
        for data, offset in zip(homeless, offsets, strict=True):
            self._refer(data, location, offset)

    def _claim(self, location: str, pieces: list[Piece]) -> bool:
        """Plan this file if its name is free. True also if a file of that name has this very content."""
        path = self._path(location)
        if path is None:
            return False
        if os.path.lexists(self._target.parent / location):
            return self._has_content(path, pieces)
        self.writes[path] = pieces
        return True

    def _has_content(self, path: Path, pieces: list[Piece]) -> bool:
        try:
            if not path.is_file() or path.stat().st_size != total_size(pieces):
                return False
            with path.open("rb") as file:
                for chunk in chunks(pieces):
                    self._check()
                    if file.read(len(chunk)) != bytes(chunk):
                        return False
        except OSError:
            return False
        return True

    def _keep(self, data: _Data, location: str) -> None:
        """The reference holds as it is spelled."""
        assert isinstance(data.blob, FileBlob)
        self.placed[data.key] = (location, data.blob.offset, True)

    def _refer(self, data: _Data, location: str, offset: int) -> None:
        self.placed[data.key] = (location, offset, False)
        for tensor in data.tensors:
            clear_data(tensor)
            others = [entry for entry in tensor.external_data if entry.key not in _REWRITTEN]
            tensor.ClearField("external_data")
            for key, value in (("location", location), ("offset", offset), ("length", data.blob.size)):
                tensor.external_data.add(key=key, value=str(value))
            tensor.external_data.extend(others)
            tensor.data_location = TensorProto.EXTERNAL
