"""Typed access to a node's attributes, with the schema's defaults."""

import enum
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

import numpy as np
from onnx import AttributeProto

from onnxlens.core.errors import RunError
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.operators.attributes import attribute_kind, attribute_value, kind_phrase
from onnxlens.core.operators.schema import Schema
from onnxlens.core.wording import one_line, quoted

T = TypeVar("T")


class _Required(enum.Enum):
    REQUIRED = enum.auto()


_REQUIRED: Any = _Required.REQUIRED


class AttributeReader:
    """Each accessor gives the node's value, or else the schema's default, or else `default`.

    With none of the three, or with a value of the wrong type or out of range, it raises RunError naming the attribute.
    """

    def __init__(self, attributes: Mapping[str, AttributeProto], schema: Schema | None, store: TensorStore) -> None:
        self._attributes = attributes
        self._schema = schema
        self._store = store
        self._unread = dict.fromkeys(attributes)

    def has(self, name: str) -> bool:
        """Whether the node itself sets this attribute."""
        return name in self._attributes

    def ignore(self, *names: str) -> None:
        """Declare that these attributes make no difference to the result."""
        for name in names:
            self._unread.pop(name, None)

    def integer(self, name: str, default: T = _REQUIRED, *, minimum: int | None = None) -> int | T:
        value: int | T = self._read(name, AttributeProto.INT, default)
        if minimum is not None and isinstance(value, int) and value < minimum:
            raise RunError(f"attribute {quoted(name)} must be at least {minimum}, not {value}")
        return value

    def integers(self, name: str, default: T = _REQUIRED, *, minimum: int | None = None) -> list[int] | T:
        values: list[int] | T = self._read(name, AttributeProto.INTS, default)
        if minimum is not None and isinstance(values, list) and min(values, default=minimum) < minimum:
            raise RunError(f"attribute {quoted(name)} must hold values of at least {minimum}, not {_show(values)}")
        return values

    def flag(self, name: str, default: bool = _REQUIRED) -> bool:
        """An integer that is 0 or 1."""
        return bool(self.choice(name, (0, 1), default))

    def number(self, name: str, default: T = _REQUIRED) -> float | T:
        value: float | T = self._read(name, AttributeProto.FLOAT, default)
        return value

    def numbers(self, name: str, default: T = _REQUIRED) -> list[float] | T:
        values: list[float] | T = self._read(name, AttributeProto.FLOATS, default)
        return values

    def string(self, name: str, default: T = _REQUIRED) -> str | T:
        value = self._read(name, AttributeProto.STRING, default)
        return text(value) if isinstance(value, str | bytes) else default

    def strings(self, name: str, default: T = _REQUIRED) -> list[str] | T:
        values = self._read(name, AttributeProto.STRINGS, default)
        return [text(value) for value in values] if isinstance(values, list) else default

    def tensor(self, name: str, default: T = _REQUIRED) -> Array | T:
        value: Array | T = self._read(name, AttributeProto.TENSOR, default)
        return value

    def choice(self, name: str, options: Collection[T], default: T = _REQUIRED) -> T:
        """One of these strings, or one of these integers."""
        kind = AttributeProto.STRING if isinstance(next(iter(options)), str) else AttributeProto.INT
        value: T = self._read(name, kind, default)
        if value not in options:
            allowed = ", ".join(map(repr, options))
            raise RunError(f"attribute {quoted(name)} is {_show(value)}, and the supported values are {allowed}")
        return value

    def dtype(self, name: str, default: T = _REQUIRED) -> np.dtype[Any] | T:
        """An element type, stored as its code. The code 0 means that none is chosen."""
        code = self._read(name, AttributeProto.INT, _REQUIRED if default is _REQUIRED else 0)
        if code == 0 and default is not _REQUIRED:
            return default
        if code not in ELEMENTS:
            raise RunError(f"attribute {quoted(name)} is {code}, which is no element type")
        return ELEMENTS[code].dtype

    def _read(self, name: str, kind: int, default: Any) -> Any:
        if name not in self._attributes:
            spec = self._schema.attributes.get(name) if self._schema else None
            value = default if spec is None or spec.default is None else spec.default
            if value is _REQUIRED:
                raise RunError(f"attribute {quoted(name)} is missing")
            return value
        return attribute_value(self._take(name, kind), self._store)

    def _take(self, name: str, kind: int) -> AttributeProto:
        self._unread.pop(name, None)
        attribute = self._attributes[name]
        if (found := attribute_kind(attribute)) != kind:
            raise RunError(f"attribute {quoted(name)} must be {kind_phrase(kind)}, not {kind_phrase(found)}")
        return attribute


def lazy_tensor(reader: AttributeReader, name: str) -> Tensor:
    """A dense or sparse tensor attribute that the node sets, without reading its data."""
    sparse = reader._attributes[name].HasField("sparse_tensor")
    attribute = reader._take(name, AttributeProto.SPARSE_TENSOR if sparse else AttributeProto.TENSOR)
    return reader._store.tensor(attribute.sparse_tensor if sparse else attribute.t)


def unread_attributes(reader: AttributeReader) -> list[str]:
    """What the node sets and nobody asked for. A leading underscore marks a tool's own annotation."""
    return [name for name in reader._unread if not name.startswith("_") and name != "consumed_inputs"]


def _show(value: object) -> str:
    return one_line(repr(value), 60)
