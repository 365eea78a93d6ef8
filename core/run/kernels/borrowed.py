"""Rare operators that onnx's reference code computes for us, at the opsets that the conformance cases cover."""

from typing import Any

from onnx import NodeProto, defs, helper

from onnxlens.core.operators.attributes import FIELDS
from onnxlens.core.run.node import Compute, KernelNode
from onnxlens.core.run.registry import builtin

_TRAINING = "ai.onnx.preview.training"


@builtin("DequantizePacked", since=29, until=29)
@builtin("Adagrad", "Adam", "Momentum", domain=_TRAINING, since=1, until=1)
def borrowed(node: KernelNode) -> Compute:
    domain = "" if defs.has(node.op_type) else _TRAINING
    readers: dict[str, Any] = {"f": node.number, "i": node.integer, "s": node.string, "ints": node.integers}
    names = [f"input{position}" for position in range(len(node.inputs))]
    proto = NodeProto(op_type=node.op_type, domain=domain, input=names, output=node.outputs)
    for name, spec in defs.get_schema(node.op_type, node.opset, domain).attributes.items():
        kind = spec.type.value  # type: ignore[attr-defined]
        proto.attribute.append(helper.make_attribute(name, readers[FIELDS[kind]](name), attr_type=kind))

    def compute(*inputs: Any) -> tuple[Any, ...]:
        from onnx.reference import ReferenceEvaluator

        evaluator = ReferenceEvaluator(proto, opsets={domain: node.opset})
        return tuple(evaluator.run(None, dict(zip(names, inputs, strict=True))))

    return compute
