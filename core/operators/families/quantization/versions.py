"""How these operators move between opsets."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.types import is_static, static_sizes
from onnxlens.core.operators.families.version_helpers import (
    count_up,
    int64s,
    is_float8,
    size_along,
)
from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade

_BOTH = "QuantizeLinear DequantizeLinear"


def _spread(node: OpsetRewriter, position: int) -> str:
    """A scale or a zero point, in the scale's type and in a shape that broadcasts against the data."""
    name, axis = node.input(position), node.attribute("axis")
    if position == 2:
        name = node.before("Cast", name, to=node.element(1))
    if block := node.attribute("block_size"):
        blocks = node.before("Div", count_up(node, size_along(node, axis)), np.array(block, np.int64))
        return node.before("Gather", name, blocks, axis=axis)
    if node.shape(1) in ((), (1,)):
        return node.before("Reshape", name, int64s())
    return node.before("Reshape", name, int64s(-1, *[1] * (node.rank() - 1 - axis % node.rank())))


def _spell_out(node: OpsetRewriter) -> None:
    is_up = node.op_type == "DequantizeLinear"
    coded = node.input_dtype() if is_up else node.input_dtype(2) if node.has(2) else np.dtype(np.uint8)
    if coded.kind not in "iu" or node.input_dtype(1) != np.float32:
        raise BlockedError("only integers with float32 scales can be spelled out in arithmetic there")
    node.note("Some quantisers became plain arithmetic, of which runtimes make no integer kernels.")
    x, scale = node.before("Cast", node.input(0), to=TensorProto.FLOAT), _spread(node, 1)
    if is_up:
        node.become("Mul", node.before("Sub", x, _spread(node, 2)) if node.has(2) else x, scale)
    else:
        x = node.before("Round", node.before("Div", x, scale))
        x = node.before("Add", x, _spread(node, 2)) if node.has(2) else x
        node.become("QuantizeLinear", x, np.ones((), np.float32), np.zeros((), coded))  # which saturates


@downgrade(_BOTH, at=23)
def drop_implied_types(node: OpsetRewriter) -> None:
    name = "precision" if node.op_type == "QuantizeLinear" else "output_dtype"
    if node.attribute(name) == node.element(1):
        node.drop(name)


@downgrade("QuantizeLinear", at=21)
def type_by_zero_point(node: OpsetRewriter) -> None:
    if (dtype := node.dtype("output_dtype", None)) is not None and not node.has(2):
        if not is_static(shape := node.shape(1)):
            raise BlockedError("it needs a zero point there, and the shape of its scale is open")
        node.feed(2, np.zeros(static_sizes(shape), dtype), "zero_point")
    node.drop("output_dtype")


@downgrade(_BOTH, at=21)
def no_blocks(node: OpsetRewriter) -> None:
    if node.attribute("block_size"):
        _spell_out(node)


@downgrade("QuantizeLinear", at=19)
def drop_saturate(node: OpsetRewriter) -> None:
    """Integers always saturate."""
    if not is_float8(node.element(2)):
        node.drop("saturate")


@downgrade(_BOTH, at=13)
def one_scale_only(node: OpsetRewriter) -> None:
    if node.known_shape(1) in ((), (1,)):
        node.drop("axis")
    else:
        _spell_out(node)


downgrade("DequantizeLinear", at=10)(_spell_out)
