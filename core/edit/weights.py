"""Edits of initializers and Constants as wholes, and of their elements."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import AttributeProto, TensorProto, ValueInfoProto, helper

from onnxlens.core.edit.attributes import remove_attribute, set_attribute
from onnxlens.core.edit.declarations import add_input, append_entry, drop_entries, require_element
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_free, require_text
from onnxlens.core.edit.nodes import insert_node
from onnxlens.core.edit.steps import Splice
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import defaulted_inputs, find_stored
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.types import type_to_proto
from onnxlens.core.wording import quoted

_EARLY_CONSTANTS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)  # all that Constant held before opset 9


def as_array(value: ArrayLike, name: str) -> Array:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise EditError(f"{quoted(name)} needs an array: {error}") from None


def set_initializer(editor: Editor, scope: Scope, name: str, value: ArrayLike) -> None:
    """Add or replace an initializer. With a graph input's name, it becomes that input's default."""
    name = require_text(name, "An initializer's name", may_be_empty=False)
    array = as_array(value, name)
    with editor.transaction(f"Set {name}"):
        require_alive(scope)
        if scope.is_function:
            raise EditError("A function cannot have initializers. Use a Constant node.")
        if producer := scope.producer(name):
            raise EditError(f"{quoted(name)} is already the output of {producer.describe()}.")
        if not scope.defines(name):
            require_free(scope, name)
        _store_array(editor, scope, name, array)


def _store_array(editor: Editor, scope: Scope, name: str, array: Array) -> None:
    with editor.transaction(f"Set {name}"):
        proto = editor.new_tensor(name, array, like=scope.initializers.get(name))
        editor.script_as("{}.initializers[{}] = {}", scope, name, editor.index.store.tensor(proto))
        put_initializer(editor, scope, proto, name)


def put_initializer(editor: Editor, scope: Scope, proto: TensorProto, name: str) -> None:
    """Within a transaction: store a tensor under the name that it has."""
    drop_entries(editor, scope, "sparse_initializer", name)
    position = next(iter(scope.initializers.positions(name)), len(scope.initializers))
    editor.apply(Splice(scope, "initializer", position, position + (name in scope.initializers), [proto]))
    if 0 < editor.index.proto.ir_version < 4 and name not in scope.inputs:  # which lists every initializer as an input
        declared = type_to_proto(editor.index.store.tensor(proto).type)
        append_entry(editor, scope, "input", ValueInfoProto(name=name, type=declared))


def takes_initializers(scope: Scope) -> bool:
    """Before IR version 4 an initializer is an input too, and a subgraph's inputs are fixed by its operator."""
    return not scope.is_function and not (scope.owner and scope.index.proto.ir_version < 4)


def add_constant(editor: Editor, scope: Scope, stem: str, data: Array | TensorProto) -> str:
    """Within a transaction: add a constant under a new name, and give that name."""
    name = editor.new_value_name(scope, stem)
    put_constant(editor, scope, name, data)
    return name


def put_constant(editor: Editor, scope: Scope, name: str, data: Array | TensorProto, position: int = 0) -> None:
    """Within a transaction: define a name as an initializer where one will do, or else by a Constant at `position`."""
    element = data.data_type if isinstance(data, TensorProto) else require_element(data.dtype).code
    # Some runtimes need a node behind each graph output.
    wants_node = name in scope.outputs and ((scope.opset("") or 0) >= 9 or element in _EARLY_CONSTANTS)
    if wants_node or not takes_initializers(scope):
        tensor = data if isinstance(data, TensorProto) else editor.new_tensor(name, data)
        insert_node(editor, scope, position, helper.make_node("Constant", [], [name], value=tensor))
    elif isinstance(data, TensorProto):
        tensor = copy_of(data)
        tensor.name = name
        put_initializer(editor, scope, tensor, name)
    else:
        _store_array(editor, scope, name, data)


def remove_initializer(editor: Editor, scope: Scope, name: str) -> None:
    """A graph input of the same name stays, without its default."""
    with editor.transaction(f"Remove {name}"):
        require_alive(scope)
        if not scope.has_initializer(name):
            raise MissingError(f"There is no initializer {quoted(str(name))}.")
        editor.script_as("del {}.initializers[{}]", scope, name)
        for field in ("initializer", "sparse_initializer", "value_info"):
            drop_entries(editor, scope, field, name)


def require_constant(scope: Scope, name: str) -> tuple[Scope, Tensor]:
    """The scope that defines an initializer or a Constant's output, and its tensor."""
    require_alive(scope)
    tensor, home = find_stored(scope, name), scope.home(name)
    if tensor is None or home is None:
        raise MissingError(f"{quoted(name)} is not an initializer or a Constant.")
    if fault := tensor.fault():
        raise EditError(fault[1])
    return home, tensor


def set_constant(editor: Editor, scope: Scope, name: str, value: ArrayLike) -> None:
    """Replace all of an initializer or a Constant, for every node that reads it."""
    with editor.transaction(f"Set {name}"):
        home = scope.home(name)
        if home is None or find_stored(scope, name) is None:
            raise MissingError(f"{quoted(name)} is not an initializer or a Constant.")
        producer = home.producer(name)
        if producer is None:
            set_initializer(editor, home, name, value)
            return
        if (held := producer.proto.attribute[0].name) != "value":
            remove_attribute(editor, producer, held)
        set_attribute(editor, producer, "value", as_array(value, name))


def set_elements(editor: Editor, scope: Scope, name: str, positions: Array, values: Array) -> None:
    """Overwrite an initializer's or a Constant's elements at these flat positions, with values of its own dtype."""
    with editor.transaction(f"Edit {name}"):
        home, tensor = require_constant(scope, name)
        if not isinstance(tensor.proto, TensorProto):
            raise EditError(f"{quoted(name)} is sparse: replace it as a whole.")
        patched = editor.index.store.patch(tensor.proto, positions, values)
        positions = np.array(positions, np.int64)
        values = np.array(np.broadcast_to(np.asarray(values, ELEMENTS[tensor.element].dtype), positions.shape))
        patch = (positions.reshape(-1), values.reshape(-1))
        if not positions.size:
            return
        editor.script_as("{}.set_elements({}, {:index}, {:cells})", home, name, (patch[0], tensor.shape), patch[1])
        producer = home.producer(name)
        if producer is None:
            position = home.initializers.positions(name)[0]
            editor.apply(Splice(home, "initializer", position, position + 1, [patched], patch=patch))
        elif producer.proto.attribute[0].HasField("t"):
            attribute: AttributeProto = copy_of(producer.proto.attribute[0])
            attribute.t.CopyFrom(patched)
            editor.apply(Splice(producer, "attribute", 0, 1, [attribute], patch=patch))
        else:
            listed: Any = editor.index.store.tensor(patched).array().tolist()
            set_attribute(editor, producer, producer.proto.attribute[0].name, listed)


def initializer_to_input(editor: Editor, scope: Scope, name: str) -> None:
    """Drop an initializer's data, so that it has to be fed."""
    with editor.transaction(f"Make {name} an input"):
        tensor = scope.initializer(name)
        if tensor is None:
            raise MissingError(f"There is no initializer {quoted(name)}.")
        remove_initializer(editor, scope, name)
        if name not in scope.inputs:
            add_input(editor, scope, name, tensor.element, tensor.shape)  # type: ignore[arg-type]


def input_to_initializer(editor: Editor, scope: Scope, name: str, value: ArrayLike | None = None) -> None:
    """Fix a graph input to `value`, or else to its default, or else to zeros of its declared shape."""
    with editor.transaction(f"Make {name} an initializer"):
        if name not in scope.inputs:
            raise MissingError(f"There is no input {quoted(name)}.")
        if value is None and not scope.has_initializer(name):
            declared = scope.declared_type(name)
            sizes = [size for size in declared.shape or () if isinstance(size, int)]
            if declared.element not in ELEMENTS or declared.shape is None or len(sizes) != len(declared.shape):
                raise EditError(f"{quoted(name)} is {declared}, which has no fixed size. Give it an array.")
            value = blank(sizes, declared.element)
        if value is not None:
            set_initializer(editor, scope, name, value)
        if editor.index.proto.ir_version >= 4:
            drop_entries(editor, scope, "input", name)


def blank(shape: list[int], element: int) -> Array:
    try:
        return np.full(shape, "" if element == TensorProto.STRING else 0, ELEMENTS[element].dtype)
    except (MemoryError, ValueError):
        raise EditError(f"A tensor of shape {shape} does not fit in memory.") from None


def fix_defaults(editor: Editor, scope: Scope) -> None:
    """Make constants of the inputs that have an initializer."""
    with editor.transaction("Make the defaults constants"):
        require_alive(scope)
        drop_entries(editor, scope, "input", *defaulted_inputs(scope))
