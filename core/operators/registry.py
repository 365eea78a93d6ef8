"""Schemas by domain, name and opset."""

from typing import Any

from onnx import defs

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.operators.schema import AttributeSpec, Parameter, Schema


class Registry:
    def __init__(self) -> None:
        self._found: dict[tuple[str, str, int | None], Schema | None] = {}

    def find(self, name: str, domain: str = "", opset: int | None = None) -> Schema | None:
        """The version of an operator that holds at `opset`, by default the newest."""
        key = (name, domain, opset)
        if key not in self._found:
            self._found[key] = _from_onnx(name, domain, opset)
        return self._found[key]


operators = Registry()


def schema_of(node: GraphNode) -> Schema | None:
    return operators.find(node.op_type, node.domain, node.scope.opset(node.domain))


def _from_onnx(name: str, domain: str, opset: int | None) -> Schema | None:
    try:
        found = defs.get_schema(name, domain) if opset is None else defs.get_schema(name, opset, domain)
    except (defs.SchemaError, TypeError):  # TypeError: an opset that no C int holds
        return None
    store = TensorStore()
    attributes = {
        key: AttributeSpec(
            key,
            spec.type.value,  # type: ignore[attr-defined]
            spec.required,
            attribute_value(spec.default_value, store) if spec.default_value.type else None,
            spec.description,
        )
        for key, spec in sorted(found.attributes.items())
    }
    return Schema(
        name,
        domain,
        found.since_version,
        tuple(map(_parameter, found.inputs)),
        tuple(map(_parameter, found.outputs)),
        attributes,
        {each.type_param_str: tuple(each.allowed_type_strs) for each in found.type_constraints},
        found.doc or "",
        found.deprecated,
    )


def _parameter(formal: Any) -> Parameter:
    return Parameter(
        formal.name, formal.type_str, formal.option.name.lower(), formal.description, formal.is_homogeneous
    )
