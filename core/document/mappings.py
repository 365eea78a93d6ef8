"""Attributes, initializers, metadata and opset imports as mappings. Each assignment or deletion is an undo step."""

from collections.abc import Iterator, MutableMapping
from typing import Any, TypeVar

from onnx import FunctionProto

from onnxlens.core.document.document import Document
from onnxlens.core.edit.attributes import remove_attribute, set_attribute
from onnxlens.core.edit.header import remove_metadata, remove_opset, set_metadata, set_opset
from onnxlens.core.edit.weights import remove_initializer, set_initializer
from onnxlens.core.errors import NotFoundError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.wording import count, quoted

Item = TypeVar("Item")


class _Edited(MutableMapping[str, Item]):
    _document: Document

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def update(self, *mappings: Any, **items: Item) -> None:
        """All of it, or on an error none, as one undo step."""
        with self._document.history.transaction(f"Set {type(self).__name__.lower()}"):
            super().update(*mappings, **items)

    def clear(self) -> None:
        with self._document.history.transaction(f"Remove all {type(self).__name__.lower()}"):
            for key in list(self):
                del self[key]

    def __repr__(self) -> str:
        return repr(dict(self))


class Attributes(_Edited[Any]):
    def __init__(self, document: Document, node: GraphNode) -> None:
        self._document = document
        self._node = node

    def __getitem__(self, name: str) -> Any:
        attribute = next((each for each in self._node.proto.attribute if text(each.name) == name), None)
        if attribute is None:
            raise NotFoundError(f"{self._node.describe()} has no attribute {quoted(str(name))}.")
        return attribute_value(attribute, self._document.index.store)

    def __setitem__(self, name: str, value: Any) -> None:
        set_attribute(self._document.history, self._node, name, value)

    def __delitem__(self, name: str) -> None:
        remove_attribute(self._document.history, self._node, name)

    def __contains__(self, name: object) -> bool:
        return any(name == key for key in self)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(text(attribute.name) for attribute in self._node.proto.attribute))


class Initializers(_Edited[Array]):
    def __init__(self, document: Document, scope: Scope) -> None:
        self._document = document
        self._scope = scope

    def __getitem__(self, name: str) -> Array:
        tensor = self._scope.initializer(name)
        if tensor is None:
            raise NotFoundError(f"There is no initializer {quoted(str(name))}.")
        return tensor.array()

    def __setitem__(self, name: str, array: Array) -> None:
        set_initializer(self._document.history, self._scope, name, array)

    def __delitem__(self, name: str) -> None:
        remove_initializer(self._document.history, self._scope, name)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._scope.has_initializer(name)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._scope.initializers, *self._scope.sparse_initializers]))

    def __repr__(self) -> str:
        return f"<{count(len(self), 'initializer')}>"


class Metadata(_Edited[str]):
    """Of a node, or else of the model."""

    def __init__(self, document: Document, node: GraphNode | None = None) -> None:
        self._document = document
        self._node = node

    def _entries(self) -> dict[str, str]:
        entries = (self._node or self._document.index).proto.metadata_props
        return {text(entry.key): text(entry.value) for entry in entries}

    def __getitem__(self, key: str) -> str:
        if (value := self._entries().get(key)) is None:
            raise NotFoundError(f"There is no metadata {quoted(str(key))}.")
        return value

    def __setitem__(self, key: str, value: str) -> None:
        set_metadata(self._document.history, key, value, self._node)

    def __delitem__(self, key: str) -> None:
        remove_metadata(self._document.history, key, self._node)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())


class Opsets(_Edited[int]):
    def __init__(self, document: Document, root: Scope) -> None:
        self._document = document
        self._root = root

    def _entries(self) -> dict[str, int]:
        owner = self._root.proto if isinstance(self._root.proto, FunctionProto) else self._document.index.proto
        return {canonical_domain(entry.domain): entry.version for entry in owner.opset_import}

    def __getitem__(self, domain: str) -> int:
        if (version := self._entries().get(canonical_domain(str(domain)))) is None:
            raise NotFoundError(f"The domain {quoted(str(domain) or 'ai.onnx')} is not imported.")
        return version

    def __setitem__(self, domain: str, version: int) -> None:
        set_opset(self._document.history, domain, version, self._root)

    def __delitem__(self, domain: str) -> None:
        remove_opset(self._document.history, domain, self._root)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())
