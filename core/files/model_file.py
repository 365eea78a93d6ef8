"""An open model and its tie to the disk."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from google.protobuf.message import DecodeError
from onnx import ModelProto

from onnxlens.core.errors import LoadError
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.progress import Progress

StrPath = str | os.PathLike[str]
Source = StrPath | bytes | bytearray | memoryview | BinaryIO | ModelProto


@dataclass(frozen=True)
class SaveReport:
    path: Path
    notes: tuple[str, ...] = ()  # sentences on what the user did not ask for, such as data that went external


class ModelFile:
    def __init__(self, source: Source, folder: StrPath | None = None, progress: Progress | None = None) -> None:
        self.path = Path(source).absolute() if isinstance(source, str | os.PathLike) else None
        try:
            if isinstance(source, ModelProto):
                data = source.SerializeToString()
            elif isinstance(source, str | os.PathLike):
                data = Path(source).read_bytes()
            else:
                data = bytes(source) if isinstance(source, bytes | bytearray | memoryview) else source.read()
            self.index = ModelIndex(ModelProto.FromString(data))
        except (OSError, DecodeError) as error:
            raise LoadError(f"The model cannot be read: {error}.") from None

    def save(self, path: StrPath, external_data: bool | None = None, progress: Progress | None = None) -> SaveReport:
        Path(path).write_bytes(self.to_bytes())
        self.path = Path(path).absolute()
        return SaveReport(self.path)

    def to_bytes(self) -> bytes:
        return self.to_proto().SerializeToString()

    def to_proto(self) -> ModelProto:
        proto = ModelProto.FromString(self.index.proto.SerializeToString())
        self.index.store.fill(proto)
        return proto
