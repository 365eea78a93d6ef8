"""Element-wise operators, which also carry the arithmetic that models do on their own shapes."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.operators.facts import FLOATS, INTEGERS, Fact, Item, as_dim, tensor
from onnxlens.core.operators.families.shape_helpers import has_elements
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, axis_in, moved, same_shape, shape_rule

_HOLD_SIZES = (TensorProto.INT32, TensorProto.INT64, TensorProto.FLOAT, TensorProto.DOUBLE)


def held_as(item: Item, element: int) -> Item:
    """An exact result as a tensor of this type holds it, or None if that is not certain."""
    if item is None or element not in INTEGERS | FLOATS:
        return None
    if isinstance(item, str):
        return item if element in _HOLD_SIZES else 1 if element == TensorProto.BOOL and dims.at_most(1, item) else None
    if element == TensorProto.BOOL:
        return int(item != 0)
    dtype = ELEMENTS[element].dtype
    if element in FLOATS:
        return float(dtype.type(item)) if abs(item) < float(np.finfo(dtype).max) else None
    return int(item) if np.iinfo(dtype).min <= item <= np.iinfo(dtype).max else None


def _is_below(a: Dim, b: Dim, margin: int) -> Dim:
    return 1 if dims.at_most(dims.add(a, margin), b) else 0 if dims.at_most(dims.add(b, 1 - margin), a) else None


def _is_equal(a: Dim, b: Dim) -> Dim:
    return 1 if a is not None and a == b else 0 if 1 in (_is_below(a, b, 1), _is_below(b, a, 1)) else None


def _quotient(a: Dim, b: Dim) -> Dim:
    if isinstance(a, int) and isinstance(b, int):  # rounded towards zero
        return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return dims.floor_divide(a, b) if dims.at_most(0, a) and dims.at_most(0, b) else _exact_quotient(a, b)


def _exact_quotient(a: Dim, b: Dim) -> Dim:
    quotient = dims.floor_divide(a, b)
    return quotient if dims.multiply(quotient, b) == a else None


def _remainder(a: Dim, b: Dim) -> Dim:
    """Only of sizes, where both of Mod's conventions agree."""
    return (
        dims.subtract(a, dims.multiply(dims.floor_divide(a, b), b))
        if dims.at_most(0, a) and dims.at_most(0, b)
        else None
    )


_ON_SIZES: dict[str, Callable[[Dim, Dim], Dim]] = {
    "Add": dims.add,
    "Sum": dims.add,
    "Sub": dims.subtract,
    "Mul": dims.multiply,
    "Div": _quotient,
    "Mod": _remainder,
    "Min": dims.minimum,
    "Max": dims.maximum,
    "And": dims.multiply,
    "Or": dims.maximum,
    "Equal": _is_equal,
    "Less": lambda a, b: _is_below(a, b, 1),
    "LessOrEqual": lambda a, b: _is_below(a, b, 0),
    "Greater": lambda a, b: _is_below(b, a, 1),
    "GreaterOrEqual": lambda a, b: _is_below(b, a, 0),
}


_ON_FLOATS: dict[str, Callable[[float, float], float]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: a / b if b else math.inf,
}


_COMPARISONS = ("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")


def combined(name: str, element: int, a: Item, b: Item) -> Item:
    if isinstance(a, float) and isinstance(b, float) and name in _ON_FLOATS:
        return held_as(_ON_FLOATS[name](a, b), element)
    if element in FLOATS and (as_dim(a) is None or as_dim(b) is None):
        return None
    operation = _exact_quotient if name == "Div" and element in FLOATS else _ON_SIZES[name]
    return held_as(operation(as_dim(a), as_dim(b)), TensorProto.BOOL if name in _COMPARISONS else element)


@shape_rule("Add Sub Mul Div Mod Pow And Or Xor BitShift BitwiseAnd BitwiseOr BitwiseXor", since=7)
@shape_rule(" ".join(_COMPARISONS), since=7)
@shape_rule("Min Max Sum Mean", since=8)
def elementwise(node: ShapeContext) -> Fact:
    name, element, shape = node.op_type, node.element(0), node.broadcast_inputs()
    if name in ("Div", "Mod") and element in INTEGERS and 0 in (node.fact(1).items or ()) and has_elements(shape):
        raise ConflictError(f"its input {node.role(1)} holds 0, and an integer cannot be divided by zero.")
    if name not in _ON_SIZES:
        return tensor(shape)
    combine = np.frompyfunc(lambda a, b: combined(name, element, a, b), 2, 1)
    return moved(node, shape, lambda *arrays: reduce(combine, arrays), len(node.inputs))


EARLY_BINARY = "Add Sub Mul Div Pow And Or Xor Equal Less Greater"


def aligned(node: NodeView, a: Shape, b: Shape) -> Shape:
    """Before opset 7, the second input starts at an axis of the first. Gives its shape as NumPy would need it."""
    axis = node.integer("axis", None)
    if not node.flag("broadcast") or axis is None or dims.product(b) == 1:
        return b
    return b + (1,) * (len(a) - axis_in(axis, len(a)) - len(b))


@shape_rule(EARLY_BINARY, until=6)
def early_binary(node: ShapeContext) -> Fact:
    a, b = node.shape(0), node.shape(1)
    spreads, placed = node.flag("broadcast"), aligned(node, a, b)
    pairs = zip(a[::-1], placed[::-1], strict=False)
    clashes = [y for x, y in pairs if isinstance(x, int) and isinstance(y, int) and x != y]
    if not spreads and (clashes or len(a) != len(b)):
        raise ConflictError(f"{node.label(0)} and {node.label(1)} differ, and attribute 'broadcast' is not set.")
    if len(placed) > len(a) or any(size != 1 for size in clashes):
        raise ConflictError(f"its input {node.label(1)} cannot be broadcast to {node.label(0)}.")
    return tensor(a)


@shape_rule("Min Max Sum Mean", until=7)
def of_one_shape(node: ShapeContext) -> Fact:
    shape = node.shape(0)
    for position in range(1, len(node.inputs)):
        shape = node.expect(position, *shape)
    return tensor(shape)


@shape_rule("Clip", since=11)
def clip(node: ShapeContext) -> Fact:
    node.single(1), node.single(2)
    return same_shape(node)


@shape_rule("Where")
def where(node: ShapeContext) -> Fact:
    shape = node.broadcast_inputs()
    choose = np.frompyfunc(lambda test, a, b: a if test == 1 or a == b else b if test == 0 else None, 3, 1)
    return moved(node, shape, choose, 3)


def mapped(node: ShapeContext, function: Callable[[Item], Item], element: int) -> Fact:
    items = node.fact(0).items
    return tensor(node.known_shape(0), items and [held_as(function(item), element) for item in items], element)


@shape_rule("Neg Abs Not Floor Ceil")
def unary(node: ShapeContext) -> Fact:
    def apply(item: Item) -> Item:
        match node.op_type:
            case "Neg":
                return -item if isinstance(item, float) else dims.multiply(item, -1)
            case "Abs":
                return abs(item) if isinstance(item, int | float) else item if dims.at_most(0, item) else None
            case "Not":
                return dims.subtract(1, as_dim(item))
        return (math.floor if node.op_type == "Floor" else math.ceil)(item) if isinstance(item, float) else item

    return mapped(node, apply, node.element(0))


@shape_rule("Sqrt")
def square_root(node: ShapeContext) -> Fact:
    """Exporters work out attention's scale from the size of a head. Every runtime rounds a root alike."""
    return mapped(node, lambda n: math.sqrt(n) if isinstance(n, int | float) and n >= 0 else None, node.element(0))


@shape_rule("ImageScaler")
def image_scaler(node: ShapeContext) -> Fact:
    shape, bias = node.shape(0, rank=4), node.numbers("bias", None)
    if bias and isinstance(shape[1], int) and len(bias) != shape[1]:
        raise node.refuse("bias", f"attribute 'bias' has {len(bias)} values for {shape[1]} channels.")
    return tensor(shape)


shape_rule("Affine Scale")(same_shape)
shape_rule("BiasAdd", domain=MICROSOFT)(same_shape)
