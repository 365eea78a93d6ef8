"""A model's initializers as a mapping."""

from collections.abc import Iterator, MutableMapping

from onnxlens.core.document.document import Document
from onnxlens.core.edit.weights import remove_initializer, set_initializer
from onnxlens.core.errors import NotFoundError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.wording import count, quoted


class Initializers(MutableMapping[str, Array]):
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

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"<{count(len(self), 'initializer')}>"
