"""Node, Value and Problem: light handles that always answer for the model as it is now."""

from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from onnxlens.core.check.findings import Finding, Severity
from onnxlens.core.display import Displayed
from onnxlens.core.document.document import Document
from onnxlens.core.document.mappings import Attributes
from onnxlens.core.edit.declarations import documenting_field, entries_of, set_value_doc
from onnxlens.core.edit.nodes import set_node_field
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import Shape, ValueType
from onnxlens.core.wording import quoted

if TYPE_CHECKING:
    from onnxlens.core.document.graphs import Graph


@dataclass(repr=False, slots=True, unsafe_hash=True)
class Node(Displayed):
    """One operator in a graph. Assigning its name, op_type, domain or doc_string is an undo step."""

    _document: Document
    _node: GraphNode

    @property
    def name(self) -> str:
        return self._node.name

    @name.setter
    def name(self, value: str) -> None:
        set_node_field(self._document.history, self._node, "name", value)

    @property
    def op_type(self) -> str:
        return self._node.op_type

    @op_type.setter
    def op_type(self, value: str) -> None:
        set_node_field(self._document.history, self._node, "op_type", value)

    @property
    def domain(self) -> str:
        return text(self._node.proto.domain)

    @domain.setter
    def domain(self, value: str) -> None:
        set_node_field(self._document.history, self._node, "domain", value)

    @property
    def doc_string(self) -> str:
        return text(self._node.proto.doc_string)

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        set_node_field(self._document.history, self._node, "doc_string", value)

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
        return Attributes(self._document, self._node)

    @property
    def subgraphs(self) -> Mapping[str, "Graph"]:
        """The graphs inside, such as an If's branches, by attribute name."""
        from onnxlens.core.document.graphs import Graph

        return {scope.label: Graph(self._document, scope) for scope in self._node.subgraphs}

    def __repr__(self) -> str:
        return f"<Node {self._node.describe()}>"


@dataclass(repr=False, slots=True, unsafe_hash=True)
class Value(Displayed):
    """A named edge: a graph input, an initializer or a node's output."""

    _document: Document
    _scope: Scope
    _name: str

    @property
    def name(self) -> str:
        return self._name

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
        shape = self._type.shape
        return shape and tuple(str(size) if isinstance(size, str) else size for size in shape)

    @property
    def producer(self) -> Node | None:
        node = self._scope.producer(self.name)
        return None if node is None else Node(self._document, node)

    @property
    def consumers(self) -> tuple[Node, ...]:
        """The nodes of its own graph that read it, including those whose subgraphs do."""
        return tuple(Node(self._document, node) for node in self._scope.readers(self.name))

    @property
    def doc_string(self) -> str:
        holder = documenting_field(self._scope, self.name)
        return text(entries_of(self._scope, holder).get(self.name).doc_string) if holder else ""  # type: ignore[union-attr]

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        set_value_doc(self._document.history, self._scope, self.name, value)

    def __repr__(self) -> str:
        return f"<Value {quoted(self.name)}: {self._type}>"


@dataclass(frozen=True)
class Problem(Displayed):
    """Where there is an obvious remedy, calling `fix` applies it as one undo step."""

    severity: Severity
    code: str
    message: str
    node: Node | None
    fix: Callable[[], None] | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}"


def problem_from(document: Document, finding: Finding) -> Problem:
    def fix() -> None:
        if finding.fix:
            finding.fix.apply(document.history)

    node = None if finding.node is None else Node(document, finding.node)
    return Problem(finding.severity, finding.code, finding.message, node, fix if finding.fix else None)
