"""Edits of what a constant holds: slices, scaling, casting and reshaping."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto

from onnxlens.core.edit.declarations import require_element
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.weights import as_array, by_formula, require_constant, set_constant, set_elements
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import ELEMENTS, Array, Element
from onnxlens.core.graph.index import Scope
from onnxlens.core.wording import quoted

_TRUTHS = {"true": 1, "false": 0}


def fit(values: Array, element: Element, rounding: bool = False) -> Array:
    """The values in this element type. Floats round as usual; overflow is refused, and so is a lost fraction."""
    if values.dtype == element.dtype and element.code != TensorProto.STRING:
        return values
    if element.code == TensorProto.STRING:
        return values.astype(object) if values.dtype.kind in "OSUT" else values.astype(str).astype(object)
    if values.dtype.kind in "OSUT":
        numbers = [_number(cell) for cell in values.reshape(-1).tolist()]
        whole = all(isinstance(number, int) for number in numbers)
        values = np.array(numbers, object if whole else None).reshape(values.shape)
    elif values.dtype.kind not in "biuc":
        values = values.astype(np.float64)
    if values.dtype.kind == "c" and element.dtype.kind != "c":
        raise EditError(f"Complex numbers do not fit {element.name}.")
    with np.errstate(all="ignore"):
        if element.code == TensorProto.BOOL:
            lost = np.zeros(values.shape, bool) if rounding else (values != 0) & (values != 1)
        elif "int" in element.name:
            limits = ml_dtypes.iinfo(element.dtype)
            values = np.rint(values) if rounding and values.dtype.kind == "f" else values
            values = values.astype(np.int8) if values.dtype.kind == "b" else values
            lost = ~((values >= int(limits.min)) & (values < int(limits.max) + 1))
            lost = lost | (values != np.floor(values)) if values.dtype.kind == "f" else lost
            values = (
                values
                if lost.any() or values.dtype != object
                else values.astype(np.uint64 if limits.min == 0 else np.int64)
            )
        else:
            values = values.astype(np.complex128 if element.dtype.kind == "c" else np.float64)
            stored = values.astype(element.dtype).astype(values.dtype)
            largest = float(ml_dtypes.finfo(element.dtype).max)
            saturated = np.abs(values) > 1.25 * largest  # the narrowest types have no infinity, and clamp instead
            lost = np.where(np.isfinite(values), ~np.isfinite(stored) | saturated, np.isfinite(stored))
        if np.any(lost):
            raise EditError(f"{np.asarray(values)[np.asarray(lost, bool)].reshape(-1)[0]} does not fit {element.name}.")
        return np.asarray(values).astype(element.dtype)


def _number(cell: Any) -> int | float | complex:
    if isinstance(cell, int | float | complex):
        return cell
    spelled = str(cell).strip().replace("−", "-")
    if spelled.lower() in _TRUTHS:
        return _TRUTHS[spelled.lower()]
    whole, comma, fraction = spelled.partition(",")
    if comma and len(fraction) == 3 and fraction.isdigit() and whole.lstrip("+-") != "0":
        raise EditError(f"{quoted(spelled)} could be {whole}{fraction} or {whole}.{fraction}. Write one of those.")
    for parse in (int, float, complex):
        try:
            return parse(spelled.replace(",", "."))
        except ValueError:
            continue
    raise EditError(f"{quoted(spelled)} is not a number.")


def flat_positions(shape: Sequence[int], index: Any) -> Array:
    """Where a NumPy index points, at a cost that follows the selection and not the tensor."""
    try:
        positions = np.zeros(np.broadcast_to(False, shape)[index].shape, np.int64)
        cell = index if isinstance(index, tuple) else (index,)
        if [type(part) for part in cell] == [int] * len(shape):
            return positions + np.ravel_multi_index(cell, shape, mode="wrap") if shape else positions
        for axis, size in enumerate(shape):
            along = np.arange(size).reshape(-1, *[1] * (len(shape) - axis - 1))
            positions += np.broadcast_to(along, shape)[index] * math.prod(shape[axis + 1 :])
    except (IndexError, TypeError, ValueError) as error:
        raise EditError(f"This index does not fit the shape {list(shape)}: {error}.") from None
    return positions


def set_slice(editor: Editor, scope: Scope, name: str, index: Any, values: ArrayLike) -> None:
    """`constant[index] = values`, as in NumPy. Values may be numbers or their text. With `...` it fills."""
    with editor.transaction(f"Edit {name}"):
        _, tensor = require_constant(scope, name)
        positions, given = flat_positions(tensor.shape, index), fit(as_array(values, name), ELEMENTS[tensor.element])
        try:
            given = np.broadcast_to(given.reshape(()) if given.size == 1 else given, positions.shape)
        except ValueError:
            raise EditError(
                f"Values of shape {list(given.shape)} do not fit a slice of {list(positions.shape)}."
            ) from None
        set_elements(editor, scope, name, positions, given)


def fill(editor: Editor, scope: Scope, name: str, value: Any) -> None:
    with by_formula(editor, f"Fill {name}", scope, name, partial(fill, value=value)) as tensor:
        cell = fit(as_array(value, name), ELEMENTS[tensor.element])
        if cell.size != 1:
            raise EditError(f"Filling takes one value, not {cell.size:,}.")
        set_constant(editor, scope, name, np.broadcast_to(cell.reshape(()), tensor.shape))


def scale(editor: Editor, scope: Scope, name: str, factor: float, offset: float = 0) -> None:
    """Multiply every element, then add `offset`. Integers are rounded to the nearest."""
    with by_formula(editor, f"Scale {name}", scope, name, partial(scale, factor=factor, offset=offset)) as tensor:
        if tensor.element in (TensorProto.STRING, TensorProto.BOOL):
            raise EditError(f"{quoted(name)} is {tensor.type}, which cannot be scaled.")
        array = tensor.array()
        if (
            array.dtype.kind in "iu"
            and array.itemsize == 8
            and float(factor).is_integer()
            and float(offset).is_integer()
        ):
            scaled = array.astype(object) * int(factor) + int(offset)  # float64 would round the large ones
        else:
            scaled = array.astype(complex if array.dtype.kind == "c" else np.float64) * factor
            scaled = scaled + offset if offset else scaled
        set_constant(editor, scope, name, fit(np.asarray(scaled), ELEMENTS[tensor.element], rounding=True))


def cast(editor: Editor, scope: Scope, name: str, dtype: DTypeLike | int) -> None:
    """Change the element type. Values are rounded to the nearest, and any that would overflow is refused."""
    element = require_element(dtype)
    with by_formula(editor, f"Cast {name} to {element.name}", scope, name, partial(cast, dtype=dtype)) as tensor:
        if tensor.element != element.code:
            set_constant(editor, scope, name, fit(tensor.array(), element, rounding=True))


def reshape(editor: Editor, scope: Scope, name: str, shape: Sequence[int | str | None]) -> None:
    """The same elements in another shape. One size may be -1 or None, and then follows from the rest."""
    with by_formula(editor, f"Reshape {name}", scope, name, partial(reshape, shape=shape)) as tensor:
        try:
            array = tensor.array().reshape([-1 if size is None else size for size in shape])  # type: ignore[misc]
        except (TypeError, ValueError):
            raise EditError(
                f"The {tensor.size:,} elements of {quoted(name)} cannot take the shape {list(shape)}."
            ) from None
        if array.shape != tensor.shape:
            set_constant(editor, scope, name, array)
