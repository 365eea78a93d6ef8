"""An open model and its tie to the disk."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto

from onnxlens.core.errors import SaveError
from onnxlens.core.files import leftovers, limits, reading
from onnxlens.core.files.atomic import destination, refusal, saving
from onnxlens.core.files.data_plan import DataPlan, Key, Place
from onnxlens.core.files.disk import DiskFile, FileBlob, Stamp
from onnxlens.core.files.external import DataFiles, external_tensors
from onnxlens.core.files.locations import folders_of, locate, real_path
from onnxlens.core.files.parsing import parse_model
from onnxlens.core.files.skeleton import put_together
from onnxlens.core.files.text_forms import TEXT_SUFFIXES
from onnxlens.core.files.writing import write_files
from onnxlens.core.graph.blobs import AbsentBlob, Blob, MemoryBlob, Piece, UnreadableError, chunks, total_size
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import LARGE, TensorStore, make_inline
from onnxlens.core.progress import Progress
from onnxlens.core.wording import byte_size, quoted

StrPath = str | os.PathLike[str]
Source = StrPath | bytes | bytearray | memoryview | BinaryIO | ModelProto

# onnx.load does not look for external data under these fields, so we move none out of them.
_ALWAYS_INLINE = ("sparse_initializer", "sparse_tensor", "sparse_tensors", "training_info", "attribute_proto")
_TOO_LARGE = "protobuf's limit of 2 GB for one file"


@dataclass(frozen=True)
class SaveReport:
    path: Path
    notes: tuple[str, ...] = ()  # sentences on what the user did not ask for, such as data that went external


class ModelFile:
    """Saving changes nothing in the index: tensors go on reading the bytes that they were opened with."""

    def __init__(self, source: Source, folder: StrPath | None = None, progress: Progress | None = None) -> None:
        progress = progress or Progress()
        progress.report(0, 2)
        self.path: Path | None = None
        self.size: int | None = None  # of the model file, as opened or last saved
        self._file: DiskFile | None = None
        self._watched: dict[Path, Stamp | None] = {}
        self._places: dict[Key, Place] = {}
        self._saved_file: DiskFile | None = None
        self._external: bool | None = None  # the last choice, which holds for later saves

        store = TensorStore()
        proto, folders = self._read(source, store)
        progress.report(1, 2)
        external = external_tensors(proto) if b"location" in self._skeleton.data else []
        self._data = DataFiles(folders if folder is None else [Path(folder).absolute()], external)
        store.resolve_external = self._data.resolve
        self._watched |= self._data.stamps()
        self.index = ModelIndex(proto, store)
        if len(self.index.nodes) > limits.MAX_NODES:
            raise limits.too_many_nodes()
        progress.report(2, 2)

    def _read(self, source: Source, store: TensorStore) -> tuple[ModelProto, list[Path]]:
        """The proto, and the folders in which its data may be."""
        if isinstance(source, ModelProto):
            proto, self._skeleton = reading.copy_model(source, store)
            return proto, []
        if not isinstance(source, str | os.PathLike):
            data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else reading.read_stream(source)
            proto, self._skeleton = reading.read_model(MemoryBlob(data), "The data", store)
            name = getattr(source, "name", None)
            return proto, folders_of(Path(name).absolute()) if isinstance(name, str) and Path(name).is_file() else []
        path = Path(os.fsdecode(source))
        file = reading.open_path(path)
        with contextlib.ExitStack() as closing:
            closing.callback(file.close)
            proto, self._skeleton = reading.read_model(file, quoted(path.name), store)
            if any(isinstance(piece, FileBlob) for piece in self._skeleton.original):
                closing.pop_all()
                self._file = file
                file.settle()
        self.path, self.size = path.absolute(), file.size
        self._watched[self.path] = file.stamp
        return proto, folders_of(self.path)

    def changed_on_disk(self) -> bool:
        """Whether the model or its data was changed, replaced or removed since it was opened or last saved."""
        if any(Stamp.at(path) != stamp for path, stamp in self._watched.items()):
            return True
        stamps = set(self._watched.values())  # a write that put the old time back shows only in the file's own check
        return any(file.stamp in stamps and not file.closed and file.fault() for file in self._files())

    def close(self) -> None:
        """Let go of all files. Data that was left in them can no longer be read."""
        for file in self._files():
            file.close()

    def _files(self) -> set[DiskFile]:
        placed = [place.file for place in self._places.values()]
        return {file for file in (self._file, self._saved_file, *self._data.files.values(), *placed) if file}

    def to_proto(self) -> ModelProto:
        proto = self._copy()
        self.index.store.fill(proto)
        return proto

    def to_bytes(self) -> bytes:
        """External data stays a reference, unless it was edited or its file has gone since it was opened."""
        store, proto = self.index.store, self._copy()
        for tensor in external_tensors(proto):
            blob = store.blob(tensor)
            if store.stored(tensor.raw_data) or (isinstance(blob, FileBlob) and not blob.file.is_at(blob.file.path)):
                self._bring_inline(tensor)
        pieces = self._pieces(proto)
        if (size := total_size(pieces)) > limits.MAX_MESSAGE_BYTES:
            raise SaveError(f"The model takes {byte_size(size)}, over {_TOO_LARGE}: save it, with external data.")
        try:
            return b"".join(chunks(pieces))
        except UnreadableError as error:
            raise SaveError(f"The model cannot be written: {error.reason}.") from None

    def save(self, path: StrPath, external_data: bool | None = None, progress: Progress | None = None) -> SaveReport:
        """Write the model and its data, all or nothing. Raises SaveError and CancelledError."""
        path, progress = Path(path).absolute(), progress or Progress()
        with self.index.lock, saving(path):
            target = destination(path)
            self._refuse_data_file(target)
            notes = self._notes_on_target(path, target)
            choice = self._external if external_data is None else external_data
            pieces, plan = self._plan(target, choice, progress)
            if total_size(pieces) > limits.MAX_MESSAGE_BYTES and external_data is None:
                notes.append(f"The model is over {_TOO_LARGE}, so its weights were saved as external data.")
                choice = True
                pieces, plan = self._plan(target, choice, progress)
            if (size := total_size(pieces)) > limits.MAX_MESSAGE_BYTES:
                raise refusal(path, f"it would take {byte_size(size)}, over {_TOO_LARGE}")
            stamp = write_files(target, pieces, plan.writes, progress)
            self.path, self.size, self._external, self._watched = path, size, choice, {path: stamp}
            with contextlib.suppress(OSError):  # the model is saved, whatever becomes of these
                self._remember(target, pieces, plan)
                leftovers.remove_leftovers(target, {place.file.path for place in self._places.values()})
        return SaveReport(path, (*notes, *plan.notes))

    def _refuse_data_file(self, target: Path) -> None:
        is_own = any(file.path == target and file.is_at(target) for file in self._data.files.values())
        if (is_own and not (self.path and real_path(self.path) == target)) or leftovers.is_data_file(target):
            raise refusal(target, "it is a data file that a model needs")

    def _notes_on_target(self, path: Path, target: Path) -> list[str]:
        notes = []
        if target.is_symlink():
            notes.append(f"{quoted(path.name)} was a link. It is now a file, and what it led to is unchanged.")
        if path in self._watched and Stamp.at(path) not in (None, self._watched[path]):
            notes.append(f"Another program had changed {quoted(path.name)}. Its changes were overwritten.")
        if path.suffix in TEXT_SUFFIXES:
            notes.append(f"{quoted(path.name)} is binary ONNX, although other programs will expect text by its name.")
        return notes

    def _plan(self, target: Path, external: bool | None, progress: Progress) -> tuple[list[Piece], DataPlan]:
        proto = self._copy()
        edited = not self._is_as_opened(_serialized(proto))
        if external is False:
            for tensor in external_tensors(proto):
                self._bring_inline(tensor)
        outside = external_tensors(proto)
        if external:
            outside += filter(self._can_move_out, tensors_in(proto, without=_ALWAYS_INLINE))
        plan = DataPlan(target, self.index.store, self._data, self._places, progress.check)
        plan.arrange(outside, edited)
        return self._pieces(proto), plan

    def _can_move_out(self, proto: TensorProto) -> bool:
        tensor = self.index.store.tensor(proto)
        return proto.data_location != TensorProto.EXTERNAL and tensor.byte_size >= LARGE and not tensor.fault()

    def _bring_inline(self, tensor: TensorProto) -> None:
        blob = self.index.store.blob(tensor)
        if blob is not None and not isinstance(blob, AbsentBlob):
            tensor.raw_data = self.index.store.add(blob)
            make_inline(tensor)

    def _copy(self) -> ModelProto:
        proto = ModelProto()
        with self.index.lock:
            proto.CopyFrom(self.index.proto)
        return proto

    def _pieces(self, proto: ModelProto) -> list[Piece]:
        data = _serialized(proto)
        return self._skeleton.original if self._is_as_opened(data) else put_together(data, self.index.store)

    def _is_as_opened(self, data: bytes) -> bool:
        """Other writers order and spell fields in other ways, so the comparison is in protobuf's own spelling."""
        return data == self._skeleton.data or hashlib.sha256(data).digest() == self._digest_as_opened

    @cached_property
    def _digest_as_opened(self) -> bytes:
        return hashlib.sha256(parse_model(self._skeleton.data).SerializeToString()).digest()

    def _remember(self, target: Path, pieces: list[Piece], plan: DataPlan) -> None:
        """Note where the data now is: the next save can leave it there, and reads can fall back on it."""
        known = {place.file.path: place.file for place in self._places.values()}
        known |= {file.path: file for file in self._data.files.values()}
        files = {}
        for location in {location for location, _, _ in plan.placed.values()}:
            path = locate(target.parent, location)
            files[location] = known[path] if path in known and known[path].is_at(path) else DiskFile(path, location)
            files[location].settle()
            self._watched[target.parent / location] = files[location].stamp
        self._places = {key: Place(at[0], files[at[0]], *at[1:]) for key, at in plan.placed.items()}
        for key, place in self._places.items():
            if isinstance(key, FileBlob) and place.file is not key.file:
                key.saved = (place.file, place.offset)
        self._saved_file, offset = None, 0
        for piece in pieces:
            if isinstance(piece, FileBlob):
                self._saved_file = self._saved_file or DiskFile(target)
                if self._saved_file.stamp in self._watched.values():
                    piece.saved = (self._saved_file, offset)
            offset += piece.size if isinstance(piece, Blob) else len(piece)
        if self._saved_file:
            self._saved_file.settle()


def _serialized(proto: ModelProto) -> bytes:
    try:
        return proto.SerializeToString()
    except (EncodeError, ValueError):
        raise SaveError(f"Even without its weights the model is over {_TOO_LARGE}.") from None
