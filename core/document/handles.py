"""Node, Value and Problem: light handles that always answer for the model as it is now."""

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlens.core.check.findings import Finding, Severity
from onnxlens.core.document.document import Document
from onnxlens.core.edit.attributes import remove_attribute, set_attribute
from onnxlens.core.errors import NotFoundError
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import Shape, ValueType
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.wording import quoted


@dataclass(frozen=True, repr=False)
class Node:
    """One operator in a graph."""

    _document: Document
    _node: GraphNode

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def op_type(self) -> str:
        return self._node.op_type

    @property
    def domain(self) -> str:
        return text(self._node.proto.domain)

    @property
    def inputs(self) -> tuple[str, ...]:
        """Value names; '' is an omitted one."""
        return self._node.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        return self._node.outputs

    @property
    def attributes(self) -> MutableMapping[str, Any]:
        """The attributes that the node sets. Assigning or deleting one is an undo step."""
        return _Attributes(self._document, self._node)

    def __repr__(self) -> str:
        return f"<Node {self._node.describe()}>"


class _Attributes(MutableMapping[str, Any]):
    def __init__(self, document: Document, node: GraphNode) -> None:
        self._document = document
        self._node = node

    def __getitem__(self, name: str) -> Any:
        attribute = self._node.attribute(name)
        if attribute is None:
            raise NotFoundError(f"{self._node.describe()} has no attribute {quoted(str(name))}.")
        return attribute_value(attribute, self._document.index.store)

    def __setitem__(self, name: str, value: Any) -> None:
        set_attribute(self._document.history, self._node, name, value)

    def __delitem__(self, name: str) -> None:
        remove_attribute(self._document.history, self._node, name)

    def __iter__(self) -> Iterator[str]:
        return iter([text(attribute.name) for attribute in self._node.proto.attribute])

    def __len__(self) -> int:
        return len(self._node.proto.attribute)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(frozen=True, repr=False)
class Value:
    """A named edge: a graph input, an initializer or a node's output."""

    _document: Document
    _scope: Scope
    name: str

    @property
    def _type(self) -> ValueType:
        return self._document.checker.type_of(self._scope, self.name)

    @property
    def dtype(self) -> np.dtype[Any] | None:
        """None if it is unknown or the value is not a tensor."""
        found = self._type
        return ELEMENTS[found.element].dtype if found.kind.endswith("tensor") and found.element in ELEMENTS else None

    @property
    def shape(self) -> Shape | None:
        """Inferred: numbers, expressions over dimension names, None for an unknown size. None for an unknown rank."""
        return self._type.shape

    @property
    def producer(self) -> Node | None:
        node = self._scope.producer(self.name)
        return None if node is None else Node(self._document, node)

    @property
    def consumers(self) -> tuple[Node, ...]:
        """The nodes of its own graph that read it, including those whose subgraphs do."""
        return tuple(Node(self._document, node) for node in self._scope.readers(self.name))

    def __repr__(self) -> str:
        return f"<Value {quoted(self.name)}: {self._type}>"


@dataclass(frozen=True)
class Problem:
    severity: Severity
    code: str
    message: str
    node: Node | None

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}"


def problem_from(document: Document, finding: Finding) -> Problem:
    node = None if finding.node is None else Node(document, finding.node)
    return Problem(finding.severity, finding.code, finding.message, node)
