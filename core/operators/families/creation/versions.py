"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.constants import constant_tensor
from onnxlens.core.graph.text import text
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    downgrade,
    drop_hints,
    first_output_only,
    upgrade,
)


@downgrade("Constant", at=12)
@downgrade("Constant", at=11)
def constant_as_tensor(node: OpsetRewriter) -> None:
    if not node.has("value") and (tensor := constant_tensor(node.node)):
        array = tensor.array()
        node.drop(text(node.node.proto.attribute[0].name))
        node.set("value", array)


@downgrade("Constant", at=9)
def constant_as_initializer(node: OpsetRewriter) -> None:
    """A Constant holds only floats there."""
    tensor = constant_tensor(node.node)
    if tensor and isinstance(tensor.proto, TensorProto) and tensor.array().dtype.kind != "f":
        node.store(tensor.proto)


@downgrade("Dropout", at=12)
def drop_training(node: OpsetRewriter) -> None:
    if node.input(2) and node.fixed(2).any():
        raise BlockedError("it is in training mode")
    node.drop("seed")
    node.keep_inputs(0, *[1] * (node.constant(1) is not None))


upgrade("Dropout", at=7)(drop_hints)
upgrade("Dropout", at=10)(first_output_only)
downgrade("Dropout", at=10)(first_output_only)
attributes_became_inputs(12, "Dropout", "ratio", dtype=np.float32, scalar=True)
