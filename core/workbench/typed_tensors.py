"""A small tensor as a person types it: an element type, a shape and a line of values."""

import math
import re
from collections.abc import Mapping

import numpy as np

from onnxlens.core.edit.declarations import require_element
from onnxlens.core.edit.weights import blank
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.numerals import with_decimal_point
from onnxlens.core.operators.text import format_shape, parse_shape
from onnxlens.core.wording import count
from onnxlens.core.workbench.element_text import element_text, exact_text, parse_elements
from onnxlens.core.workbench.forms import Field

_COMMON = ["float32", "float16", "bfloat16", "float64", "int64", "int32", "int8", "uint8", "bool"]
ELEMENT_NAMES = list(dict.fromkeys([*_COMMON, *(element.name for element in ELEMENTS.values())]))
LONGEST_LINE = 16  # elements


def values_text(array: Array) -> str:
    return ", ".join(map(exact_text, array.reshape(-1)))


def parse_values(text: str, element: int, is_scalar: bool = False) -> Array:
    """As one row. A comma parts the values, but in a scalar float it is a decimal comma."""
    if ELEMENTS[element].name == "string":
        return parse_elements([each.strip() for each in text.split(",")], element)
    text = with_decimal_point(text) if is_scalar and "float" in ELEMENTS[element].name else text
    return parse_elements([each for each in re.split(r"[\s,;\[\]()]+", text) if each], element)


def nested_shape(text: str) -> tuple[int, ...] | None:
    """The shape that brackets within brackets spell, or None for a plain list."""
    if not re.match(r"\s*[\[(]\s*[\[(]", text):
        return None
    lists: list[list[tuple[int, ...]]] = [[]]  # the shapes of the items of each open list
    for word in re.findall(r"[\[\]()]|[^\s,;\[\]()]+", text):
        if word in "[(":
            lists.append([])
        elif word not in "])":
            lists[-1].append(())
        elif len(lists) == 1:
            raise EditError("A bracket is closed that was not opened.")
        elif len(set(items := lists.pop())) > 1:
            raise EditError("The rows differ in length.")
        else:
            lists[-1].append((len(items), *(items[0] if items else ())))
    if len(lists) > 1 or len(lists[0]) > 1:
        raise EditError("A bracket is left open." if len(lists) > 1 else "There is more after the last bracket.")
    return lists[0][0]


def tensor_fields(start: Array) -> list[Field]:
    values = values_text(start) if start.ndim != 1 else f"[{values_text(start)}]"
    shape = format_shape(start.shape) if start.ndim > 1 else ""
    return [
        Field("values", "values", values, "edit", help="One number, or a list. With a shape, one number fills it."),
        Field("type", "type", element_text(start), "choice", choices=ELEMENT_NAMES),
        Field("shape", "shape", shape, "edit", placeholder="as the values are"),
    ]


def typed_tensor(typed: Mapping[str, str]) -> Array:
    """From the answers to `tensor_fields`."""
    element, shape = require_element(typed["type"]).code, parse_shape(typed["shape"])
    values = parse_values(typed["values"], element, is_scalar=shape == ())
    if nested := None if ELEMENTS[element].name == "string" else nested_shape(typed["values"]):
        if shape not in (None, nested):
            raise EditError(f"The brackets spell the shape {list(nested)}, and not {list(shape or ())}.")
        return values.reshape(nested)
    if shape is None:
        if not values.size and "[" not in typed["values"]:
            raise EditError("Type a value, or [] for an empty list.")
        return values.reshape(()) if values.size == 1 and "[" not in typed["values"] else values
    sizes = [size for size in shape if isinstance(size, int)]
    if len(sizes) != len(shape):
        raise EditError("A constant's shape is made of numbers.")
    if values.size == 1:
        filled = blank(sizes, element)
        np.copyto(filled, values.reshape(()))
        return filled
    if values.size != math.prod(sizes):
        raise EditError(f"The shape {sizes} holds {count(math.prod(sizes), 'value')}, not {values.size:,}.")
    return values.reshape(sizes)
