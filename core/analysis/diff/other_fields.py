"""The fields that the diff has no rule of its own for, as text by path, so that a new field of ONNX is never missed."""

import hashlib
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import OperatorSetIdProto, SparseTensorProto, StringStringEntryProto, TensorProto

from onnxlens.core.analysis.elements import chunks
from onnxlens.core.errors import LoadError
from onnxlens.core.graph.packing import DATA_FIELDS
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.graph.text import canonical_domain, text

Item = TypeVar("Item")

# docs/comparing.md lists these. A tensor's type, shape and data are compared through its elements.
_NOT_COMPARED = {
    *(f"onnx.{kind}Proto.doc_string" for kind in ("Attribute", "Function", "Graph", "Node", "Tensor", "ValueInfo")),
    *("onnx.GraphProto.name", "onnx.GraphProto.value_info", "onnx.FunctionProto.value_info"),
    *("onnx.NodeProto.name", "onnx.NodeProto.metadata_props", "onnx.SparseTensorProto.dims"),
    *(f"onnx.TensorProto.{name}" for name in ("name", "dims", "data_type", "data_location", "external_data")),
    *(f"onnx.TensorProto.{name}" for name in DATA_FIELDS),
}
_VALUE_NAMES = {
    *("onnx.NodeProto.input", "onnx.NodeProto.output", "onnx.ValueInfoProto.name"),
    *("onnx.TensorAnnotation.tensor_name", "onnx.ShardingSpecProto.tensor_name"),
}


def keyed(items: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    """Like `dict`, but a key that a broken file repeats hides nothing."""
    found: dict[str, Item] = {}
    for key, item in items:
        found[f"{key} (entry {len(found)})" if key in found else key] = item
    return found


def _unknown_fields(message: Message) -> str:
    return _spell_unknown(UnknownFieldSet(message))


def _spell_unknown(fields: Any) -> str:
    if isinstance(fields, int | bytes):
        return repr(fields)
    return ", ".join(f"{each.field_number}={_spell_unknown(each.data)}" for each in fields)


@dataclass(frozen=True)
class FieldSpeller:
    store: TensorStore
    rename: Callable[[str], str] = str  # It gives a value the name by which both models know it.

    def fields(self, message: Message, without: Collection[str] = ()) -> dict[str, str]:
        """A field that has its default counts as absent. If `message` is a tensor, its elements are left out."""
        found = {"unknown fields": unknown} if (unknown := _unknown_fields(message)) else {}
        for field, value in message.ListFields():
            if field.name not in without and field.full_name not in _NOT_COMPARED:
                found.update(self._messages(field, value) if field.message_type else self._scalars(field, value))
        return found

    def entries(self, entries: Iterable[Any], rename: Callable[[str], str] = str) -> dict[str, str]:
        """Opsets by domain, or strings by key."""

        def spell(entry: Any) -> tuple[str, str]:
            more = f" (unknown fields {unknown})" if (unknown := _unknown_fields(entry)) else ""
            if isinstance(entry, OperatorSetIdProto):
                return canonical_domain(entry.domain) or "ai.onnx", f"{entry.version}{more}"
            return rename(text(entry.key)), rename(text(entry.value)) + more

        return keyed(map(spell, entries))

    def tensor(self, tensor: Tensor) -> str:
        return f"{self.rename(tensor.name)} {tensor.type} with checksum {_checksum(tensor)}".strip()

    def _scalars(self, field: FieldDescriptor, value: Any) -> Iterator[tuple[str, str]]:
        is_list = not isinstance(value, str | bytes | int | float)
        if not is_list and not field.containing_oneof and repr(value) == repr(field.default_value):
            return
        items = list(value) if is_list else [value]
        if field.full_name in _VALUE_NAMES:
            items = [self.rename(text(item)) for item in items]
        elif field.full_name == "onnx.FunctionProto.attribute":
            items.sort(key=text)
        yield field.name, repr(items if is_list else items[0])

    def _messages(self, field: FieldDescriptor, value: Any) -> Iterator[tuple[str, str]]:
        if field.message_type in (OperatorSetIdProto.DESCRIPTOR, StringStringEntryProto.DESCRIPTOR):
            entries = self.entries(value, str if field.name in ("metadata_props", "opset_import") else self.rename)
            yield from ((f"{field.name}[{key}]", spelled) for key, spelled in entries.items())
            return
        is_single = isinstance(value, Message)
        for position, item in enumerate([value] if is_single else value):
            path, inner = field.name if is_single else f"{field.name}[{position}]", self.fields(item)
            yield from ((f"{path}.{key}", spelled) for key, spelled in inner.items())
            if field.containing_type == SparseTensorProto.DESCRIPTOR:
                continue
            if isinstance(item, TensorProto | SparseTensorProto):
                yield path, self.tensor(self.store.tensor(item))
            elif not inner:
                yield path, "empty"


def _checksum(tensor: Tensor) -> str:
    digest = hashlib.sha256()
    try:
        for chunk in chunks(tensor):
            digest.update(ascii(chunk.tolist()).encode() if chunk.dtype == object else chunk.tobytes())
    except LoadError:
        return f"unknown ({uuid.uuid4().hex[:8]})"  # Data that cannot be read is equal to no other.
    return digest.hexdigest()[:16]
