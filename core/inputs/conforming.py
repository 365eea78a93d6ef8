"""Makes what a caller gives into a value of the declared type, or says what was expected and what came."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from onnxlens.core.errors import RunError
from onnxlens.core.files.arrays.fitting import convert_exactly, matches
from onnxlens.core.graph.elements import ELEMENTS, Array, find_element
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators.values import Value, describe_value
from onnxlens.core.wording import quoted


def conform(name: str, value: Any, expected: ValueType) -> Value:
    """An array must have the declared element type. Python numbers and lists take it, if it can hold them."""
    try:
        return _conform(value, expected)
    except ValueError as error:
        raise RunError(f"Input {quoted(name)} must be {expected}, but {error}.") from None


def _conform(value: Any, expected: ValueType) -> Value:
    inner = expected.inner or UNKNOWN
    if expected.kind == "optional":
        return None if value is None else _conform(value, inner)
    if expected.kind == "sequence":
        if not isinstance(value, list | tuple):
            raise ValueError(f"it is {describe_value(value)} and not a list")
        return [_conform(item, replace(inner, shape=None)) for item in value]
    if expected.kind == "map":
        if not isinstance(value, Mapping):
            raise ValueError(f"it is {describe_value(value)} and not a dict")
        keys = _tensor(list(value), expected.element).tolist()
        return dict(zip(keys, _tensor(list(value.values()), inner.element), strict=True))
    if expected.kind in ("unknown", "opaque") and (value is None or isinstance(value, dict) or _is_sequence(value)):
        return value
    array = _tensor(value, expected.element)
    if expected.shape is not None and not matches(array.shape, expected.shape):
        raise ValueError(f"it is {describe_value(array)}")
    return array


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, np.ndarray | dict) for item in value)


def _tensor(value: Any, code: int) -> Array:
    if value is None or isinstance(value, Mapping):
        raise ValueError(f"it is {describe_value(value)}")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        raise ValueError("its rows differ in length") from None
    found, wanted = find_element(array.dtype), ELEMENTS.get(code)
    if found is None:
        raise ValueError(f"it has the type {array.dtype}, which ONNX lacks")
    if found.dtype == object:
        if not all(isinstance(item, str | bytes) for item in array.flat):
            raise ValueError("it holds objects that are neither text nor numbers of one type")
        array = np.array([str(text(item)) for item in array.flat], object).reshape(array.shape)
    if wanted is None or wanted is found:
        return array.astype(found.dtype, copy=False)
    if isinstance(value, list | tuple | range | int | float):
        return convert_exactly(array, wanted.dtype)
    raise ValueError(f"it is {describe_value(array)}")


def in_float_type(value: Any, element: int) -> Any:
    """An array of floats in this float type, so that a model and its converted twin take the same. Else `value`."""
    wanted = ELEMENTS.get(element)
    if not (isinstance(value, np.ndarray) and wanted and "float" in wanted.name and "float" in value.dtype.name):
        return value
    with np.errstate(all="ignore"):
        return value.astype(wanted.dtype, copy=False)
