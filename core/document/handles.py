"""Node, Value, Graph and Problem: light handles that always answer for the model as it is now."""

from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onnxlens.core.check.findings import Finding, Severity
from onnxlens.core.display import Displayed
from onnxlens.core.document.document import Document
from onnxlens.core.document.mappings import Attributes, Initializers, Opsets
from onnxlens.core.edit import clipboard, contents, declarations, header, nodes, values
from onnxlens.core.edit.guards import MissingError
from onnxlens.core.edit.steps import entries_of
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import Shape, ValueType
from onnxlens.core.wording import count, quoted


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
        nodes.set_node_field(self._document.history, self._node, "name", value)

    @property
    def op_type(self) -> str:
        return self._node.op_type

    @op_type.setter
    def op_type(self, value: str) -> None:
        nodes.set_node_field(self._document.history, self._node, "op_type", value)

    @property
    def domain(self) -> str:
        return text(self._node.proto.domain)

    @domain.setter
    def domain(self, value: str) -> None:
        nodes.set_node_field(self._document.history, self._node, "domain", value)

    @property
    def doc_string(self) -> str:
        return text(self._node.proto.doc_string)

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        nodes.set_node_field(self._document.history, self._node, "doc_string", value)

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
        holder = declarations.documenting_field(self._scope, self.name)
        return text(entries_of(self._scope, holder).get(self.name).doc_string) if holder else ""  # type: ignore[union-attr]

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        declarations.set_value_doc(self._document.history, self._scope, self.name, value)

    def __repr__(self) -> str:
        return f"<Value {quoted(self.name)}: {self._type}>"


def name_of(value: Value | str) -> str:
    return value.name if isinstance(value, Value) else value


def _names(given: Iterable[Value | str]) -> Iterable[str]:
    return given if isinstance(given, str) or not isinstance(given, Iterable) else map(name_of, given)


class GraphParts:
    """What a model shares with its subgraphs and function bodies: nodes, values and the edits of them."""

    __slots__ = ("__weakref__", "_document", "_scope")  # so that assigning a misspelt name is an error

    def __init__(self, document: Document, scope: Scope) -> None:
        self._document = document
        self._scope = scope

    @property
    def nodes(self) -> tuple[Node, ...]:
        """This graph's own nodes, in file order."""
        return tuple(Node(self._document, node) for node in self._scope.nodes)

    @property
    def inputs(self) -> tuple[Value, ...]:
        """The graph inputs that have no initializer."""
        return tuple(
            Value(self._document, self._scope, name)
            for name in self._scope.inputs
            if not self._scope.has_initializer(name)
        )

    @property
    def outputs(self) -> tuple[Value, ...]:
        return tuple(Value(self._document, self._scope.home(name) or self._scope, name) for name in self._scope.outputs)

    @property
    def initializers(self) -> MutableMapping[str, Array]:
        """The weights, as read-only arrays that are read when asked for."""
        return Initializers(self._document, self._scope)

    @property
    def opsets(self) -> MutableMapping[str, int]:
        """The imported version of each domain; '' is ONNX's own. Changing one converts no node."""
        return Opsets(self._document, self._scope.root)

    def value(self, name: str) -> Value:
        """The value with this name. A model looks in its main graph, and then for the one other graph that has it."""
        return Value(self._document, self._home(name), name)

    def _home(self, name: str) -> Scope:
        scope = self._scope
        if isinstance(name, str) and (home := scope.home(name)):
            return home
        if isinstance(name, str) and (name in scope.consumers or name in scope.outputs):
            return scope
        raise MissingError(f"There is no value named {quoted(str(name))}.")

    def _locate(self, value: Value | str) -> tuple[Scope, str]:
        if isinstance(value, Value) and value._document is self._document:
            return value._scope, value.name
        return self._home(name_of(value)), name_of(value)

    def add_node(
        self,
        op_type: str,
        inputs: Iterable[Value | str],
        outputs: Iterable[str],
        *,
        name: str = "",
        domain: str = "",
        **attributes: Any,
    ) -> Node:
        """Add a node where it keeps the graph sorted. A domain that the model lacks is imported."""
        history = self._document.history
        node = nodes.add_node(history, self._scope, op_type, _names(inputs), outputs, name, domain, attributes)
        return Node(self._document, node)

    def paste_nodes(self, data: bytes) -> tuple[Node, ...]:
        """Add nodes from `copy_nodes`, of this model or another. Names that are taken get a number."""
        return tuple(
            Node(self._document, node) for node in clipboard.paste_nodes(self._document.history, self._scope, data)
        )

    def rename(self, old: Value | str, new: str) -> None:
        """Rename a value wherever it is used, in subgraphs too."""
        values.rename_value(self._document.history, *self._locate(old), new)

    def set_type(
        self,
        value: Value | str,
        dtype: DTypeLike | None = None,
        shape: Sequence[int | str | None] | EllipsisType | None = ...,
    ) -> None:
        """Declare a value's element type, shape or both. A shape of None is an unknown rank."""
        declarations.set_type(self._document.history, *self._locate(value), dtype, shape)

    def set_elements(self, constant: Value | str, index: Any, values: ArrayLike) -> None:
        """`constant[index] = values` for an initializer or a Constant. It costs memory only for what changes."""
        contents.set_slice(self._document.history, *self._locate(constant), index, values)

    def add_input(
        self, name: str, dtype: DTypeLike = "float32", shape: Sequence[int | str | None] | None = None
    ) -> Value:
        declarations.add_input(self._document.history, self._scope, name, dtype, shape)
        return self.value(name)

    def set_inputs(self, inputs: Iterable[Value | str]) -> None:
        """Reorder or remove graph inputs."""
        declarations.set_inputs(self._document.history, self._scope, _names(inputs))

    def set_outputs(self, outputs: Iterable[Value | str]) -> None:
        """Make these values the graph's outputs. New ones get their inferred types."""
        declarations.set_outputs(self._document.history, self._scope, _names(outputs))


class Graph(GraphParts):
    """A model's main graph, a subgraph or a function's body."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return text(self._scope.proto.name)

    @name.setter
    def name(self, value: str) -> None:
        header.set_graph_field(self._document.history, self._scope, "name", value)

    @property
    def doc_string(self) -> str:
        return text(self._scope.proto.doc_string)

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        header.set_graph_field(self._document.history, self._scope, "doc_string", value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and other._scope is self._scope

    def __hash__(self) -> int:
        return hash(self._scope)

    def __repr__(self) -> str:
        return f"<Graph {quoted(self.name)}: {count(len(self._scope.nodes), 'node')}>"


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
