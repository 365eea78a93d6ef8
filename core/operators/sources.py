"""Where schemas come from: the installed onnx, our table of ONNX Runtime's signatures, and users."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from onnx import AttributeProto, defs

from onnxlens.core.errors import EditError
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.operators.attributes import attribute_value, make_attribute
from onnxlens.core.operators.schema import AttributeSpec, Parameter, Schema
from onnxlens.core.wording import quoted

_KINDS: dict[Any, int] = {
    int: AttributeProto.INT,
    float: AttributeProto.FLOAT,
    str: AttributeProto.STRING,
    np.ndarray: AttributeProto.TENSOR,
    list[int]: AttributeProto.INTS,
    list[float]: AttributeProto.FLOATS,
    list[str]: AttributeProto.STRINGS,
}


def onnx_schema(name: str, domain: str, opset: int | None) -> defs.OpSchema | None:
    try:
        return defs.get_schema(name, domain) if opset is None else defs.get_schema(name, opset, domain)
    except (defs.SchemaError, TypeError):  # TypeError: an opset that no C int holds
        return None


def from_onnx(found: defs.OpSchema) -> Schema:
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
        found.name,
        found.domain,
        found.since_version,
        tuple(map(_parameter, found.inputs)),
        tuple(map(_parameter, found.outputs)),
        attributes,
        {each.type_param_str: tuple(each.allowed_type_strs) for each in found.type_constraints},
        found.doc or "",
        found.deprecated,
    )


def _parameter(formal: Any) -> Parameter:
    option = formal.option.name.lower()
    return Parameter(formal.name, formal.type_str, option, formal.description, formal.is_homogeneous)


@cache
def runtime_schemas() -> dict[tuple[str, str], list[Schema]]:
    """ONNX Runtime's own operators by domain and name, oldest version first."""
    table: dict[tuple[str, str], list[Schema]] = {}
    for row in json.loads(Path(__file__).with_name("runtime_schemas.json").read_bytes())["schemas"]:
        inputs, outputs = (
            tuple(Parameter(name, kind, option, "", same) for name, kind, option, same in row[side])
            for side in ("inputs", "outputs")
        )
        attributes = {spec[0]: AttributeSpec(*spec) for spec in row["attributes"]}
        schema = Schema(
            row["name"],
            row["domain"],
            row["since"],
            inputs,
            outputs,
            attributes,
            row["types"],
            deprecated=row["deprecated"],
            source="onnxruntime",
        )
        table.setdefault((schema.domain, schema.name), []).append(schema)
    return table


def custom_parameters(given: Sequence[str] | Mapping[str, str]) -> tuple[Parameter, ...]:
    if isinstance(given, str):
        raise EditError(f"Inputs and outputs are lists of names, not the single text {quoted(given)}.")
    return tuple(
        Parameter(
            name.rstrip("?*"),
            given[name] if isinstance(given, Mapping) else "",
            "optional" if name.endswith("?") else "variadic" if name.endswith("*") else "single",
        )
        for name in given
    )


def custom_attribute(name: str, given: Any) -> AttributeSpec:
    bare = name.removesuffix("?")
    for python_type, kind in _KINDS.items():
        if isinstance(given, type(python_type)) and given == python_type:
            return AttributeSpec(bare, kind, required=bare == name)
    return AttributeSpec(bare, make_attribute(bare, given, None, TensorStore()).type, default=given)
