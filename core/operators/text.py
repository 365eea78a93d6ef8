"""Attributes and shapes as the text of a form field, and back."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, GraphProto, SparseTensorProto, TypeProto

from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import ELEMENTS, element_name, element_named, find_element
from onnxlens.core.graph.numerals import with_decimal_point
from onnxlens.core.graph.text import text as decoded
from onnxlens.core.graph.types import Dim, Shape, ValueType, dim_text, type_from_proto, type_to_proto
from onnxlens.core.operators import choices
from onnxlens.core.operators.attributes import ITEM_KINDS, AttributeReference, kind_phrase
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.usage import allowed_types
from onnxlens.core.wording import count, quoted

A = AttributeProto
TEXT_KINDS = frozenset([A.INT, A.FLOAT, A.STRING, A.INTS, A.FLOATS, A.STRINGS, A.TYPE_PROTO])  # those that can be typed
_PLAIN_WORD = re.compile(r"[\w.+\-/]+")
_LISTED_WORD = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|'[^']*'|[^\s,"']+)\s*,?""")
_LARGEST = 2**63 - 1


def format_attribute(value: Any, kind: int) -> str:
    """Text that `parse_attribute` reads back exactly, for the TEXT_KINDS. For the others, a summary."""
    if value is None:
        return ""
    if isinstance(value, AttributeReference):
        return f"@{value.name}"
    if kind == A.STRINGS:
        words = map(decoded, value)
        return ", ".join(
            word if _PLAIN_WORD.fullmatch(word) else json.dumps(word, ensure_ascii=False) for word in words
        )
    if kind in ITEM_KINDS:
        return ", ".join(format_attribute(item, ITEM_KINDS[kind]) for item in value)
    if kind == A.FLOAT:
        return str(np.float32(value)).removesuffix(".0")
    if isinstance(value, np.ndarray):
        element = find_element(value.dtype)
        return str(ValueType("tensor", element.code if element else 0, value.shape))
    if isinstance(value, SparseTensorProto):
        return str(ValueType("sparse_tensor", value.values.data_type, tuple(value.dims)))
    if isinstance(value, GraphProto):
        return f"graph of {count(len(value.node), 'node')}"
    if isinstance(value, TypeProto):
        return str(type_from_proto(value))
    return decoded(value) if isinstance(value, bytes) else str(value)


def parse_attribute(text: str, kind: int) -> Any:
    """The value that someone typed. A list may be `1,1`, `[1 1]` or `(1; 1)`. Raises EditError."""
    if kind not in TEXT_KINDS:
        raise EditError(f"This attribute is {kind_phrase(kind)}, which cannot be typed as text.")
    if kind == A.STRING:
        return text
    if kind == A.TYPE_PROTO:
        return type_to_proto(parse_value_type(text))
    if re.fullmatch(r"@\w+", text.strip()):
        return AttributeReference(text.strip()[1:])
    if kind == A.STRINGS:
        return _parse_words(_unwrap(text))
    words = re.findall(r"[^\s,;]+", _unwrap(with_decimal_point(text) if kind == A.FLOAT else text))
    if kind in ITEM_KINDS:
        return [_parse_number(word, ITEM_KINDS[kind]) for word in words]
    if len(words) != 1:
        raise EditError(f"{quoted(text)} is not {kind_phrase(kind)}." if words else f"Type {kind_phrase(kind)}.")
    return _parse_number(words[0], kind)


def _unwrap(text: str) -> str:
    text = text.strip()
    return text[1:-1].strip() if text[:1] + text[-1:] in ("[]", "()", "{}") else text


def _parse_number(word: str, kind: int) -> int | float:
    spelled = word.replace("−", "-")
    try:
        number = int(spelled) if re.fullmatch(r"[+-]?\d+", spelled) else float(spelled)
        if kind == A.FLOAT:
            with np.errstate(over="raise"):
                np.float32(float(number))
            return float(number)
        if number != int(number):
            raise ValueError
        return int(np.int64(int(number)))
    except ValueError:
        raise EditError(f"{quoted(word)} is not {kind_phrase(kind)}.") from None
    except (OverflowError, FloatingPointError):
        raise EditError(
            f"{quoted(word)} is beyond a {'32-bit float' if kind == A.FLOAT else '64-bit integer'}."
        ) from None


def _parse_words(text: str) -> list[str]:
    words, position = [], 0
    while position < len(text):
        found = _LISTED_WORD.match(text, position)
        if found is None:
            raise EditError(f"{quoted(text[position:])} has an open quote or an empty item.")
        word, position = found[1], found.end()
        try:
            words.append(json.loads(word, strict=False) if word[0] == '"' else word.strip("'"))
        except ValueError:
            raise EditError(f"{quoted(word)} has a backslash that escapes nothing.") from None
    return words


def attribute_choices(schema: Schema | None, name: str) -> list[tuple[str, Any]]:
    """Label and value of each choice, or nothing if the attribute is not an enumeration."""
    spec = schema.attributes.get(name) if schema else None
    if schema is None or spec is None or schema.source == "custom":
        return []
    if spec.kind == A.STRING:
        return [(word, word) for word in choices.words(schema, name)]
    if spec.kind == A.INT and name in choices.FLAGS:
        return [("0 (no)", 0), ("1 (yes)", 1)]
    if spec.kind != A.INT or name not in choices.ELEMENT_ATTRIBUTES:
        return []
    allowed = allowed_types(schema, schema.outputs[0].type) if name == "to" or "dt" in name else ()
    codes = sorted({(each.inner or each).element for each in allowed} or ELEMENTS)
    return [("automatic", 0)] * (spec.default == 0) + [(element_name(code), code) for code in codes]


def format_shape(shape: Shape | None) -> str:
    """'batch, 3, 224, 224'; '[]' for a scalar and '' for an unknown rank."""
    return "" if shape is None else ", ".join(map(dim_text, shape)) or "[]"


def parse_shape(text: str) -> Shape | None:
    """Dimensions apart by commas, '×', or spaces alone. '[]' is a scalar, and no text an unknown rank."""
    if not text.strip():
        return None
    inner = _unwrap(text)
    if re.fullmatch(r"\d+(\s*x\s*\d+)+", inner):
        return to_shape(inner.split("x"))
    words, depth = [""], 0
    for letter in inner.removesuffix(","):
        depth += (letter == "(") - (letter == ")")
        if letter in ",;×" and not depth:
            words.append("")
        else:
            words[-1] += letter
    if len(words) == 1 and not re.search(r"[+*/(]|-\D", words[0]):
        words = words[0].split()
    if not all(word.strip() for word in words):
        raise EditError(f"{quoted(text)} has an empty dimension. Write ? for one that is unknown.")
    return to_shape(words)


def to_shape(dims: Sequence[Any]) -> Shape:
    """A shape from numbers, names and None. The text '1' is the number 1; '?' and -1 are unknown."""
    if isinstance(dims, str) or not isinstance(dims, Sequence | np.ndarray):
        raise EditError(f"A shape is a list of dimensions, not {quoted(str(dims))}.")
    return tuple(map(_to_dim, dims))


def _to_dim(dim: Any) -> Dim:
    if isinstance(dim, str):
        dim = dim.strip()
        if not re.fullmatch(r"[+-]?[\d.]+", dim):
            return None if dim in ("", "?", "None") else dim
        dim = _parse_number(dim, A.INT)
    if dim is None:
        return None
    if isinstance(dim, bool) or not isinstance(dim, int | np.integer) or not -1 <= dim <= _LARGEST:
        raise EditError(f"A dimension is a size, a name or unknown, and cannot be {quoted(str(dim))}.")
    return None if dim == -1 else int(dim)


def parse_value_type(text: str) -> ValueType:
    """A type as onnxlens shows it: 'float32[batch, 3]', 'sequence<int64>', 'map<string, float32>'."""
    text = text.strip()
    if found := re.fullmatch(r"(sequence|optional)<(.*)>", text):
        return ValueType("sequence" if found[1] == "sequence" else "optional", inner=parse_value_type(found[2]))
    if found := re.fullmatch(r"map<(\w+),(.*)>", text):
        return ValueType("map", parse_value_type(found[1]).element, inner=parse_value_type(found[2]))
    found = re.fullmatch(r"(sparse )?(\w+)\s*(\[.*\])?", text)
    element = element_named(found[2]) if found else None
    if found is None or element is None:
        raise EditError(f"{quoted(text)} is not a type. Write one such as float32[batch, 3].")
    return ValueType("sparse_tensor" if found[1] else "tensor", element.code, parse_shape(found[3] or ""))
