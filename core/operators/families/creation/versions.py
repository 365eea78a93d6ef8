"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.constants import constant_tensor
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.text import text
from onnxlens.core.operators.families.version_helpers import (
    int64s,
)
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    downgrade,
    drop_hints,
    expand_if,
    expansion,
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
    if node.is_read(1):  # older runtimes fill the mask with anything
        mask, shape = node.outputs[1], node.before("Shape", node.input(0))
        node.keep_outputs(1)
        node.before("ConstantOfShape", shape, output=mask, value=np.ones(1, bool))
    node.drop("seed")
    node.keep_inputs(0, *[1] * (node.constant(1) is not None))


@downgrade("ConstantOfShape", at=9)
def expand_the_value(node: OpsetRewriter) -> None:
    node.become("Expand", node.attribute("value", np.zeros(1, np.float32)).reshape(()), node.input(0))


@expansion("ConstantFill")
def fill_a_shape(node: OpsetRewriter) -> None:
    dtype, number = node.dtype("dtype", np.dtype(np.float32)), node.number("value", 0.0)
    with np.errstate(all="ignore"):
        value = np.array([number]).astype(dtype)
    if dtype.kind not in "fb" and value[0] != number:
        raise BlockedError(f"its value {number} is no {dtype}")
    if node.integers("shape" if node.has(0) else "extra_shape", None):
        raise BlockedError("it may have either a shape, or an input and an extra_shape")
    shape: str | Array = int64s(*node.integers("shape", list[int](), minimum=0))
    if node.has(0):
        is_shape, given = node.flag("input_as_shape", False), node.input(0)
        shape = node.before("Cast", given, to=TensorProto.INT64) if is_shape else node.before("Shape", given)
        if extra := node.integers("extra_shape", None, minimum=0):
            shape = node.before("Concat", shape, int64s(*extra), axis=0)
    node.become("ConstantOfShape", shape, value=value)


@upgrade("Dropout", at=12)
def drop_impossible_ratio(node: OpsetRewriter) -> None:
    """It has no effect outside training, but is checked from here on."""
    if not 0 <= node.attribute("ratio") < 1:
        node.drop("ratio")


@expansion("Range")
def scalar_bounds(node: OpsetRewriter) -> None:
    """Runtimes take a list of one number for a scalar, but not in the Loop that ONNX defines it by."""
    for position in range(3):
        if node.known_shape(position):
            node.feed(position, node.before("Reshape", node.input(position), int64s()))


@downgrade("Range", at=27)
def drop_stash_type(node: OpsetRewriter) -> None:
    """It concerns only half precision, which is spelled out."""
    node.drop("stash_type")


expand_if("Range", at=27)(lambda node: node.element() in (TensorProto.FLOAT16, TensorProto.BFLOAT16))
upgrade("Dropout", at=7)(drop_hints)
upgrade("Dropout", at=10)(first_output_only)
downgrade("Dropout", at=10)(first_output_only)
attributes_became_inputs(12, "Dropout", "ratio", dtype=np.float32, scalar=True)
