"""The interpreter as an `onnx.backend` implementation."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from onnxlens.core.document.model import Model, document_of, load
from onnxlens.core.engines import running
from onnxlens.core.errors import RunError
from onnxlens.core.wording import count

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class _Prepared(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self._model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or name. `inputs` is a mapping, a list in the graph's order, or one array."""
        main = document_of(self._model).index.main
        if not isinstance(inputs, Mapping):
            values = [inputs] if isinstance(inputs, np.ndarray | np.generic) else list(inputs)
            required = [value.name for value in self._model.inputs]
            names = required if len(values) == len(required) else main.inputs.names
            if len(values) != len(names):
                raise RunError(f"The model takes {count(len(required), 'input')}, and {len(values)} came.")
            inputs = dict(zip(names, values, strict=True))
        results = running.run(self._model, {name: self._decoded(value) for name, value in inputs.items()})
        named: Any = base.namedtupledict("Outputs", main.outputs.names)
        outputs: tuple[Any, ...] = named(*(results[name] for name in main.outputs))
        return outputs

    @staticmethod
    def _decoded(value: Any) -> Any:
        return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def is_compatible(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
    return supports_device(device)


def prepare(model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
    if not supports_device(device):
        raise RunError(f"The interpreter runs on the CPU, not on {device}.")
    return _Prepared(load(model))


def run_model(model: onnx.ModelProto, inputs: Any, device: str = "CPU", **kwargs: Any) -> tuple[Any, ...]:
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto, inputs: Any, device: str = "CPU", outputs_info: Sequence[Any] | None = None, **kwargs: Any
) -> tuple[Any, ...]:
    """Run one node at `opset_version`, by default the newest. A list of inputs leaves out the omitted ones."""
    names = [name for name in node.input if name]
    if not isinstance(inputs, Mapping):
        if len(inputs) != len(names):
            raise RunError(f"The node takes {count(len(names), 'input')}, and {len(inputs)} came.")
        inputs = dict(zip(names, inputs, strict=True))
    newest = {"": onnx.defs.onnx_opset_version(), "ai.onnx.ml": onnx.defs.onnx_ml_opset_version()}
    domain = "" if node.domain == "ai.onnx" else node.domain
    opset = onnx.helper.make_opsetid(domain, kwargs.get("opset_version", newest.get(domain, 1)))
    ends = [[onnx.ValueInfoProto(name=name) for name in dict.fromkeys(side) if name] for side in (names, node.output)]
    graph = onnx.helper.make_graph([node], "node", ends[0], ends[1])
    return run_model(onnx.helper.make_model(graph, opset_imports=[opset]), inputs, device)
