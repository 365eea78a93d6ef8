"""New models that read their weights from where another model has them."""

from pathlib import Path

from onnx import ModelProto

from onnxlens.core.document.document import Document
from onnxlens.core.document.model import Model
from onnxlens.core.files.model_file import ModelFile
from onnxlens.core.graph.blobs import AbsentBlob
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import RAW_DATA, TensorStore


def share_tensors(proto: ModelProto, source: TensorStore, destination: TensorStore) -> None:
    """Make the tensors of a proto from one store readable in another, without reading them."""
    for tensor in tensors_in(proto):
        blob = source.blob(tensor)
        if blob is not None and not isinstance(blob, AbsentBlob):
            stored = source.stored(tensor.raw_data)
            tensor.raw_data = destination.add(blob, stored if stored and stored[0] != RAW_DATA else None)


def model_from(proto: ModelProto, store: TensorStore, folder: Path | None) -> Model:
    """An independent model, with an empty history, from a proto whose large tensors are in `store`."""
    file = ModelFile(proto, folder)
    share_tensors(file.index.proto, store, file.index.store)
    file.begin_here()
    return Model(Document(file))


def copy_model(document: Document) -> Model:
    return model_from(document.file.snapshot(), document.index.store, document.file.data_folder)
