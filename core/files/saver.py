"""Saving snapshots of one model, and remembering where each save left the tensors' data."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto

from onnxlens.core.errors import SaveError
from onnxlens.core.files import limits
from onnxlens.core.files.atomic import save_error, write_files
from onnxlens.core.files.data_file_cleanup import remove_unused_data_files
from onnxlens.core.files.data_plan import DataKey, DataPlan, SavedLocation
from onnxlens.core.files.disk import DiskFile, FileBlob, Stamp
from onnxlens.core.files.external import DataFiles, external_tensors
from onnxlens.core.files.locations import ForbiddenLocationError, locate
from onnxlens.core.files.parsing import parse_model
from onnxlens.core.files.skeleton import Skeleton, put_together
from onnxlens.core.graph.blobs import AbsentBlob, Piece, UnreadableError, chunks, total_size
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import LARGE, TensorStore, make_inline
from onnxlens.core.progress import Progress
from onnxlens.core.wording import byte_size

# onnx.load does not look for external data under these fields, so we move none out of them.
_ALWAYS_INLINE = ("sparse_initializer", "sparse_tensor", "sparse_tensors", "training_info", "attribute_proto")
_TOO_LARGE = "protobuf's limit of 2 GB for one file"


@dataclass(frozen=True)
class SaveResult:
    size: int
    stamp: Stamp | None
    data_stamps: dict[Path, Stamp]
    notes: list[str]


class Saver:
    def __init__(self, store: TensorStore, skeleton: Skeleton, data: DataFiles) -> None:
        self._store = store
        self._skeleton = skeleton
        self._data = data
        self._external: bool | None = None  # The last choice of `external_data` holds for later saves.
        self._places: dict[DataKey, SavedLocation] = {}
        self.files: list[DiskFile] = []  # These are the files that the last save left the data in.

    def to_bytes(self, proto: ModelProto) -> bytes:
        """The model as one file. `proto` is changed, so pass a copy."""
        for tensor in external_tensors(proto):
            blob = self._store.blob(tensor)
            is_gone = isinstance(blob, FileBlob) and not blob.file.is_at(blob.file.path)
            if is_gone or self._store.stored(tensor.raw_data):
                self._bring_inline(tensor)
        pieces = self._pieces(proto)
        if (size := total_size(pieces)) > limits.MAX_MESSAGE_BYTES:
            raise SaveError(f"The model takes {byte_size(size)}, over {_TOO_LARGE}: save it, with external data.")
        try:
            return b"".join(chunks(pieces))
        except UnreadableError as error:
            raise SaveError(f"The model cannot be written: {error.reason}.") from None

    def save(self, proto: ModelProto, target: Path, external_data: bool | None, progress: Progress) -> SaveResult:
        notes = []
        choice = self._external if external_data is None else external_data
        pieces, plan = self._plan(proto, target, choice, progress)
        if total_size(pieces) > limits.MAX_MESSAGE_BYTES and external_data is None:
            notes.append(f"The model is over {_TOO_LARGE}, so its weights were saved as external data.")
            choice = True
            pieces, plan = self._plan(proto, target, choice, progress)
        if (size := total_size(pieces)) > limits.MAX_MESSAGE_BYTES:
            raise save_error(target, f"it would take {byte_size(size)}, over {_TOO_LARGE}")
        stamp = write_files(target, pieces, plan.writes, progress)
        self._external = choice
        stamps = {}
        # The model is saved by now, so a failure here is no error.
        with contextlib.suppress(OSError, ForbiddenLocationError):
            self._note_external_data(target, plan)
            stamps = {target.parent / place.location: place.file.stamp for place in self._places.values()}
            remove_unused_data_files(target, {file.path for file in self.files})
            self._note_inline_data(target, stamp, pieces)
        return SaveResult(size, stamp, stamps, notes + plan.notes)

    def _plan(
        self, original: ModelProto, target: Path, external: bool | None, progress: Progress
    ) -> tuple[list[Piece], DataPlan]:
        edited = not self._is_as_opened(_serialized(original))
        proto = ModelProto()
        proto.CopyFrom(original)
        if external is False:
            for tensor in external_tensors(proto):
                self._bring_inline(tensor)
        outside = external_tensors(proto)
        if external:
            outside += filter(self._can_move_out, tensors_in(proto, without=_ALWAYS_INLINE))
        plan = DataPlan(target, self._store, self._data, self._places, progress.check)
        plan.arrange(outside, edited)
        return self._pieces(proto), plan

    def _can_move_out(self, proto: TensorProto) -> bool:
        tensor = self._store.tensor(proto)
        return proto.data_location != TensorProto.EXTERNAL and tensor.byte_size >= LARGE and not tensor.fault()

    def _bring_inline(self, tensor: TensorProto) -> None:
        blob = self._store.blob(tensor)
        if blob is not None and not isinstance(blob, AbsentBlob):
            tensor.raw_data = self._store.add(blob)
            make_inline(tensor)

    def _pieces(self, proto: ModelProto) -> list[Piece]:
        data = _serialized(proto)
        return self._skeleton.original if self._is_as_opened(data) else put_together(data, self._store)

    def _is_as_opened(self, data: bytes) -> bool:
        """Other writers order and spell fields in other ways, so the comparison is in protobuf's own spelling."""
        import hashlib

        return data == self._skeleton.data or hashlib.sha256(data).digest() == self._digest_as_opened

    @cached_property
    def _digest_as_opened(self) -> bytes:
        import hashlib

        return hashlib.sha256(parse_model(self._skeleton.data).SerializeToString()).digest()

    def _note_external_data(self, target: Path, plan: DataPlan) -> None:
        """The next save can leave the data where it now is, and reads can fall back on it."""
        known = {file.stamp: file for file in (*self.files, *self._data.files.values()) if not file.fault()}
        files = {}
        for location in {location for location, _, _ in plan.placed.values()}:
            path = locate(target.parent, location)
            file = known.get(Stamp.of(path.stat()))
            files[location] = file if file and file.path == path else DiskFile(path, location)
            files[location].wait_for_clock_tick()
        self.files = list(files.values())
        self._places = {key: SavedLocation(at[0], files[at[0]], *at[1:]) for key, at in plan.placed.items()}
        for key, place in self._places.items():
            if isinstance(key, FileBlob) and place.file is not key.file:
                key.saved = (place.file, place.offset)

    def _note_inline_data(self, target: Path, stamp: Stamp | None, pieces: list[Piece]) -> None:
        if not any(isinstance(piece, FileBlob) for piece in pieces):
            return
        file, offset = DiskFile(target), 0
        if file.stamp != stamp:  # Another program has replaced the file already.
            return
        file.wait_for_clock_tick()
        self.files.append(file)
        for piece in pieces:
            if isinstance(piece, FileBlob):
                piece.saved = (file, offset)
            offset += total_size([piece])


def _serialized(proto: ModelProto) -> bytes:
    try:
        return proto.SerializeToString()
    except (EncodeError, ValueError):
        raise SaveError(f"Even without its weights the model is over {_TOO_LARGE}.") from None
