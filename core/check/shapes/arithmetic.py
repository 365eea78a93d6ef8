"""Element-wise operators and reductions, which also carry the arithmetic that models do on their own shapes."""

import math
import operator
from collections.abc import Callable
from functools import reduce

import numpy as np
from onnx import TensorProto

from onnxlens.core.check.facts import FLOATS, INTEGERS, MOST_ITEMS, Fact, Item, tensor
from onnxlens.core.check.shapes.reshaping import moved
from onnxlens.core.check.shapes.site import ConflictError, Site, UndecidedError, as_dim, rule
from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import ELEMENTS, find_element
from onnxlens.core.graph.types import Dim

_HOLD_SIZES = (TensorProto.INT32, TensorProto.INT64, TensorProto.FLOAT, TensorProto.DOUBLE)


def _stored(item: Item, element: int) -> Item:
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


def _combine(name: str, element: int, a: Item, b: Item) -> Item:
    if isinstance(a, float) and isinstance(b, float) and name in _ON_FLOATS:
        return _stored(_ON_FLOATS[name](a, b), element)
    if element in FLOATS and (as_dim(a) is None or as_dim(b) is None):
        return None
    operation = _exact_quotient if name == "Div" and element in FLOATS else _ON_SIZES[name]
    return _stored(operation(as_dim(a), as_dim(b)), TensorProto.BOOL if name in _COMPARISONS else element)


@rule("Add Sub Mul Div Mod Pow And Or Xor BitShift BitwiseAnd BitwiseOr BitwiseXor StringConcat", since=7)
@rule(" ".join(_COMPARISONS), since=7)
@rule("Min Max Sum Mean", since=8)
def elementwise(site: Site) -> Fact:
    name, element, shape = site.schema.name, site.fact(0).type.element, site.shape(0)
    for position in range(1, len(site.inputs)):
        shape = site.broadcast(shape, site.shape(position), *range(position + 1))
    if name not in _ON_SIZES:
        return tensor(shape)
    combine = np.frompyfunc(lambda a, b: _combine(name, element, a, b), 2, 1)
    return moved(site, shape, lambda *arrays: reduce(combine, arrays), len(site.inputs))


@rule("Where")
def where(site: Site) -> Fact:
    shape = site.broadcast(site.broadcast(site.shape(0), site.shape(1), 0, 1), site.shape(2), 0, 1, 2)
    choose = np.frompyfunc(lambda test, a, b: a if test == 1 or a == b else b if test == 0 else None, 3, 1)
    return moved(site, shape, choose, 3)


@rule("PRelu", since=7)
def prelu(site: Site) -> Fact:
    return tensor(site.broadcast(site.shape(0), site.shape(1), 0, 1))


def _mapped(site: Site, function: Callable[[Item], Item], element: int) -> Fact:
    items = site.fact(0).items
    return tensor(site.fact(0).type.shape, items and [_stored(function(item), element) for item in items], element)


@rule("Cast")
def cast(site: Site) -> Fact:
    element = find_element(site.attribute("to"))  # a name before opset 6, and a code since
    return _mapped(site, lambda item: item, element.code if element else 0)


@rule("CastLike")
def cast_like(site: Site) -> Fact:
    return _mapped(site, lambda item: item, site.fact(1).type.element)


@rule("Neg Abs Not Floor Ceil")
def unary(site: Site) -> Fact:
    def apply(item: Item) -> Item:
        match site.schema.name:
            case "Neg":
                return -item if isinstance(item, float) else dims.multiply(item, -1)
            case "Abs":
                return abs(item) if isinstance(item, int | float) else item if dims.at_most(0, item) else None
            case "Not":
                return dims.subtract(1, as_dim(item))
        return (math.floor if site.schema.name == "Floor" else math.ceil)(item) if isinstance(item, float) else item

    return _mapped(site, apply, site.fact(0).type.element)


@rule("Range")
@rule("Range", domain="com.microsoft")
def range_of(site: Site) -> Fact:
    for position in [k for k, fact in enumerate(site.inputs) if fact and fact.type.shape == (1,)][:1]:
        site.tolerate(position, 0)
    start, limit, step = (as_dim(site.items(k)[0]) if site.has(k) else 1 for k in range(3))
    if step == 0:
        raise ConflictError("its step is 0.")
    if not isinstance(step, int):
        return tensor([None])
    distance = dims.subtract(limit, start) if step > 0 else dims.subtract(start, limit)
    length = dims.maximum(dims.ceil_divide(distance, abs(step)), 0)
    if not isinstance(length, int) or length > MOST_ITEMS:
        return tensor([length])
    return tensor([length], [_stored(dims.add(start, k * step), site.fact(0).type.element) for k in range(length)])


_REDUCERS = {"ReduceSum": "Add", "ReduceProd": "Mul", "ReduceMin": "Min", "ReduceMax": "Max"}


@rule("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceSumSquare " + " ".join(_REDUCERS))
def reduction(site: Site) -> Fact:
    shape, keep = site.shape(0), site.attribute("keepdims")
    try:
        given = site.numbers(1, "axes")
    except UndecidedError:
        return tensor(
            [1 if size == 1 else None for size in shape] if keep else [None] * (len(shape) - len(site.items(1)))
        )
    if not given and site.attribute("noop_with_empty_axes"):
        return tensor(shape)
    axes = site.axes(given or range(len(shape)), len(shape))
    result = [1 if axis in axes else size for axis, size in enumerate(shape) if keep or axis not in axes]
    items, name = site.fact(0).items, _REDUCERS.get(site.schema.name)
    if not (items and name and dims.product(result) == 1):
        return tensor(result)
    return tensor(result, [reduce(lambda a, b: _combine(name, site.fact(0).type.element, a, b), items)])
