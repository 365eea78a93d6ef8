#!/usr/bin/env python3
"""Rewrite core/operators/runtime_schemas.json from the installed ONNX Runtime: names, types and defaults, no prose."""

import json
from pathlib import Path

import onnxruntime
from onnx import AttributeProto, defs
from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.operators.attributes import attribute_value

TARGET = Path(__file__).resolve().parent.parent / "core" / "operators" / "runtime_schemas.json"


def parameters(formals):
    return [[each.name, each.typeStr, each.option.name.lower(), each.isHomogeneous] for each in formals]


def describe(schema):
    attributes = [
        [
            name,
            int(each.type),
            each.required,
            attribute_value(AttributeProto.FromString(each._default_value), TensorStore()),
        ]
        for name, each in sorted(schema.attributes.items())
    ]
    return {
        "domain": schema.domain,
        "name": schema.name,
        "since": schema.since_version,
        "deprecated": schema.deprecated,
        "inputs": parameters(schema.inputs),
        "outputs": parameters(schema.outputs),
        "attributes": attributes,
        "types": {each.type_param_str: sorted(each.allowed_type_strs) for each in schema.type_constraints},
    }


def main():
    def key(schema):
        return schema.domain, schema.name, schema.since_version

    standard = set(map(key, defs.get_all_schemas_with_history()))
    own = sorted((schema for schema in get_all_operator_schema() if key(schema) not in standard), key=key)
    rows = ",\n".join(json.dumps(describe(schema), separators=(",", ":")) for schema in own)
    TARGET.write_text(f'{{"version": 1, "onnxruntime": "{onnxruntime.__version__}", "schemas": [\n{rows}\n]}}\n')
    print(f"{TARGET}: {len(own)} schemas")


if __name__ == "__main__":
    main()
