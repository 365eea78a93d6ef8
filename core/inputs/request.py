"""What a caller asks of a run, checked and put in the interpreter's terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from onnxlens.core.document import handles
from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import Node, name_of
from onnxlens.core.document.model import Model, graph_node
from onnxlens.core.errors import RunError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.traversal import enclosing
from onnxlens.core.graph.types import ValueType
from onnxlens.core.inputs.conforming import conform
from onnxlens.core.operators.values import Value
from onnxlens.core.wording import quoted


@contextmanager
def public_errors(document: Document) -> Iterator[None]:
    """Give a RunError from the interpreter a public Node."""
    try:
        yield
    except RunError as error:
        if isinstance(error.node, GraphNode):
            error.node = Node(document, error.node)
        raise


def selected(model: Model, nodes: Iterable[Node | str] | Node | str) -> list[GraphNode]:
    return [graph_node(model, node) for node in ([nodes] if isinstance(nodes, Node | str) else nodes)]


def value_names(values: Iterable[handles.Value | str] | handles.Value | str) -> list[str]:
    names = [name_of(each) for each in ([values] if isinstance(values, handles.Value | str) else values)]
    if wrong := [name for name in names if not isinstance(name, str)]:
        raise TypeError(f"Expected a value or a value's name, not {type(wrong[0]).__name__}.")
    return names


def scope_of(document: Document, nodes: Sequence[GraphNode], outputs: Sequence[str]) -> Scope:
    """The innermost graph that the nodes and values are in. All others must be around it."""
    main = document.index.main
    scopes = {node.scope for node in nodes}
    for name in outputs:
        if name in main.outputs or main.defines(name) or any(scope.home(name) for scope in scopes):
            continue
        homes = [scope for scope in document.index.scopes.values() if scope.defines(name)]
        if len(homes) != 1:
            raise RunError(f"Several subgraphs have a value {quoted(name)}.") if homes else _unknown(main, name)
        scopes.add(homes[0])
    for scope in scopes:
        if scopes.issubset(enclosing(scope)):
            return scope
    if scopes:
        raise RunError("The nodes or values are in graphs that never run together. Choose them from one graph.")
    return main


def leaving_values(nodes: Iterable[GraphNode]) -> list[str]:
    """The outputs that a graph gives or an unselected node reads, and those of nodes that nothing reads at all."""
    selected = set(nodes)
    leaving = []
    for node in sorted(selected, key=lambda node: (node.scope.id, node.order)):
        made, scope = [name for name in node.outputs if name], node.scope
        used = [name for name in made if name in scope.outputs or name in scope.consumers]
        outside = [name for name in used if name in scope.outputs or not selected.issuperset(scope.consumers[name])]
        leaving += outside if used else made
    return leaving


def given_values(document: Document, scope: Scope, inputs: Mapping[str, Value]) -> dict[str, Value]:
    """The inputs as run-time values of their declared types."""
    if not isinstance(inputs, Mapping):
        raise RunError(f"The inputs must be a mapping from names to values, not a {type(inputs).__name__}.")
    main = document.index.main
    return {
        name: conform(name, value, expected_type(document, scope, name))
        for name, value in zip(value_names(inputs), inputs.values(), strict=True)
        if scope.root is main or scope.home(name) or name not in main.inputs  # a function's body sees no graph input
    }


def expected_type(document: Document, scope: Scope, name: str) -> ValueType:
    """The type that a given value must have. Only a graph input has a binding shape: another's may be stale."""
    home = scope.home(name)
    if home is None and name not in scope.consumers:
        raise _unknown(scope, str(name))
    if home is document.index.main and name in home.inputs:
        return home.declared_type(name)
    return replace(document.checker.type_of(scope, name), shape=None)


def _unknown(scope: Scope, name: str) -> RunError:
    import difflib

    inputs = [each for each in scope.inputs if not scope.has_initializer(each)]
    made = [each for node in scope.index.named(name) for each in node.outputs if each]  # a node was named instead
    close = made or difflib.get_close_matches(name, [*inputs, *list(scope.producers)[:5000]], 1, 0.75)
    listing = ", ".join(map(quoted, inputs[:8])) + (", …" if inputs[8:] else "")
    hint = f" Did you mean {quoted(close[0])}?" if close else f" Its inputs are {listing}." if inputs else ""
    return RunError(f"The model has no value {quoted(name)}.{hint}")
