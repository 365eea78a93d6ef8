"""Attributes as Python values, and back."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from google.protobuf.message import Message
from onnx import AttributeProto, GraphProto, SparseTensorProto, TensorProto, TypeProto

from onnxlens.core.errors import EditError
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.wording import one_line, quoted

A = AttributeProto
FIELDS: dict[int, str] = {
    A.FLOAT: "f",
    A.INT: "i",
    A.STRING: "s",
    A.TENSOR: "t",
    A.GRAPH: "g",
    A.SPARSE_TENSOR: "sparse_tensor",
    A.TYPE_PROTO: "tp",
    A.FLOATS: "floats",
    A.INTS: "ints",
    A.STRINGS: "strings",
    A.TENSORS: "tensors",
    A.GRAPHS: "graphs",
    A.SPARSE_TENSORS: "sparse_tensors",
    A.TYPE_PROTOS: "type_protos",
}
ITEM_KINDS: dict[int, int] = {
    A.FLOATS: A.FLOAT,
    A.INTS: A.INT,
    A.STRINGS: A.STRING,
    A.TENSORS: A.TENSOR,
    A.GRAPHS: A.GRAPH,
    A.SPARSE_TENSORS: A.SPARSE_TENSOR,
    A.TYPE_PROTOS: A.TYPE_PROTO,
}
_LIST_KINDS = {item: whole for whole, item in ITEM_KINDS.items()}
_PROTO_CLASSES: dict[int, type[Message]] = {
    A.TENSOR: TensorProto,
    A.GRAPH: GraphProto,
    A.SPARSE_TENSOR: SparseTensorProto,
    A.TYPE_PROTO: TypeProto,
}
_NOUNS: dict[int, str] = {
    A.FLOAT: "number",
    A.INT: "integer",
    A.STRING: "string",
    A.TENSOR: "tensor",
    A.GRAPH: "graph",
    A.SPARSE_TENSOR: "sparse tensor",
    A.TYPE_PROTO: "type",
}


@dataclass(frozen=True, slots=True)
class AttributeReference:
    """In a function body, an attribute that takes its value from the caller's attribute `name`."""

    name: str


def kind_phrase(kind: int) -> str:
    """'an integer', 'a list of strings'."""
    if kind in ITEM_KINDS:
        return f"a list of {_NOUNS[ITEM_KINDS[kind]]}s"
    return "an integer" if kind == A.INT else f"a {_NOUNS.get(kind, 'value of no type')}"


def attribute_kind(attribute: AttributeProto) -> int:
    """Its type. Files of IR version 1 have none, and it follows from the field that is set."""
    if attribute.type:
        return attribute.type
    present = {field.name for field, _ in attribute.ListFields()}
    return next((kind for kind, name in FIELDS.items() if name in present), A.UNDEFINED)


def attribute_value(attribute: AttributeProto, store: TensorStore) -> Any:
    """Numbers, str (bytes if not UTF-8), read-only arrays, copies of other protos, or a list of one of those."""
    if attribute.ref_attr_name:
        return AttributeReference(text(attribute.ref_attr_name))
    kind = attribute_kind(attribute)
    if kind not in FIELDS:
        return None
    stored = getattr(attribute, FIELDS[kind])
    if kind in (A.INTS, A.FLOATS):
        return list(stored)
    if kind in ITEM_KINDS:
        return [_decode(item, store) for item in stored]
    return _decode(stored, store)


def _decode(stored: Any, store: TensorStore) -> Any:
    if isinstance(stored, bytes):
        try:
            return stored.decode()
        except UnicodeDecodeError:
            return stored
    if isinstance(stored, TensorProto):
        return store.tensor(stored).array()
    if isinstance(stored, Message):
        copy = type(stored)()
        copy.CopyFrom(stored)
        store.fill(copy)
        return copy
    return stored


def make_attribute(name: str, value: Any, kind: int | None, store: TensorStore) -> AttributeProto:
    """An attribute of this kind, or of the kind that the value suggests. Raises EditError if it does not fit."""
    kind = kind or _guess_kind(value)
    if not kind:
        raise EditError(f"Attribute {quoted(name)} cannot hold {_show(value)}: its type cannot be told.")
    attribute = AttributeProto(name=name, type=kind)  # type: ignore[arg-type]
    if isinstance(value, AttributeReference):
        attribute.ref_attr_name = value.name
        return attribute
    try:
        if kind in ITEM_KINDS:
            if not isinstance(value, list | tuple | range | np.ndarray):
                raise TypeError
            getattr(attribute, FIELDS[kind]).extend([_encode(item, ITEM_KINDS[kind], store) for item in value])
        elif kind in _PROTO_CLASSES:
            getattr(attribute, FIELDS[kind]).CopyFrom(_encode(value, kind, store))
        else:
            setattr(attribute, FIELDS[kind], _encode(value, kind, store))
    except OverflowError:
        room = "a 64-bit integer" if kind in (A.INT, A.INTS) else "a 32-bit float"
        raise EditError(f"Attribute {quoted(name)} cannot hold {_show(value)}: it is beyond {room}.") from None
    except (TypeError, ValueError):
        raise EditError(f"Attribute {quoted(name)} takes {kind_phrase(kind)}, not {_show(value)}.") from None
    return attribute


def _show(value: Any) -> str:
    return one_line(repr(value), 60)


def _encode(value: Any, kind: int, store: TensorStore) -> Any:
    if kind != A.TENSOR and isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if kind == A.INT and isinstance(value, int | float) and int(value) == value:
        return int(np.int64(int(value)))
    if kind == A.FLOAT and isinstance(value, numbers.Real):
        with np.errstate(over="ignore"):
            if np.isinf(np.float32(float(value))) and np.isfinite(float(value)):
                raise OverflowError
        return float(value)
    if kind == A.STRING and isinstance(value, str | bytes):
        return value.encode() if isinstance(value, str) else value
    if kind in _PROTO_CLASSES and isinstance(value, _PROTO_CLASSES[kind]):
        return value
    if kind == A.TENSOR and isinstance(value, np.ndarray | np.generic):
        return store.encode("", np.asarray(value))
    raise TypeError


def _guess_kind(value: Any) -> int:
    if isinstance(value, list | tuple | range):
        kinds = {_guess_kind(item) for item in value}
        item_kind = A.FLOAT if kinds == {A.INT, A.FLOAT} else kinds.pop() if len(kinds) == 1 else A.UNDEFINED
        return _LIST_KINDS.get(item_kind, A.UNDEFINED)
    guesses: list[tuple[int, Any]] = [
        (A.INT, numbers.Integral | np.bool_),
        (A.FLOAT, numbers.Real),
        (A.STRING, str | bytes),
        (A.TENSOR, np.ndarray),
        *_PROTO_CLASSES.items(),
    ]
    return next((kind for kind, classes in guesses if isinstance(value, classes)), A.UNDEFINED)
