"""An open model, the files that it was read from, and saving it."""

import contextlib
import os
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from onnx import ModelProto

from onnxlens.core.files import limits, reading
from onnxlens.core.files.atomic import destination, save_error, saving
from onnxlens.core.files.data_file_cleanup import is_data_file
from onnxlens.core.files.disk import DiskFile, FileBlob, Stamp
from onnxlens.core.files.external import DataFiles, external_tensors
from onnxlens.core.files.locations import folders_of, real_path
from onnxlens.core.files.parsing import parse_model
from onnxlens.core.files.saver import Saver
from onnxlens.core.files.skeleton import Skeleton
from onnxlens.core.files.text_forms import TEXT_SUFFIXES
from onnxlens.core.graph.blobs import MemoryBlob
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.graph.spelling import restore_spelling
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.progress import Progress
from onnxlens.core.wording import quoted

StrPath = str | os.PathLike[str]
Source = StrPath | bytes | bytearray | memoryview | BinaryIO | ModelProto


@dataclass(frozen=True)
class SaveReport:
    path: Path
    notes: tuple[str, ...] = ()  # These say what the user did not ask for, such as that data went external.


class ModelFile:
    """Saving changes nothing in the index: tensors go on reading the bytes that they were opened with."""

    def __init__(self, source: Source, folder: StrPath | None = None, progress: Progress | None = None) -> None:
        progress = progress or Progress()
        progress.report(0, 2)
        self.path: Path | None = None
        self.size: int | None = None  # This is the model file's size as opened or last saved.
        self._file: DiskFile | None = None  # It stays open only if weights were left in it.
        self._watched: dict[Path, Stamp | None] = {}
        self._saving = threading.Lock()

        store = TensorStore()
        proto, skeleton, folders = self._read(source, store)
        progress.report(1, 2)
        external = external_tensors(proto) if b"location" in skeleton.data else []
        self._data = DataFiles(folders if folder is None else [Path(folder).absolute()], external)
        store.resolve_external = self._data.resolve
        self._watched |= self._data.stamps()
        self._opened = skeleton.data
        self._had_graph = proto.HasField("graph")
        self._saver = Saver(store, skeleton, self._data)
        self.index = ModelIndex(proto, store)
        if len(self.index.nodes) > limits.MAX_NODES:
            raise limits.too_many_nodes()
        progress.report(2, 2)

    def _read(self, source: Source, store: TensorStore) -> tuple[ModelProto, Skeleton, list[Path]]:
        """Also gives the folders in which external data may be."""
        if isinstance(source, ModelProto):
            return *reading.copy_model(source, store), []
        if not isinstance(source, str | os.PathLike):
            data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else reading.read_stream(source)
            name = getattr(source, "name", None)
            folders = folders_of(Path(name).absolute()) if isinstance(name, str) and Stamp.at(Path(name)) else []
            return *reading.read_model(MemoryBlob(data), "The data", store), folders
        path = Path(os.fsdecode(source))
        file = reading.open_path(path)
        with contextlib.ExitStack() as closing:
            closing.callback(file.close)
            proto, skeleton = reading.read_model(file, quoted(path.name), store)
            if any(isinstance(piece, FileBlob) for piece in skeleton.original):
                closing.pop_all()
                self._file = file
                file.wait_for_clock_tick()
        self.path, self.size = path.absolute(), file.size
        self._watched[self.path] = file.stamp
        return proto, skeleton, folders_of(self.path)

    @property
    def data_folder(self) -> Path | None:
        """Where external data is looked for."""
        return self._data.folder

    def data_paths(self) -> list[Path]:
        """The files of external data, as the model was opened or last saved."""
        return [path for path in self._watched if path != self.path]

    def changed_on_disk(self) -> bool:
        """Whether the model or its data was changed, replaced or removed since it was opened or last saved."""
        if not self._saving.acquire(blocking=False):
            return False  # A save is running, and it is what changes the files.
        try:
            if any(Stamp.at(path) != stamp for path, stamp in self._watched.items()):
                return True
            stamps = set(self._watched.values())  # A write that put the old time back shows only as a fault.
            return any(file.stamp in stamps and not file.closed and file.fault() for file in self._files())
        finally:
            self._saving.release()

    def close(self) -> None:
        """Let go of all files. Data that was left in them can no longer be read."""
        for file in self._files():
            file.close()

    def _files(self) -> set[DiskFile]:
        return {file for file in (self._file, *self._data.files.values(), *self._saver.files) if file}

    def snapshot(self) -> ModelProto:
        """The model as it is now, with tokens for its large tensors. It costs no more than the graph."""
        proto = ModelProto()
        with self.index.lock:
            proto.CopyFrom(self.index.proto)
            # The file had no graph. An edit adds one, and undo only empties it.
            if not (self._had_graph or proto.graph.ListFields()):
                proto.ClearField("graph")
            scopes = self.index.scopes.values()
            if any("\\x" in "".join((*scope.consumers, *scope.producers, *scope.outputs)) for scope in scopes):
                restore_spelling(proto)
        return proto

    def begin_here(self) -> None:
        """Makes the present state the one that `as_opened` gives. Call it once the tensors have their data."""
        self._opened = self.index.proto.SerializeToString()

    def as_opened(self) -> ModelProto:
        """Like `snapshot`, but before any edit."""
        return parse_model(self._opened)

    def to_proto(self) -> ModelProto:
        proto = self.snapshot()
        self.index.store.fill(proto)
        return proto

    def to_bytes(self, snapshot: ModelProto | None = None) -> bytes:
        """External data stays a reference, unless it was edited or its file has gone since it was opened."""
        return self._saver.to_bytes(self.snapshot() if snapshot is None else snapshot)

    def save(
        self,
        path: StrPath,
        external_data: bool | None = None,
        progress: Progress | None = None,
        snapshot: ModelProto | None = None,
    ) -> SaveReport:
        """Write the model, or a snapshot of it, and its data: all or nothing. Raises SaveError and CancelledError.

        Other threads may use the model meanwhile.
        """
        path, proto = Path(path).absolute(), self.snapshot() if snapshot is None else snapshot
        with self._saving, saving(path):
            target = destination(path)
            self._refuse_data_file(target)
            notes = self._notes_on_target(path, target)
            written = self._saver.save(proto, target, external_data, progress or Progress())
            self.path, self.size = path, written.size
            self._watched = {path: written.stamp, **written.data_stamps}
        return SaveReport(path, (*notes, *written.notes))

    def _refuse_data_file(self, target: Path) -> None:
        is_own_data = any(file.path == target and file.is_at(target) for file in self._data.files.values())
        is_own_model = self.path is not None and real_path(self.path) == target  # A model may refer to itself.
        if (is_own_data and not is_own_model) or is_data_file(target):
            raise save_error(target, "it is a data file that a model needs")

    def _notes_on_target(self, path: Path, target: Path) -> list[str]:
        notes = []
        if target.is_symlink():
            notes.append(f"{quoted(path.name)} was a link. It is now a file, and what it led to is unchanged.")
        if path in self._watched and Stamp.at(path) not in (None, self._watched[path]):
            notes.append(f"Another program had changed {quoted(path.name)}. Its changes were overwritten.")
        if path.suffix in TEXT_SUFFIXES:
            notes.append(f"{quoted(path.name)} is binary ONNX, although other programs will expect text by its name.")
        return notes
