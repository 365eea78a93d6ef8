"""Adding, removing, rewiring and changing nodes. Every edit leaves them sorted, unless it makes a cycle."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from onnx import NodeProto

from onnxlens.core.edit.attributes import is_plain, remove_attribute
from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.guards import MissingError, require_alive, require_integer, require_names, require_text
from onnxlens.core.edit.header import import_domain, set_field
from onnxlens.core.edit.history import History
from onnxlens.core.edit.names import fresh_node_name, fresh_value_name, scopes_inside
from onnxlens.core.edit.ordering import keep_sorted
from onnxlens.core.edit.steps import InsertNode, RemoveNode, Splice
from onnxlens.core.edit.values import rename_value, replace_reads
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode, Scope, by_order
from onnxlens.core.graph.text import canonical_domain, text
from onnxlens.core.operators.attributes import attribute_kind, make_attribute
from onnxlens.core.operators.registry import operators, schema_of
from onnxlens.core.operators.schema import Parameter
from onnxlens.core.wording import quoted

_MOST_SLOTS = 10_000  # so that a mistyped position does not make millions of empty inputs
_OWN_KEYWORDS = ("self", "op_type", "inputs", "outputs", "name", "domain")


def add_node(
    history: History,
    scope: Scope,
    op_type: str,
    inputs: Iterable[str],
    outputs: Iterable[str],
    name: str = "",
    domain: str = "",
    attributes: Mapping[str, Any] | None = None,
) -> GraphNode:
    """Add a node: last, or before the first that reads it. Its domain is imported if need be."""
    proto = NodeProto(input=require_names(inputs, "input"), output=require_names(outputs, "output"))
    proto.op_type = require_text(op_type, "An operator's name", may_be_empty=False)
    keywords: dict[str, Any] = {}
    for field, value in (("name", name), ("domain", domain)):
        if require_text(value, f"A node's {field}"):
            setattr(proto, field, value)
            keywords[field] = value
    given = {key: value for key, value in (attributes or {}).items() if value is not None}
    with history.transaction(f"Add {op_type}"):
        require_alive(scope)
        schema = operators.find(op_type, domain, scope.opset(canonical_domain(domain)))
        for key, value in given.items():
            spec = schema.attributes.get(key) if schema else None
            key = require_text(key, "An attribute's name", may_be_empty=False)
            keywords[key] = make_attribute(key, value, spec.kind if spec else None, history.index.store)
            proto.attribute.append(keywords[key])
        if all(is_plain(value) and key not in _OWN_KEYWORDS for key, value in given.items()):
            history.script_as(
                "{}.add_node({}, {}, {}{:keywords})", scope, op_type, list(proto.input), list(proto.output), keywords
            )
        return place_node(history, scope, proto)


def place_node(history: History, scope: Scope, proto: NodeProto) -> GraphNode:
    """Within a transaction: put a new node into a scope."""
    node = GraphNode(scope, proto)
    first = min(
        (reader for name in node.outputs for reader in scope.consumers.get(name, ())), key=by_order, default=None
    )
    history.apply(InsertNode(node, len(scope.nodes) if first is None else scope.position(first)))
    keep_sorted(history, node)
    import_domain(history, scope.root, node.domain)
    return node


def add_operator(
    history: History, scope: Scope, op_type: str, domain: str = "", inputs: Sequence[str] = ()
) -> GraphNode:
    """Add a node from the palette, with fresh names, and an empty slot for each required input that is not given."""
    with history.transaction(f"Add {op_type}"):
        schema = operators.find(op_type, domain, scope.opset(canonical_domain(domain))) or operators.find(
            op_type, domain
        )
        body = history.index.functions.get((canonical_domain(domain), op_type, ""))
        reads, makes = (len(body.inputs), len(body.outputs)) if body else (0, 1)
        if schema:
            reads, makes = _required(schema.inputs), max(1, _required(schema.outputs))
        name = fresh_node_name(scope, op_type)
        outputs = [fresh_value_name(scope, f"{name}_output_{position}") for position in range(makes)]
        return add_node(history, scope, op_type, [*inputs, *[""] * (reads - len(inputs))], outputs, name, domain)


def _required(parameters: Sequence[Parameter]) -> int:
    return sum(each.option == "single" or (each.option == "variadic" and len(parameters) == 1) for each in parameters)


def insert_on_edge(
    history: History, scope: Scope, value: str, op_type: str, domain: str = "", reader: GraphNode | None = None
) -> GraphNode:
    """Put a new node after `value`: for one reader, or for all of them and the graph output of that name."""
    with history.transaction(f"Insert {op_type}"):
        scope = reader.scope if reader else scope
        require_alive(reader or scope)
        if scope.home(value) is None or (reader and value not in reader.reads):
            raise MissingError(f"There is no edge {quoted(value)} here.")
        node = add_operator(history, scope, op_type, domain, [value])
        result, producer = node.outputs[0], scope.producer(value)
        if (
            reader is None and value in scope.outputs and producer
        ):  # the output keeps its name, so the producer's changes
            source = fresh_value_name(scope, f"{producer.name or producer.op_type}_output")
            set_output(history, producer, producer.outputs.index(value), source)
            connect(history, node, 0, source)
            set_output(history, node, 0, value)
            return node
        for each in [reader] if reader else scope.readers(value):
            if each is not node:
                for position in [k for k, name in enumerate(each.inputs) if name == value]:
                    connect(history, each, position, result)
                replace_reads(history, scope, value, result, among=partial(operator.is_, each))  # its subgraphs
        keep_sorted(history, node)
        return node


def connect(history: History, node: GraphNode, position: int, value: str) -> None:
    """Make an input read `value`. '' omits it, and a position past the end adds inputs."""
    with history.transaction(f"{'Connect' if value else 'Disconnect'} {node.op_type}"):
        _set_slot(history, node, "input", position, value, "model.connect({}, {}, {})")


def set_output(history: History, node: GraphNode, position: int, value: str) -> None:
    """Name, add or omit one output. Unlike in a renaming, readers do not follow."""
    with history.transaction(f"Set output of {node.op_type}"):
        _set_slot(history, node, "output", position, value, "model.set_node_output({}, {}, {})")


def _set_slot(history: History, node: GraphNode, field: str, position: int, value: str, template: str) -> None:
    require_alive(node)
    position = require_integer(position, f"An {field}'s position", 0, max(_MOST_SLOTS, len(node.inputs)))
    value = require_text(value, "A value's name")
    history.script_as(template, node, position, value)
    names = node.inputs if field == "input" else node.outputs
    if value == (names[position] if position < len(names) else ""):
        return
    start, stop = min(position, len(names)), min(position + 1, len(names))
    items = [""] * (position - start) + [value]
    schema = schema_of(node)
    parameters = () if schema is None else schema.inputs if field == "input" else schema.outputs
    if not value and stop == len(names) and position >= _required(parameters):  # no trailing gaps
        while start > _required(parameters) and not names[start - 1]:
            start -= 1
        items = []
    history.apply(Splice(node, field, start, stop, items))
    if field == "output":
        _forget(history, node.scope, names)
    keep_sorted(history, node)


def remove_node(history: History, node: GraphNode, bypass: bool = False) -> None:
    """Remove a node. With `bypass` its consumers read its first input, and graph outputs keep their names."""
    with history.transaction(f"Delete {node.op_type}"):
        require_alive(node)
        scope, source = node.scope, next(iter(node.inputs), "")
        used = [name for name in node.outputs if name and (name in scope.consumers or name in scope.outputs)]
        if bypass and used and not source:
            raise EditError(f"There is no first input to bypass {node.describe()} with.")
        history.script_as(f"model.remove_node({{}}{', bypass=True' * bool(bypass)})", node)
        history.apply(RemoveNode(node))
        for name in used if bypass else ():
            if name not in scope.outputs:
                replace_reads(history, scope, name, source)
            else:
                source = _take_over(history, node, source, name)
        _forget(history, scope, node.outputs)


def _take_over(history: History, removed: GraphNode, source: str, output: str) -> str:
    """Make `source` give a graph output. Returns what the source is called afterwards."""
    scope = removed.scope
    producer = scope.producer(source)
    shadowed = any(inner.defines(output) for inner in scopes_inside(scope))
    if producer and source not in scope.outputs and not scope.home(output) and not shadowed:
        drop_entries(history, scope, "value_info", source)
        rename_value(history, scope, source, output)
        return output
    if removed.op_type == "Identity":
        raise EditError(f"This Identity is what lets {quoted(source)} be the output {quoted(output)} too.")
    add_node(history, scope, "Identity", [source], [output])
    return source


def _forget(history: History, scope: Scope, names: Iterable[str]) -> None:
    for name in names:
        if not scope.defines(name):
            drop_entries(history, scope, "value_info", name)


def remove_nodes(history: History, nodes: Iterable[GraphNode], bypass: bool = False) -> None:
    """Remove a selection as one undo step. Nodes without inputs, such as Constants, are not bypassed."""
    chosen = sorted(nodes, key=lambda node: (node.scope.id, -node.order))
    with history.transaction(f"Delete {chosen[0].op_type if len(chosen) == 1 else f'{len(chosen):,} nodes'}"):
        for node in chosen:
            if node.alive:  # or it went with the node around it
                remove_node(history, node, bypass and any(node.inputs[:1]))


def set_node_field(history: History, node: GraphNode, field: str, value: str) -> None:
    """`field` is 'name', 'doc_string', 'op_type' or 'domain'. Nothing else changes with it."""
    what = {"doc_string": "description", "op_type": "operator"}.get(field, field)
    value = require_text(value, f"A node's {what}", may_be_empty=field != "op_type")
    with history.transaction(f"Set {what} of {node.op_type}"):
        require_alive(node)
        if (
            field == "name"
            and value
            and any(each.scope is node.scope and each is not node for each in history.index.named(value))
            and value != node.name
        ):
            raise EditError(f"Another node is named {quoted(value)} already.")
        history.script_as(f"{{}}.{field} = {{}}", node, value)
        set_field(history, node, field, value)


def change_operator(history: History, node: GraphNode, op_type: str, domain: str = "") -> None:
    """Make a node another operator. Its edges stay, and so do the attributes that the new one has too."""
    with history.transaction(f"Change {node.op_type} to {op_type}"):
        set_node_field(history, node, "op_type", op_type)
        if canonical_domain(require_text(domain, "A node's domain")) != node.domain:
            set_node_field(history, node, "domain", domain)
        import_domain(history, node.scope.root, node.domain)
        if schema := schema_of(node):
            for name, kind in [(text(each.name), attribute_kind(each)) for each in node.proto.attribute]:
                if name not in schema.attributes or schema.attributes[name].kind != kind:
                    remove_attribute(history, node, name)
