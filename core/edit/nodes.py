"""Adding, removing, rewiring and changing nodes. Every edit leaves them sorted, unless it makes a cycle."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from onnx import NodeProto

from onnxlens.core.edit.attributes import is_plain, remove_attribute
from onnxlens.core.edit.declarations import drop_entries
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_integer, require_names, require_text
from onnxlens.core.edit.header import import_domain, import_slot, release_domain, remove_opset, uses_domain
from onnxlens.core.edit.log import Slot
from onnxlens.core.edit.ordering import Move, keep_sorted, move_back
from onnxlens.core.edit.setting import SET_BACK, restore_item, set_field
from onnxlens.core.edit.steps import InsertNode, RemoveNode, Splice
from onnxlens.core.edit.values import apply_renaming, replace_reads
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import canonical_domain, text, texts
from onnxlens.core.graph.traversal import is_read, scopes_inside
from onnxlens.core.operators.attributes import attribute_kind, make_attribute
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.schema import Parameter
from onnxlens.core.operators.schemas import schema_of, schemas
from onnxlens.core.wording import quoted

MOST_SLOTS = 10_000  # so that a mistyped position does not make millions of empty inputs
_OWN_KEYWORDS = ("self", "op_type", "inputs", "outputs", "name", "domain")


def add_node(
    editor: Editor,
    scope: Scope,
    op_type: str,
    inputs: Iterable[str],
    outputs: Iterable[str],
    name: str = "",
    domain: str = "",
    attributes: Mapping[str, Any] | None = None,
) -> GraphNode:
    """Add a node: last, or before the first that reads it. Its domain is imported if need be."""
    reads, makes = require_names(inputs, "input"), require_names(outputs, "output")
    with editor.transaction(f"Add {op_type}"):
        proto, keywords = described_node(editor, scope, op_type, name, domain, attributes or {})
        proto.MergeFrom(NodeProto(input=reads, output=makes))
        if keywords is not None:
            editor.script_as("{}.add_node({}, {}, {}{:keywords})", scope, op_type, reads, makes, keywords)
        return place_node(editor, scope, proto)


def described_node(
    editor: Editor, scope: Scope, op_type: str, name: str, domain: str, attributes: Mapping[str, Any]
) -> tuple[NodeProto, dict[str, Any] | None]:
    """A proto without edges, and the keywords with which a script says the same, if it can."""
    require_alive(scope)
    proto = NodeProto(op_type=require_text(op_type, "An operator's name", may_be_empty=False))
    keywords: dict[str, Any] = {}
    for field, value in (("name", name), ("domain", domain)):
        if require_text(value, f"A node's {field}"):
            setattr(proto, field, value)
            keywords[field] = value
    given = {key: value for key, value in attributes.items() if value is not None}
    schema = schemas.find(op_type, domain, scope.opset(canonical_domain(domain)))
    for key, value in given.items():
        spec = schema.attributes.get(key) if schema else None
        key = require_text(key, "An attribute's name", may_be_empty=False)
        keywords[key] = make_attribute(key, value, spec.kind if spec else None, editor.index.store)
        proto.attribute.append(keywords[key])
    can_be_said = all(is_plain(value) and key not in _OWN_KEYWORDS for key, value in given.items())
    return proto, keywords if can_be_said else None


def make_node(
    editor: Editor, op_type: str, inputs: Sequence[str], outputs: Sequence[str], /, **attributes: Any
) -> NodeProto:
    """A proto for `insert_node`. Each attribute's kind follows from its value, whatever the opset; None omits it."""
    given = (
        make_attribute(key, each, None, editor.index.store) for key, each in attributes.items() if each is not None
    )
    return NodeProto(op_type=op_type, input=inputs, output=outputs, attribute=given)


def insert_node(editor: Editor, scope: Scope, position: int, proto: NodeProto) -> GraphNode:
    """Within a transaction: put a new node exactly here."""
    node = GraphNode(scope, proto)
    editor.apply(InsertNode(node, position))
    return node


def place_node(editor: Editor, scope: Scope, proto: NodeProto) -> GraphNode:
    """Within a transaction: put a new node where the scope stays sorted, and import its domain."""
    readers = (reader for name in texts(proto.output) for reader in scope.consumers.get(name, ()))
    node = insert_node(editor, scope, min(map(scope.position, readers), default=len(scope.nodes)), proto)
    editor.remember((node, "added"), keep_sorted(editor, node))
    import_domain(editor, scope.root, node.domain)
    return node


def name_stem(node: GraphNode) -> str:
    """What the things that are made for a node are named after."""
    return node.name or next(filter(None, node.outputs), node.op_type)


def add_operator(editor: Editor, scope: Scope, op_type: str, domain: str = "", inputs: Sequence[str] = ()) -> GraphNode:
    """Add a node from the palette, with fresh names, and an empty slot for each required input that is not given."""
    with editor.transaction(f"Add {op_type}"):
        name = editor.new_node_name(op_type)
        gaps = [""] * (_least_slots(scope, op_type, domain)[0] - len(inputs))
        outputs = fresh_outputs(editor, scope, NodeProto(op_type=op_type, domain=domain, name=name))
        return add_node(editor, scope, op_type, [*inputs, *gaps], outputs, name, domain)


def fresh_outputs(editor: Editor, scope: Scope, proto: NodeProto, total: int | None = None) -> list[str]:
    """Names for this many outputs of a new node, or else for those that it must have."""
    stated = next((each.i for each in proto.attribute if each.name == "num_outputs" and 0 < each.i <= MOST_SLOTS), 0)
    total = total or stated or max(1, _least_slots(scope, proto.op_type, proto.domain)[1])
    return [editor.new_value_name(scope, f"{proto.name}_output_{position}") for position in range(total)]


def _least_slots(scope: Scope, op_type: str, domain: str) -> tuple[int, int]:
    """How many inputs and outputs a node of this operator needs."""
    if schema := schemas.find(op_type, domain, scope.opset(canonical_domain(domain))) or schemas.find(op_type, domain):
        return _required(schema.inputs), _required(schema.outputs)
    body = scope.index.functions.get((canonical_domain(domain), op_type, ""))
    return (len(body.inputs), len(body.outputs)) if body else (0, 1)


def _required(parameters: Sequence[Parameter]) -> int:
    return sum(each.option == "single" or (each.option == "variadic" and len(parameters) == 1) for each in parameters)


def insert_on_edge(
    editor: Editor, scope: Scope, value: str, op_type: str, domain: str = "", reader: GraphNode | None = None
) -> GraphNode:
    """Put a new node after `value`: for one reader, or for all of them and the graph output of that name."""
    with editor.transaction(f"Insert {op_type}"):
        scope = reader.scope if reader else scope
        require_alive(reader or scope)
        if scope.home(value) is None or (reader and value not in reader.reads):
            raise MissingError(f"There is no edge {quoted(value)} here.")
        node = add_operator(editor, scope, op_type, domain, [value])
        result, producer = node.outputs[0], scope.producer(value)
        if (
            reader is None and value in scope.outputs and producer
        ):  # the output keeps its name, so the producer's changes
            source = editor.new_value_name(scope, f"{producer.name or producer.op_type}_output")
            set_output(editor, producer, producer.outputs.index(value), source)
            connect(editor, node, 0, source)
            set_output(editor, node, 0, value)
            return node
        for each in [reader] if reader else scope.readers(value):
            if each is not node:
                for position in [k for k, name in enumerate(each.inputs) if name == value]:
                    connect(editor, each, position, result)
                replace_reads(editor, scope, value, result, among=partial(operator.is_, each))  # its subgraphs
        keep_sorted(editor, node)
        return node


def connect(editor: Editor, node: GraphNode, position: int, value: str) -> None:
    """Make an input read `value`. '' omits it, and a position past the end adds inputs."""
    with editor.transaction(f"{'Connect' if value else 'Disconnect'} {node.op_type}"):
        _set_slot(editor, node, "input", position, value, "model.connect({}, {}, {})")


def set_node_inputs(editor: Editor, node: GraphNode, names: Sequence[str]) -> None:
    """Within a transaction: replace all inputs with values that are made before the node."""
    if tuple(names) != node.inputs:
        editor.apply(Splice(node, "input", 0, len(node.inputs), names))


def set_output(editor: Editor, node: GraphNode, position: int, value: str) -> None:
    """Name, add or omit one output. Unlike in a renaming, readers do not follow."""
    with editor.transaction(f"Set output of {node.op_type}"):
        _set_slot(editor, node, "output", position, value, "model.set_node_output({}, {}, {})")


def _set_slot(editor: Editor, node: GraphNode, field: str, position: int, value: str, template: str) -> None:
    require_alive(node)
    position = require_integer(position, f"An {field}'s position", 0, max(MOST_SLOTS, len(node.inputs)))
    value = require_text(value, "A value's name")
    editor.script_as(template, node, position, value)
    names = node.inputs if field == "input" else node.outputs
    if value == (names[position] if position < len(names) else ""):
        return
    old = names[position] if position < len(names) else ""
    new = [*names, *[""] * (position + 1 - len(names))]
    new[position] = value
    length = _length(editor, node, field, new, trims=not value and position == len(names) - 1)
    editor.remember((node, field, "length"), (_filled(names), len(names)))
    if length == len(names):
        editor.apply(Splice(node, field, position, position + 1, [value]))
    else:
        start = min(position, len(names), length)
        editor.apply(Splice(node, field, start, len(names), [*new, *[""] * length][start:length]))
    time = editor.log.now
    _take_back(editor, node, field, position)
    if field == "output":
        _drop_declarations(editor, node.scope, names)
    editor.remember((node, field, position), (editor.log.first_name(node.scope, old), time, keep_sorted(editor, node)))


def _filled(names: Sequence[str]) -> int:
    """The number of inputs or outputs without the gaps at the end."""
    return next((position + 1 for position in reversed(range(len(names))) if names[position]), 0)


def _length(editor: Editor, node: GraphNode, field: str, names: list[str], trims: bool) -> int:
    """How many of these inputs or outputs to list. Gaps at the end go if they are optional, unless they were there."""
    filled = _filled(names)
    earlier = (length for _, (count, length) in reversed(editor.log.notes((node, field, "length"))) if count == filled)
    schema = schema_of(node)
    required = _required(() if schema is None else schema.inputs if field == "input" else schema.outputs)
    return next(earlier, max(filled, min(required, len(names))) if trims else len(names))


def _take_back(editor: Editor, node: GraphNode, field: str, position: int) -> None:
    """If an input or output again has a value that it had, undo what its changes since then brought with them."""
    value = "".join((node.inputs if field == "input" else node.outputs)[position : position + 1])
    moves: list[Move] = []
    for _, (old, time, moved) in reversed(editor.log.notes((node, field, position))):
        moves[:0] = moved
        if old == editor.log.first_name(node.scope, value):
            editor.remember(SET_BACK)
            move_back(editor, moves)
            if field == "output":
                restore_item(editor, Slot(node.scope, "value_info", value), time)
            return


def remove_node(editor: Editor, node: GraphNode, bypass: bool = False) -> None:
    """Remove a node. With `bypass` its consumers read its first input, and graph outputs keep their names."""
    with editor.transaction(f"Delete {node.op_type}"):
        require_alive(node)
        scope, source = node.scope, next(iter(node.inputs), "")
        used = [name for name in node.outputs if bypass and name and is_read(scope, name)]
        if used and not source:
            raise EditError(f"There is no first input to bypass {node.describe()} with.")
        editor.script_as(f"model.remove_node({{}}{', bypass=True' * bool(bypass)})", node)
        readers = [reader for name in used for reader in scope.readers(name)]
        slots = [(each, "input", k) for each in readers for k, name in enumerate(each.inputs) if name in used]
        if any(name in scope.outputs for name in used) and (producer := scope.producer(source)):
            slots.append((producer, "output", producer.outputs.index(source)))
        bypass_node(editor, node, dict.fromkeys(used, source))
        _drop_declarations(editor, scope, node.outputs)
        for _, moves in editor.log.notes((node, "added")):  # so the model is as it was before the node came
            editor.remember(SET_BACK)
            for slot in slots:
                _take_back(editor, *slot)
            move_back(editor, moves)
        release_domain(editor, scope.root, node.domain)


def bypass_node(editor: Editor, node: GraphNode, equals: Mapping[str, str]) -> None:
    """Within a transaction: remove a node, and make whatever read one of its outputs read that output's equal.

    A graph output keeps its name, which passes to the equal value if it can, and otherwise to a new Identity.
    """
    scope, renamed = node.scope, dict[str, str]()
    editor.apply(RemoveNode(node))
    for output, equal in equals.items():
        source = renamed.get(equal, equal)
        if output not in scope.outputs:
            replace_reads(editor, scope, output, source)
        elif can_take_over(node, source, output) and not scope.defines(output):
            drop_entries(editor, scope, "value_info", source)
            apply_renaming(editor, scope, source, output)
            renamed[equal] = output
        elif node.op_type == "Identity":
            raise EditError(f"This Identity is what lets {quoted(source)} be the output {quoted(output)} too.")
        else:
            add_node(editor, scope, "Identity", [source], [output])


def can_take_over(node: GraphNode, source: str, output: str) -> bool:
    """Whether `source` can be renamed to a graph output of `node`, once that node is gone."""
    scope = node.scope
    producer = scope.producer(source)
    if producer is None or source in scope.outputs or (scope.parent and scope.parent.home(output)):
        return False
    # A random node is seeded from its output names, so an Identity keeps its draws, unless that is what has to go.
    if draws_numbers(producer) and node.op_type != "Identity":
        return False
    return not any(inner.defines(output) for inner in scopes_inside(scope))


def draws_numbers(node: GraphNode) -> bool:
    if node.op_type != "Dropout":
        return has_trait(node, Trait.RANDOM)
    training = "".join(node.inputs[2:3])
    stored = find_constant(node.scope, training)
    return bool(stored.array().any() if stored else training)


def _drop_declarations(editor: Editor, scope: Scope, names: Iterable[str]) -> None:
    for name in names:
        if not scope.defines(name):
            drop_entries(editor, scope, "value_info", name)


def remove_nodes(editor: Editor, nodes: Iterable[GraphNode], bypass: bool = False) -> None:
    """Remove a selection as one undo step. Nodes without inputs, such as Constants, are not bypassed."""
    chosen = sorted(nodes, key=lambda node: (node.scope.id, -node.order))
    with editor.transaction(f"Delete {chosen[0].op_type if len(chosen) == 1 else f'{len(chosen):,} nodes'}"):
        for node in chosen:
            if node.alive:  # a node in a subgraph may have gone with its owner
                remove_node(editor, node, bypass and any(node.inputs[:1]))


def set_node_field(editor: Editor, node: GraphNode, field: str, value: str) -> None:
    """`field` is 'name', 'doc_string', 'op_type' or 'domain'. Nothing else changes with it."""
    what = {"doc_string": "description", "op_type": "operator"}.get(field, field)
    value = require_text(value, f"A node's {what}", may_be_empty=field != "op_type")
    with editor.transaction(f"Set {what} of {node.op_type}"):
        require_alive(node)
        if (
            field == "name"
            and value
            and any(each.scope is node.scope and each is not node for each in editor.index.named(value))
            and value != node.name
            and not editor.log.find(Slot(node, "name"), lambda old: bool(old == value))
        ):
            raise EditError(f"Another node is named {quoted(value)} already.")
        editor.script_as(f"{{}}.{field} = {{}}", node, value)
        set_field(editor, node, field, value)


def change_operator(editor: Editor, node: GraphNode, op_type: str, domain: str = "") -> None:
    """Make a node another operator. Its edges stay, and so do the attributes that the new one has too."""
    with editor.transaction(f"Change {node.op_type} to {op_type}"):
        earlier = op_type != node.op_type and editor.log.find(Slot(node, "op_type"), lambda old: bool(old == op_type))
        root, old_domain = node.scope.root, node.domain
        set_node_field(editor, node, "op_type", op_type)
        if canonical_domain(require_text(domain, "A node's domain")) != node.domain:
            set_node_field(editor, node, "domain", domain)
        import_domain(editor, root, node.domain)
        if schema := schema_of(node):
            for name, kind in [(text(each.name), attribute_kind(each)) for each in node.proto.attribute]:
                if name not in schema.attributes or schema.attributes[name].kind != kind:
                    remove_attribute(editor, node, name)
        if earlier:  # it is again what it was, so the attributes that it lost come back
            for name in editor.log.removed_names(node):
                restore_item(editor, Slot(node, "attribute", name), earlier.time)
        slot = import_slot(editor, root, old_domain)
        for first_change in editor.log.versions(Slot(node, "op_type"))[:1]:  # an import that came with a change goes
            if slot.current() and not editor.log.as_of(slot, first_change.time) and not uses_domain(root, old_domain):
                remove_opset(editor, old_domain, root)


def name_nodes_apart(editor: Editor, scope: Scope) -> None:
    with editor.transaction("Number repeated node names"):
        require_alive(scope)
        seen = set()
        for node in scope.nodes:
            if node.name and node.name in seen:
                set_node_field(editor, node, "name", editor.new_node_name(node.name))
            seen.add(node.name)
