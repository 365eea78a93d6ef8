"""Deciding where each external tensor's data goes in a save. Nothing here writes, and no plan overwrites a file."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onnx import TensorProto

from onnxlens.core.files.data_file_cleanup import MARK, data_names
from onnxlens.core.files.disk import DiskFile, FileBlob
from onnxlens.core.files.external import DataFiles, location_of
from onnxlens.core.files.locations import ForbiddenLocationError, locate
from onnxlens.core.graph.blobs import AbsentBlob, Blob, Piece, UnreadableError, chunks, total_size
from onnxlens.core.graph.tensors import TensorStore, clear_data
from onnxlens.core.wording import count, quoted

_PAGE = 4096
# Windows maps a file only at multiples of this. Tensors of _MAPPED bytes or more are aligned to it.
_WINDOWS_PAGE = 65536
_MAPPED = 2**20
_WASTE = 16 * 2**20  # A data file with fewer unused bytes than this is copied whole, to keep its name and offsets.
_REWRITTEN = ("location", "offset", "length", "checksum")

DataKey = Blob | bytes  # A tensor's data is known from one save to the next by its blob, or else by a digest.


@dataclass(frozen=True)
class SavedLocation:
    """Where an earlier save put some data."""

    location: str
    file: DiskFile
    offset: int
    is_copy: bool  # The file is the one that the data was opened in, or a copy of all of it.


@dataclass
class _SharedData:
    """Bytes that one or more tensors share."""

    key: DataKey
    blob: Blob
    tensors: list[TensorProto]
    origin: str | None  # This is their location when opened, or None if they were edited or inline.


class DataPlan:
    def __init__(
        self,
        target: Path,
        store: TensorStore,
        sources: DataFiles,
        places: dict[DataKey, SavedLocation],
        check: Callable[[], None],
    ) -> None:
        """`places` is what the last save left. `check` is called during long work and may raise to stop it."""
        self._target = target
        self._store = store
        self._sources = sources
        self._earlier = places
        self._check = check
        self._found: dict[tuple[str, DiskFile], bool] = {}
        self.writes: dict[Path, list[Piece]] = {}  # These are the files to create.
        # All data that can be read gets the location, offset and `is_copy` of a SavedLocation.
        self.placed: dict[DataKey, tuple[str, int, bool]] = {}
        self._absent: dict[str, None] = {}  # These locations stay as they are, since their data cannot be read.
        self.notes: list[str] = []

    def arrange(self, tensors: list[TensorProto], edited: bool) -> None:
        """Find a place for these tensors of a copy of the model, and make them refer to it."""
        to_copy: dict[str, list[_SharedData]] = {}
        for_new_file: list[_SharedData] = []
        for data in self._group_by_data(tensors):
            if self._keep_in_place(data):
                continue
            if data.origin is None:
                for_new_file.append(data)
            else:
                to_copy.setdefault(data.origin, []).append(data)
        for location, group in to_copy.items():
            if not self._copy_file(location, group, edited):
                for_new_file += group
        for location in self._absent:  # A data file that is too short is copied too, since there is no better one.
            if location in self._sources.files and location not in to_copy:
                self._copy_file(location, [], edited=False)
        if for_new_file:
            self._add_file(for_new_file)
        if self._absent:
            first, *others = self._absent
            more = f" and {count(len(others), 'other file')}" if others else ""
            self.notes.append(f"The model still refers to {quoted(first)}{more}, whose data could not be read.")

    def _group_by_data(self, tensors: list[TensorProto]) -> list[_SharedData]:
        import hashlib

        gathered: dict[DataKey, _SharedData] = {}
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
            gathered.setdefault(key, _SharedData(key, blob, [], origin)).tensors.append(tensor)
        return list(gathered.values())

    def _keep_in_place(self, data: _SharedData) -> bool:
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

    def _copy_file(self, location: str, group: list[_SharedData], edited: bool) -> bool:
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

    def _add_file(self, for_new_file: list[_SharedData]) -> None:
        pieces: list[Piece] = []
        offsets, end = [], 0
        for data in for_new_file:
            padding = -end % (_WINDOWS_PAGE if data.blob.size >= _MAPPED else _PAGE)
            pieces += [bytes(padding), data.blob]
            offsets.append(end + padding)
            end += padding + data.blob.size
        pieces.append(MARK)
        # The new file must not take the name of a missing file that the model still refers to.
        missing = {*self._absent, *(set(self._sources.locations) - set(self._sources.files))}
        taken = {os.path.normpath(location).casefold() for location in (*missing, *(path.name for path in self.writes))}
        location = next(n for n in data_names(self._target) if n.casefold() not in taken and self._claim(n, pieces))
        for data, offset in zip(for_new_file, offsets, strict=True):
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

    def _keep(self, data: _SharedData, location: str) -> None:
        """Leaves the tensors' reference to their data unchanged."""
        assert isinstance(data.blob, FileBlob)
        self.placed[data.key] = (location, data.blob.offset, True)

    def _refer(self, data: _SharedData, location: str, offset: int) -> None:
        self.placed[data.key] = (location, offset, False)
        for tensor in data.tensors:
            clear_data(tensor)
            others = [entry for entry in tensor.external_data if entry.key not in _REWRITTEN]
            tensor.ClearField("external_data")
            for key, value in (("location", location), ("offset", offset), ("length", data.blob.size)):
                tensor.external_data.add(key=key, value=str(value))
            tensor.external_data.extend(others)
            tensor.data_location = TensorProto.EXTERNAL
