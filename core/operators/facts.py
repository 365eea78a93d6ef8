"""What is known of a value without running the model."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import starmap

import numpy as np
from onnx import TensorProto

from onnxlens.core.errors import LoadError
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.types import UNKNOWN, Dim, ValueType, is_static, static_sizes
from onnxlens.core.operators.values import Value, type_of_value

T = TensorProto
Item = int | float | str | None  # a string is an expression over dimensions; booleans are 0 and 1
MOST_ITEMS = 64
MOST_FLOATS = 8  # enough for Resize's scales, while weights are left unread
INTEGERS = frozenset([T.INT8, T.INT16, T.INT32, T.INT64, T.UINT8, T.UINT16, T.UINT32, T.UINT64, T.BOOL])
FLOATS = frozenset([T.FLOAT, T.DOUBLE])


class Fact:
    """A type and, for a small tensor, its elements in row-major order. Immutable.

    A doubtful fact lies downstream of an error. It is true as far as it goes, but the model is not blamed for its gaps.
    """

    __slots__ = ("_hash", "doubtful", "items", "type")

    def __init__(self, type: ValueType, items: tuple[Item, ...] | None = None, doubtful: bool = False) -> None:
        self.type = type
        self.items = items
        self.doubtful = doubtful
        self._hash = hash((type, items, doubtful))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other or (
            isinstance(other, Fact)
            and self._hash == other._hash
            and (self.type, self.items, self.doubtful) == (other.type, other.items, other.doubtful)
        )

    def array(self) -> Array | None:
        """The elements, if each is a known number."""
        found, items = self.type, self.items
        if items is None or found.element not in INTEGERS | FLOATS or not is_static(found.shape):
            return None
        if not all(isinstance(item, int | float) for item in items):
            return None
        return np.array(items, ELEMENTS[found.element].dtype).reshape(static_sizes(found.shape or ()))

    def __repr__(self) -> str:
        return f"<{'doubtful ' * self.doubtful}{self.type}{'' if self.items is None else f' = {list(self.items)}'}>"


NOTHING = Fact(UNKNOWN)
BROKEN = Fact(UNKNOWN, doubtful=True)


def tensor(shape: Iterable[Dim] | None, items: Iterable[Item] | None = None, element: int = 0) -> Fact:
    """A rule's result. An element type of 0 is filled in from the operator's type constraints."""
    kept = None if items is None else tuple(items)
    if kept and (len(kept) > MOST_ITEMS or all(item is None for item in kept)):
        kept = None
    return Fact(ValueType("tensor", element, None if shape is None else tuple(shape)), kept)


def constant_fact(found: Tensor) -> Fact:
    if (fault := found.fault()) and fault[0] in ("data-size", "tensor-dims", "tensor-type"):
        return Fact(ValueType("tensor", found.element * (found.element in ELEMENTS)), doubtful=True)
    try:
        return value_fact(found.array()) if _is_small(found.element, found.size) else Fact(found.type)
    except (LoadError, ValueError):
        return Fact(found.type)


def value_fact(value: Value) -> Fact:
    """Of a value in a run."""
    found = type_of_value(value)
    if found.kind != "tensor" or not _is_small(found.element, value.size):
        return Fact(found)
    numbers = value.reshape(-1).tolist()
    items = (int(each) if found.element in INTEGERS else each if math.isfinite(each) else None for each in numbers)
    return tensor(found.shape, items, found.element)


def _is_small(element: int, size: int) -> bool:
    return size <= (MOST_ITEMS if element in INTEGERS else MOST_FLOATS if element in FLOATS else -1)


def as_dim(item: Item) -> Dim:
    return (int(item) if item.is_integer() else None) if isinstance(item, float) else item


def held_by(element: int, items: tuple[Item, ...] | None) -> tuple[Item, ...] | None:
    """Rules count without bounds. What a run makes of a number that its type cannot hold is not known."""
    if not items or element not in INTEGERS or element == T.BOOL:
        return items
    bounds = np.iinfo(ELEMENTS[element].dtype)
    return tensor((), (None if isinstance(n, int) and not bounds.min <= n <= bounds.max else n for n in items)).items


def either(a: Fact, b: Fact) -> Fact:
    """What holds whichever of the two a value is."""
    return a if a == b else Fact(_either_type(a.type, b.type), doubtful=a.doubtful or b.doubtful)


def _either_type(a: ValueType, b: ValueType) -> ValueType:
    if a.kind == "unknown":
        a, b = b, a
    inner = a.inner and _either_type(a.inner, b.inner or UNKNOWN)
    shape = None
    if a.shape is not None and b.shape is not None and len(a.shape) == len(b.shape):
        shape = tuple(starmap(lambda x, y: x if x == y else None, zip(a.shape, b.shape, strict=True)))
    return replace(a, element=a.element or b.element * (a.kind == b.kind), shape=shape, inner=inner)


def completed(found: ValueType, other: ValueType) -> ValueType:
    """`found`, with an unknown kind, element type or rank taken from `other`."""
    if found.kind == "unknown":
        return other
    if found.kind != other.kind:
        return found
    inner = completed(found.inner or UNKNOWN, other.inner) if other.inner else found.inner
    return ValueType(
        found.kind, found.element or other.element, other.shape if found.shape is None else found.shape, inner
    )
