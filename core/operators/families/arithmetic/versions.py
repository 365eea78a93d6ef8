"""How these operators move between opsets."""

from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from onnxlens.core.operators.facts import INTEGERS
from onnxlens.core.operators.families.version_helpers import (
    like,
    pad_axes_after,
)
from onnxlens.core.operators.opset_rewriter import (
    BlockedError,
    OpsetRewriter,
    attributes_became_inputs,
    downgrade,
    upgrade,
    widen_types,
)


@upgrade("Add Sub Mul Div Pow And Or Xor Equal Greater Less", at=7)
def align_operand(node: OpsetRewriter) -> None:
    """The second operand began at `axis`, where it now ends with the last axis."""
    axis = node.pop("axis")
    if node.pop("broadcast") and axis is not None:
        pad_axes_after(node, axis)


@upgrade("Affine Scale ImageScaler", at=10)
def scale_and_shift(node: OpsetRewriter) -> None:
    factor = like(node, node.attribute("alpha" if node.op_type == "Affine" else "scale"))
    if not (shift := node.attribute("beta") or node.attribute("bias")):
        node.become("Mul", node.input(0), factor)
    else:
        shape = (-1, 1, 1) if node.op_type == "ImageScaler" else ()
        node.become("Add", node.before("Mul", node.input(0), factor), like(node, shift).reshape(shape))


@downgrade("Max Min Sum Mean", at=8)
def same_shapes_only(node: OpsetRewriter) -> None:
    shapes = {node.known_shape(position) for position in range(len(node.inputs))}
    if len(node.inputs) < 2 or (len(shapes) == 1 and None not in shapes):
        return
    if node.op_type in ("Max", "Min"):
        raise BlockedError("it may broadcast, which it cannot there")
    if node.op_type == "Mean":
        node.after("Div", like(node, len(node.inputs)))
    node.become("Add", reduce(partial(node.before, "Add"), node.inputs[:-1]), node.inputs[-1])


def _choose_in_turn(node: OpsetRewriter, best: str, rivals: list[tuple[str, str]]) -> None:
    """For integers of 64 bits, which no float holds. Each rival comes with the comparison by which it wins."""
    for test, each in rivals[:-1]:
        best = node.before("Where", node.before(test, each, best), each, best)
    if rivals:
        test, each = rivals[-1]
        node.become("Where", node.before(test, each, best), each, best)
    else:
        node.become("Identity", best)


@downgrade("Max Min", at=12)
def choose_among_integers(node: OpsetRewriter) -> None:
    if node.element() in INTEGERS:
        test = "Greater" if node.op_type == "Max" else "Less"
        _choose_in_turn(node, node.input(0), [(test, each) for each in node.inputs[1:]])


def _with_divisor_sign(node: OpsetRewriter, remainder: str) -> None:
    """From a remainder that has the sign of the dividend."""
    divisor, zero = node.input(1), like(node, 0)
    opposed = [
        node.before("And", node.before("Less", a, zero), node.before("Greater", b, zero))
        for a, b in ((remainder, divisor), (divisor, remainder))
    ]
    node.become("Where", node.before("Or", *opposed), node.before("Add", remainder, divisor), remainder)


@downgrade("Mod", at=28)
def floats_need_fmod(node: OpsetRewriter) -> None:
    if not node.attribute("fmod") and node.input_dtype().kind not in "iu":
        _with_divisor_sign(node, node.before("Mod", *node.inputs, fmod=1))


@downgrade("Mod", at=10)
def remainder_by_division(node: OpsetRewriter) -> None:
    if node.input_dtype().kind not in "iu":
        return
    a, b = node.inputs
    multiple = node.before("Mul", node.before("Div", a, b), b)
    if node.attribute("fmod") or node.input_dtype().kind == "u":
        node.become("Sub", a, multiple)
    else:
        _with_divisor_sign(node, node.before("Sub", a, multiple))


@downgrade("Pow", at=12)
def one_type_only(node: OpsetRewriter) -> None:
    if node.element(1) in (0, node.element()) or node.element() in (0, *INTEGERS):
        return
    if (power := node.constant(1)) is not None and (like(node, power).astype(power.dtype) == power).all():
        node.feed(1, like(node, power), "exponent")
    elif node.input_dtype(1).itemsize < node.input_dtype().itemsize:
        node.feed(1, node.before("Cast", node.input(1), to=node.element()))


@downgrade("Equal", at=11)
def equal_by_order(node: OpsetRewriter) -> None:
    """A NaN is neither less nor greater, and yet not equal."""
    if node.element() not in (0, TensorProto.BOOL, TensorProto.INT32, TensorProto.INT64):
        tests = [node.before(test, *node.inputs) for test in ("Less", "Greater")]
        tests += [node.before("IsNaN", each) for each in node.inputs if node.element() not in INTEGERS]
        node.become("Not", reduce(partial(node.before, "Or"), tests))


@downgrade("IsInf", at=10)
def beyond_the_largest(node: OpsetRewriter) -> None:
    x, largest = node.input(0), np.finfo(node.input_dtype()).max
    below, above = (
        like(node, largest if node.attribute(f"detect_{end}") else np.inf) for end in ("negative", "positive")
    )
    node.become("Or", node.before("Less", x, np.asarray(-below)), node.before("Greater", x, above))


@downgrade("BitwiseNot", at=18)
def subtract_from_all_ones(node: OpsetRewriter) -> None:
    node.become("Sub", np.asarray(~like(node, 0)), node.input(0))


@downgrade("Round", at=11)
def round_by_floor(node: OpsetRewriter) -> None:
    """A half goes up only from an odd number."""
    x, half = node.input(0), like(node, 0.5)
    low = node.before("Floor", x)
    rest, halved = node.before("Sub", x, low), node.before("Mul", low, half)
    is_odd = node.before("Greater", halved, node.before("Floor", halved))
    odd_goes_up = node.before("And", is_odd, node.before("Not", node.before("Less", rest, half)))
    goes_up = node.before("Or", node.before("Greater", rest, half), odd_goes_up)
    node.become("Add", low, node.before("Cast", goes_up, to=node.element()))


@downgrade("Clip", at=12)
def clip_integers(node: OpsetRewriter) -> None:
    widen_types(node)
    if node.element() in INTEGERS:
        bounds = zip(("Greater", "Less"), node.inputs[1:], strict=False)
        _choose_in_turn(node, node.input(0), [(test, each) for test, each in bounds if each])


@downgrade("Clip", at=11)
def clip_to_any_bounds(node: OpsetRewriter) -> None:
    """An attribute holds only a constant, and only in float32. Crossed bounds have no meaning there."""
    bounds = [node.constant(k) for k in (1, 2) if node.has(k)]
    plain = [each.item() for each in bounds if each is not None and each.astype(np.float32) == each]
    if len(plain) < len(bounds) or plain != sorted(plain):
        x, low, high = (node.input(k) for k in range(3))
        if high:
            node.become("Min", node.before("Max", x, low) if low else x, high)
        else:
            node.become("Max", x, low)


attributes_became_inputs(11, "Clip", "min", "max", dtype=None, scalar=True)
downgrade("Add Sub Mul Div", at=14)(widen_types)  # the Cast back drops the high bits, as an overflow would have
downgrade("Greater Less", at=9)(widen_types)
