"""Adding a node whose operands may be numbers and arrays: on its own, after a value or before a node."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from onnx import NodeProto

from onnxlens.core.blocks.origins import module_entries
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_integer, require_names, require_text
from onnxlens.core.edit.literals import has_dtype, is_literal, literal_array, operand_names
from onnxlens.core.edit.nodes import MOST_SLOTS, connect, described_node, fresh_outputs, place_node
from onnxlens.core.edit.rewiring import replace_uses
from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.text import canonical_domain
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.wording import one_line, quoted


@dataclass(frozen=True)
class NewNode:
    """A node as a script asks for it. An operand is a value's name, a number, an array or None."""

    op_type: str
    operands: Sequence[Any]
    name: str
    domain: str
    attributes: Mapping[str, Any]


def add_with_operands(editor: Editor, scope: Scope, new: NewNode, outputs: Iterable[str] | int | None) -> GraphNode:
    """`outputs` are names, a number of them, or None for those that the operator must have."""
    with editor.transaction(f"Add {new.op_type}"):
        name = new.name
        if outputs is None or isinstance(outputs, int):
            name = name or editor.new_node_name(require_text(new.op_type, "An operator's name"))
            total = None if outputs is None else require_integer(outputs, "The number of outputs", 1, MOST_SLOTS)
        else:
            outputs = require_names(outputs, "output")
        proto, keywords = described_node(editor, scope, new.op_type, name, new.domain, new.attributes)
        names = outputs if isinstance(outputs, list) else fresh_outputs(editor, scope, proto, total)
        if keywords is not None:
            template = "{}.add_node({}, {}, {}{:keywords})"
            editor.script_as(template, scope, new.op_type, _scripted(new.operands), names, keywords)
        proto.output.extend(names)
        return _place(editor, scope, proto, new.operands)


def insert_after_value(editor: Editor, scope: Scope, value: str, new: NewNode) -> GraphNode:
    """The new node reads `value` first, and takes over all its uses in this scope."""
    with editor.transaction(f"Insert {new.op_type}"):
        home = scope.home(value)
        if home is None:
            raise MissingError(f"There is no value named {quoted(value)}.")
        node = _add_beside(editor, scope, scope.producer(value), value, new, "{}.insert_after({}", value)
        replace_uses(editor, scope, value, node.outputs[0])
        return node


def insert_before_input(editor: Editor, reader: GraphNode, position: int, new: NewNode) -> GraphNode:
    """The new node reads first what this input did, and the input reads the new node."""
    with editor.transaction(f"Insert {new.op_type}"):
        require_alive(reader)
        position = require_integer(position, "An input's position")
        if not (value := "".join(reader.inputs[position : position + 1])):
            raise MissingError(f"There is no input {position} of {reader.describe()}.")
        ending = f", position={position}" * bool(position)
        node = _add_beside(editor, reader.scope, reader, value, new, "{}.insert_before({}", reader, ending)
        connect(editor, reader, position, node.outputs[0])
        return node


def _add_beside(
    editor: Editor,
    scope: Scope,
    neighbour: GraphNode | None,
    value: str,
    new: NewNode,
    call: str,
    place: GraphNode | str,
    ending: str = "",
) -> GraphNode:
    """Add a node that reads `value`, named after its neighbour and in its module. `call` starts the script's line."""
    proto, keywords = described_node(editor, scope, new.op_type, new.name, new.domain, new.attributes)
    if keywords is not None:
        template = f"{call}{', {}' * (1 + len(new.operands))}{ending}{{:keywords}})"
        editor.script_as(template, scope, place, proto.op_type, *_scripted(new.operands), keywords)
    if not new.name:
        stem = f"{neighbour.name}_{new.op_type}" if neighbour and neighbour.name else new.op_type
        proto.name = editor.new_node_name(stem)
    if neighbour:
        proto.metadata_props.extend(module_entries(neighbour))
    proto.output.extend(fresh_outputs(editor, scope, proto))
    return _place(editor, scope, proto, [value, *new.operands])


def _place(editor: Editor, scope: Scope, proto: NodeProto, operands: Sequence[Any]) -> GraphNode:
    opset = scope.opset(canonical_domain(proto.domain))
    stem = proto.name or next(filter(None, proto.output), proto.op_type)
    inputs = operand_names(editor, scope, schemas.find(proto.op_type, proto.domain, opset), operands, stem)
    proto.input.extend(require_names(inputs, "input"))
    return place_node(editor, scope, proto)


def require_operands(given: Any) -> list[Any]:
    if isinstance(given, str | bytes) or not hasattr(given, "__iter__"):
        raise EditError(f"The inputs are a list of names, not {one_line(repr(given), 60)}.")
    return list(given)


def _scripted(operands: Sequence[Any]) -> list[Any]:
    """Copies that a script can write, and that get the same types again."""

    def written(literal: Any) -> Any:
        array = literal_array(literal)
        return array if has_dtype(literal) else array.tolist()

    return [written(each) if is_literal(each) else require_text(each or "", "A value's name") for each in operands]
