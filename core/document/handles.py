"""Node, Value, Graph and Problem: light handles that always answer for the model as it is now."""

from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from onnxlens.core.check.findings import Finding, Severity
from onnxlens.core.display import Displayed
from onnxlens.core.document.document import Document
from onnxlens.core.document.mappings import Attributes, Initializers, Metadata, Opsets
from onnxlens.core.edit import (
    clipboard,
    contents,
    dead_code,
    declarations,
    header,
    inserting,
    literals,
    nodes,
    rewiring,
    values,
)
from onnxlens.core.edit.guards import MissingError, require_alive
from onnxlens.core.edit.steps import entries_of
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import can_be_fed, find_stored
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import GraphNode, Scope, by_order
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import downstream, enclosing, in_file_order, upstream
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

    @property
    def metadata(self) -> MutableMapping[str, str]:
        """Its metadata_props. Assigning or deleting one is an undo step."""
        return Metadata(self._document, self._node)

    @property
    def block(self) -> str:
        """The path of the block that it is drawn in, such as 'encoder/layer.3/attention'. '' outside all blocks."""
        require_alive(self._node)
        return self._document.placement.block_of(self._node)

    @property
    def graph(self) -> "Graph":
        """The main graph, subgraph or function body that it is in."""
        return Graph(self._document, self._node.scope)

    def upstream(self) -> list["Node"]:
        """The other nodes of its graph that it depends on, in file order."""
        require_alive(self._node)
        return _handles(self._document, upstream([self._node]) - {self._node})

    def downstream(self) -> list["Node"]:
        """The other nodes of its graph that depend on it, in file order."""
        require_alive(self._node)
        return _handles(self._document, downstream([self._node]) - {self._node})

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
    def array(self) -> Array | None:
        """What an initializer or a Constant holds, read-only. None for other values, and for an input's default."""
        home = self._scope.home(self.name)
        tensor = None if home is None or can_be_fed(home, self.name) else find_stored(home, self.name)
        return None if tensor is None else tensor.array()

    def upstream(self) -> list[Node]:
        """Its producer and the nodes of that graph which it depends on, in file order."""
        return _handles(self._document, upstream(self._scope.producers.get(self.name, ())))

    def downstream(self) -> list[Node]:
        """The nodes of its graph that depend on it, in file order."""
        return _handles(self._document, downstream(self._scope.consumers.get(self.name, ())))

    @property
    def doc_string(self) -> str:
        holder = declarations.documenting_field(self._scope, self.name)
        return text(entries_of(self._scope, holder).get(self.name).doc_string) if holder else ""  # type: ignore[union-attr]

    @doc_string.setter
    def doc_string(self, value: str) -> None:
        declarations.set_value_doc(self._document.history, self._scope, self.name, value)

    def __repr__(self) -> str:
        return f"<Value {quoted(self.name)}: {self._type}>"


Operand: TypeAlias = Value | Node | str | ArrayLike | None


def _handles(document: Document, nodes: Iterable[GraphNode]) -> list[Node]:
    return [Node(document, node) for node in sorted(nodes, key=by_order)]


def _result(node: Node) -> Value:
    """A node stands for its output, if it has just one."""
    require_alive(node._node)
    names = [name for name in node.outputs if name]
    if len(names) != 1:
        raise EditError(f"Name one value: there are {count(len(names), 'output')} of {node._node.describe()}.")
    return Value(node._document, node._node.scope, names[0])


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

    @property
    def _roots(self) -> list[Scope]:
        return [self._scope]

    def walk(self) -> Iterator[Node]:
        """Every node in file order, with those of subgraphs, and of a model's functions. You may edit meanwhile."""
        with self._document.index.lock:
            found = list(in_file_order(*self._roots))
        return (Node(self._document, node) for node in found if node.alive)

    def find(self, query: str) -> list[Node]:
        """Those nodes of `walk` that the search field lists for this query, such as 'op:Softmax layers.3'."""
        if not isinstance(query, str):
            raise TypeError(f"A query is text, not {type(query).__name__}.")
        with self._document.index.lock:
            found = self._document.finder.find(query)
            return [Node(self._document, node) for node in in_file_order(*self._roots) if node in found]

    def node(self, name: str) -> Node:
        """The one node of `walk` that has this name."""
        named, roots = self._document.index.named(name), self._roots
        found = [node for node in named if any(scope in roots for scope in enclosing(node.scope))]
        if len(found) != 1:
            problem = f"{count(len(found), 'node')} are" if found else "No node is"
            raise MissingError(f"{problem} named {quoted(str(name))}.")
        return Node(self._document, found[0])

    def _graph_node(self, node: Node | str) -> GraphNode:
        handle = self.node(node) if isinstance(node, str) else node
        if not isinstance(handle, Node):
            raise MissingError(f"Expected a node or a node's name, not {type(node).__name__}.")
        if handle._document is not self._document or not handle._node.alive:
            raise MissingError(f"This model does not have {handle._node.describe()}.")
        return handle._node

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

    def _used_in(self, value: Value | Node | str) -> tuple[Scope, str]:
        """A value's name, with this graph if the name means it here, or else with the value's own."""
        value = _result(Node(self._document, self._graph_node(value))) if isinstance(value, Node) else value
        scope, name = self._locate(value)
        return self._scope if self._scope.home(name) is scope else scope, name

    def _new_node(
        self, scope: Scope, op_type: str, operands: Any, name: str, domain: str, attributes: Mapping[str, Any]
    ) -> inserting.NewNode:
        given = [
            self._name_in(scope, each) if isinstance(each, Node) else name_of(each)
            for each in inserting.require_operands(operands)
        ]
        return inserting.NewNode(op_type, given, name, domain, attributes)

    def _name_in(self, scope: Scope, value: Value | Node | str) -> str:
        if isinstance(value, str):
            return value
        home, name = self._used_in(value)
        if scope.home(name) is not home.home(name):
            raise EditError(f"{quoted(name)} of {home.describe()} cannot be read in {scope.describe()}.")
        return name

    def add_node(
        self,
        op_type: str,
        inputs: Iterable[Operand],
        outputs: Iterable[str] | int | None = None,
        *,
        name: str = "",
        domain: str = "",
        **attributes: Any,
    ) -> Node:
        """Add a node where it keeps the graph sorted. A domain that the model lacks is imported.

        An input is a value, its name, a node with one output, None for a gap, or a number or array, which becomes a
        constant of the type that its place asks for. Outputs that are not listed, or only counted, get new names.
        """
        new = self._new_node(self._scope, op_type, inputs, name, domain, attributes)
        return Node(self._document, inserting.add_with_operands(self._document.history, self._scope, new, outputs))

    def add_initializer(self, name: str, array: ArrayLike) -> Value:
        """Store an array under a new name. Where ONNX allows no initializer, as in a function, it is a Constant."""
        literals.add_named_constant(self._document.history, self._scope, name, array)
        return self.value(name)

    def insert_after(
        self,
        value: Value | Node | str,
        op_type: str,
        /,
        *operands: Operand,
        name: str = "",
        domain: str = "",
        **attributes: Any,
    ) -> Node:
        """Add a node that reads a value and then these operands, and that takes over all the value's uses."""
        if isinstance(value, str) and not self._scope.home(value) and self._document.index.named(value):
            value = self.node(value)
        scope, read = self._used_in(value)
        new = self._new_node(scope, op_type, operands, name, domain, attributes)
        return Node(self._document, inserting.insert_after_value(self._document.history, scope, read, new))

    def insert_before(
        self,
        node: Node | str,
        op_type: str,
        /,
        *operands: Operand,
        position: int = 0,
        name: str = "",
        domain: str = "",
        **attributes: Any,
    ) -> Node:
        """Put a node on one input of another. It reads what that input did, and then these operands."""
        reader = self._graph_node(node)
        new = self._new_node(reader.scope, op_type, operands, name, domain, attributes)
        return Node(self._document, inserting.insert_before_input(self._document.history, reader, position, new))

    def replace_uses(self, old: Value | Node | str, new: Value | Node | str) -> None:
        """Make nodes, subgraphs and graph outputs use `new` for `old`, but for the nodes that `new` is computed from.

        The model's outputs keep their names: the name passes to `new`, and `old` gets another.
        """
        scope, name = self._used_in(old)
        rewiring.replace_uses(self._document.history, scope, name, self._name_in(scope, new))

    def remove_unused(self, *, inputs: bool = False) -> None:
        """Remove the nodes and initializers that no output needs, in subgraphs too. With `inputs`, unread ones go."""
        dead_code.remove_unused(self._document.history, self._scope, inputs)

    def connect(self, node: Node | str, position: int, value: Value | str) -> None:
        """Make an input of a node read this value. '' omits it, and a position past the end adds one."""
        nodes.connect(self._document.history, self._graph_node(node), position, name_of(value))

    def set_node_output(self, node: Node | str, position: int, name: str) -> None:
        """Name, add or omit an output of a node. Unlike with `rename`, readers do not follow."""
        nodes.set_output(self._document.history, self._graph_node(node), position, name)

    def remove_node(self, node: Node | str, bypass: bool = False) -> None:
        """With `bypass` its consumers read its first input, and graph outputs keep their names."""
        nodes.remove_node(self._document.history, self._graph_node(node), bypass)

    def copy_nodes(self, nodes: Iterable[Node | str]) -> bytes:
        """Nodes of one graph with their constants and functions, for `paste_nodes`."""
        return clipboard.copy_nodes(self._document.history, [self._graph_node(node) for node in nodes])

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
