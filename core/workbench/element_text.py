"""A tensor's elements as text, and back."""

from contextlib import suppress
from typing import Any

import ml_dtypes
import numpy as np

from onnxlens.core.analysis.elements import Data
from onnxlens.core.analysis.statistics import measure
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import ELEMENTS, Array, element_name, find_element
from onnxlens.core.graph.numerals import with_decimal_point
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.operators.notation import short_number
from onnxlens.core.wording import count, one_line, quoted

_FEW = 16


def element_text(data: Data) -> str:
    element = find_element(data.element if isinstance(data, Tensor) else data.dtype)
    return element.name if element else "?"


def exact_text(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str | bytes):
        return one_line(value if isinstance(value, str) else value.decode("utf-8", "backslashreplace"))
    return str(value).strip("()")


def describe_value(value: Any) -> tuple[str, str]:
    """The type and shape of a computed value, and a line on what it holds."""
    if isinstance(value, list | dict):
        return (
            "sequence" if isinstance(value, list) else "map"
        ), f"{count(len(value), 'item')}: {one_line(str(value), 80)}"
    if value is None:
        return "optional", "empty"
    array = np.asarray(value)
    kind = f"{element_text(array)}{list(array.shape)}"
    found = measure(array) if array.size > 8 else None
    if found is None:
        items = ", ".join(short_number(item) for item in array.flat[:8].tolist()) + ("…" if array.size > 8 else "")
        return kind, f"[{items}]" if array.shape else items
    spread = [f"{short_number(found.minimum)} to {short_number(found.maximum)}, mean {found.mean:.3g}"] * bool(
        found.finite
    )
    if found.finite == found.size and found.minimum == found.maximum:
        return kind, f"all {short_number(found.minimum)}"
    odd = [f"{number:,} {name}" for name, number in (("NaN", found.nans), ("inf", found.infinities)) if number]
    return kind, ", ".join(spread + odd)


def parse_elements(texts: list[str], code: int) -> Array:
    """Typed text as elements of a type. A number that it cannot hold is an EditError, never wrapped or clipped."""
    dtype, name = ELEMENTS[code].dtype, element_name(code)
    if name == "string":
        return np.array(texts, object)
    if len(texts) > _FEW and name != "bool" and "complex" not in name:
        with suppress(ValueError, OverflowError):  # anything unusual is left to the loop, which says what is wrong
            plain = np.array(
                list(map(int if "int" in name else float, texts)), np.int64 if "int" in name else np.float64
            )
            ends = plain.min().item(), plain.max().item()
            if dtype.isbuiltin == 1 and np.isfinite(ends).all() and all(_holds(dtype, name, each) for each in ends):
                return plain.astype(dtype)
    values = []
    for typed in texts:
        word = with_decimal_point(typed).strip().lower().replace("−", "-")
        try:
            if name == "bool":
                number: complex = {"true": 1, "1": 1, "false": 0, "0": 0}[word]
            else:
                number = int(word) if "int" in name else complex(word) if "complex" in name else float(word)
        except (ValueError, KeyError):
            wanted = (
                "true or false" if name == "bool" else "a whole number" if "int" in name else "a number such as -1.5"
            )
            raise EditError(f"{quoted(typed)} is not {name}: type {wanted}.") from None
        if not _holds(dtype, name, number) or (abs(number) == np.inf and "inf" not in word):
            raise EditError(f"{quoted(typed)} is outside the range of {name}.")
        values.append(number)
    return np.array(values, dtype)


def _holds(dtype: np.dtype[Any], name: str, number: Any) -> bool:
    if name == "bool":
        return True
    if "int" in name:
        return bool(ml_dtypes.iinfo(dtype).min <= number <= ml_dtypes.iinfo(dtype).max)
    with np.errstate(all="ignore"):
        stored = complex(np.array(number).astype(dtype).astype(np.complex128 if "complex" in name else np.float64))
    if not np.isfinite(number):
        return str(stored) == str(complex(number))
    return bool(np.isfinite(stored)) and abs(number.real) <= float(ml_dtypes.finfo(dtype).max) * 1.001
