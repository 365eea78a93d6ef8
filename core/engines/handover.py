"""A model as it is now, unsaved edits and all, handed to ONNX Runtime's process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError, EncodeError
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, helper

from onnxlens.core.document.document import Document
from onnxlens.core.engines.node_names import NodeNames
from onnxlens.core.engines.process import Process, RuntimeFailedError, borrowed
from onnxlens.core.engines.runtime import Runtime
from onnxlens.core.engines.worker import CPU, MODEL, OPTIMISED, Packed
from onnxlens.core.errors import LoadError, RunError
from onnxlens.core.graph import packing
from onnxlens.core.graph.blobs import chunks
from onnxlens.core.graph.elements import ELEMENTS, find_element
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.submodel import submodel
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import TensorStore, clear_data
from onnxlens.core.graph.traversal import graphs_in, nodes_in
from onnxlens.core.graph.types import ValueType, type_to_proto
from onnxlens.core.operators.values import Value, type_of_value
from onnxlens.core.progress import Progress
from onnxlens.core.run.operation import Operation

_WEIGHTS = "weights.data"
_OUTSIDE = 2**16  # bytes from which a weight goes into the data file; shape inference cannot read it there
_PAGE = 4096
# The others compile parts of the graph, and ONNX Runtime then refuses to save it.
_WITH_KERNELS = (CPU, "CUDAExecutionProvider", "ROCMExecutionProvider")


class Answer(NamedTuple):
    reply: dict[str, Any]
    process: Process

    def optimised_graph(self) -> GraphProto | None:
        """What the runtime made of the model. Not every provider can tell."""
        try:
            return ModelProto.FromString((self.process.folder / OPTIMISED).read_bytes()).graph
        except (OSError, DecodeError):
            return None


class Handover:
    """A snapshot. Making one needs the index's lock, and using it does not."""

    def __init__(self, model: ModelProto, nodes: Sequence[GraphNode], store: TensorStore) -> None:
        self._model, self._store = model, store
        self.names = NodeNames(nodes)
        self.names.write_into(model.graph.node, nodes)

    @classmethod
    def whole(cls, document: Document) -> "Handover":
        """As it would be saved."""
        return cls(document.file.snapshot(), document.index.main.nodes, document.index.store)

    @classmethod
    def part(
        cls,
        document: Document,
        scope: Scope,
        operations: Sequence[Operation],
        given: Mapping[str, Value],
        wanted: Sequence[str],
    ) -> "Handover":
        """Only these nodes and weights, with the given values as inputs."""
        index = document.index
        steps = [(each.node, each.outputs) for each in operations if each.node is not None]
        nodes = [node for node, _ in steps]
        model = submodel(scope, nodes, [each.outputs[0] for each in operations if each.node is None])
        model.ir_version = max(4, model.ir_version)
        if not model.opset_import:  # the first IR versions imply it
            model.opset_import.extend(helper.make_opsetid(*each) for each in index.opsets.items())
        graph = model.graph
        graph.name = "selection"
        for proto, (_, outputs) in zip(graph.node, steps, strict=True):
            proto.output[:] = [f"{name} (replaced)" if name in given else name for name in outputs]
        for name, value in given.items():
            known, actual = document.checker.type_of(scope, name), type_of_value(value)
            open_type = known if known.inner else ValueType(actual.kind, actual.element, actual.shape, actual.inner)
            graph.input.append(helper.make_value_info(name, type_to_proto(open_type)))
        graph.output.extend(ValueInfoProto(name=name) for name in wanted)
        return cls(model, nodes, index.store)

    @contextmanager
    def asking(
        self, runtime: Runtime, task: str, progress: Progress, saves_graph: bool = False, **request: Any
    ) -> Iterator[Answer]:
        """Have the worker do one of its tasks. The files that it writes last until the block ends."""
        request |= {"task": task, "provider": runtime.provider, "level": runtime.level, "threads": runtime.threads or 0}
        request["saves_graph"] = saves_graph and runtime.provider in _WITH_KERNELS
        request["feeds"] = {name: _packed(value) for name, value in request.get("feeds", {}).items()}
        with borrowed(runtime._python, progress) as process:
            self._write(process.folder, progress)
            try:
                reply = process.ask(request, progress, runtime.timeout)
            except RuntimeFailedError as failure:
                failure.node = self.names.blamed_in(failure.reason)
                raise
            yield Answer(reply, process)

    def run(
        self, runtime: Runtime, feeds: Mapping[str, Value], wanted: Sequence[str], progress: Progress
    ) -> dict[str, Value]:
        with self.asking(runtime, "run", progress, feeds=feeds, wanted=wanted) as answer:
            return dict(zip(wanted, map(_unpacked, answer.reply["results"]), strict=True))

    def _write(self, folder: Path, progress: Progress) -> None:
        """Weights are streamed into a file of their own, so neither memory nor protobuf's 2 GB is a limit."""
        model = ModelProto()
        model.CopyFrom(self._model)
        try:
            # Or the runtime would look for the file itself, at a place that the model chooses.
            for tensor in tensors_in(model):
                if tensor.data_location == TensorProto.EXTERNAL and (fault := self._store.tensor(tensor).fault()):
                    raise RunError(fault[1])
            self._move_weights(model.graph, folder / _WEIGHTS, progress)
            self._store.fill(model)
            (folder / MODEL).write_bytes(model.SerializeToString())
        except LoadError as error:
            raise RunError(str(error)) from None
        except EncodeError:
            raise RunError("This model has over 2 GB besides its weights, which protobuf cannot hold.") from None

    def _move_weights(self, graph: GraphProto, path: Path, progress: Progress) -> None:
        nodes = list(nodes_in(graph.node))
        weights = [each for inner in (graph, *(g for n in nodes for g in graphs_in(n))) for each in inner.initializer]
        weights += [each.t for n in nodes if n.op_type == "Constant" for each in n.attribute if each.HasField("t")]
        large = [(each, blob) for each in weights if (blob := self._store.blob(each)) and blob.size >= _OUTSIDE]
        if not large:
            return
        with path.open("wb") as file:
            for tensor, blob in large:
                offset = file.seek(-file.tell() % _PAGE, 1)
                for chunk in chunks([blob]):
                    progress.check()
                    file.write(chunk)
                clear_data(tensor)
                tensor.ClearField("external_data")
                tensor.data_location = TensorProto.EXTERNAL
                for key, value in (("location", path.name), ("offset", offset), ("length", blob.size)):
                    tensor.external_data.add(key=key, value=str(value))


def _packed(value: Value) -> Value:
    if isinstance(value, np.ndarray) and value.dtype.isbuiltin == 2 and (element := find_element(value.dtype)):
        return Packed(element.code, value.shape, packing.to_raw(element, value))
    return value


def _unpacked(value: Value) -> Value:
    if isinstance(value, Packed):
        flat = packing.from_raw(ELEMENTS[value.element], value.data, int(np.prod(value.shape)))
        return flat.reshape(value.shape).copy()
    return value
