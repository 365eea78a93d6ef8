"""Values at run time: a tensor is an array, a sequence a list, a map a dict and an empty optional None."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array, find_element
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.wording import count

Value = Any


def type_of_value(value: Value) -> ValueType:
    if isinstance(value, np.ndarray | np.generic):
        element = find_element(value.dtype)
        return ValueType("tensor", element.code if element else 0, value.shape)
    if isinstance(value, list):
        inner = type_of_value(value[0]) if value else UNKNOWN
        return ValueType("sequence", inner=ValueType(inner.kind, inner.element, None, inner.inner))
    if isinstance(value, dict):
        key, item = next(iter(value.items()), (None, None))
        inner = ValueType("tensor", type_of_value(np.asarray(item)).element)
        return ValueType("map", type_of_value(np.asarray(key)).element, inner=inner)
    return ValueType("optional") if value is None else UNKNOWN


def describe_value(value: Value) -> str:
    """'float32[1, 3]', 'a sequence of 2 items'."""
    if isinstance(value, list):
        return f"a sequence of {count(len(value), 'item')}"
    if isinstance(value, dict):
        return f"a map of {count(len(value), 'entry', 'entries')}"
    if isinstance(value, np.ndarray | np.generic):
        return str(type_of_value(value))
    return "nothing" if value is None else f"a {type(value).__name__}"


def arrays_in(value: Value) -> Iterator[Array]:
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from arrays_in(item)


def size_of(value: Value) -> int:
    """Bytes, counting a view as if it were a copy."""
    return value.nbytes if isinstance(value, np.ndarray) else sum(array.nbytes for array in arrays_in(value))


def frozen(value: Value) -> Value:
    """A view that no kernel can write through."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.flags.writeable = False
    if isinstance(value, list):
        return [frozen(item) for item in value]
    return dict(value) if isinstance(value, dict) else value


def detached(value: Value) -> Value:
    """A value that the caller may keep and change: it shares nothing with inputs, weights or other results."""
    if isinstance(value, np.ndarray):
        return np.array(value, order="C")
    if isinstance(value, list):
        return [detached(item) for item in value]
    return dict(value) if isinstance(value, dict) else value
