"""Edits of initializers and Constants as wholes, and of their elements."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from onnx import AttributeProto, SparseTensorProto, TensorProto, ValueInfoProto, helper

from onnxlens.core.edit.attributes import remove_attribute, set_attribute
from onnxlens.core.edit.declarations import add_input, drop_entries, require_element
from onnxlens.core.edit.editor import Editor, Formula
from onnxlens.core.edit.guards import MissingError, require_alive, require_free, require_text
from onnxlens.core.edit.log import Note, Slot
from onnxlens.core.edit.nodes import insert_node
from onnxlens.core.edit.setting import bring_back, remove_item, restore_item, set_item, write_item
from onnxlens.core.edit.steps import Patch, Splice
from onnxlens.core.errors import EditError, LoadError
from onnxlens.core.graph.constants import attribute_tensor, defaulted_inputs, find_stored, same_elements
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.graph.traversal import is_read
from onnxlens.core.graph.types import type_to_proto
from onnxlens.core.operators.attributes import attribute_value
from onnxlens.core.wording import quoted

_LISTED = "listed"  # the subject of the log's note that an input came with its initializer
_STORING = ("initializer", "sparse_initializer")
_MOST_TYPED = 64  # cells that differ; more are data, which suits only the weight that it was made for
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
        store, dense, sparse = editor.index.store, *(Slot(scope, field, name) for field in _STORING)

        def is_same(old: TensorProto | SparseTensorProto) -> bool:
            return same_elements(store.tensor(old), store.tensor(proto))

        if (old := dense.current()) is not None and is_same(old):
            write_item(editor, dense, old)
            return
        was_sparse = editor.log.find(sparse, lambda old: old is not None and is_same(old))
        if was_sparse:
            remove_item(editor, dense)
            time: int | None = was_sparse.time
            restore_item(editor, sparse, was_sparse.time)
        else:
            time = set_item(editor, dense, proto, is_same)
            drop_entries(editor, scope, "sparse_initializer", name)
        listed = Slot(scope, "input", name)
        if time is None:
            _list_as_input(editor, scope, proto, name)
            return
        restore_item(editor, Slot(scope, "value_info", name), time)
        if editor.log.latest((_LISTED, editor.log.identity(listed))):
            restore_item(editor, listed, time)
            if editor.log.as_of(listed, time) is None:
                remove_item(editor, listed)


def put_initializer(editor: Editor, scope: Scope, proto: TensorProto, name: str) -> None:
    """Within a transaction: store a tensor under the name that it has."""
    drop_entries(editor, scope, "sparse_initializer", name)
    write_item(editor, Slot(scope, "initializer", name), proto)
    _list_as_input(editor, scope, proto, name)


def _list_as_input(editor: Editor, scope: Scope, proto: TensorProto, name: str) -> None:
    """Before IR version 4, every initializer is an input too."""
    if 0 < editor.index.proto.ir_version < 4 and name not in scope.inputs:
        slot = Slot(scope, "input", name)
        entry = ValueInfoProto(name=name, type=type_to_proto(editor.index.store.tensor(proto).type))
        write_item(editor, slot, entry)
        editor.remember((_LISTED, editor.log.identity(slot)), True)


def takes_initializers(scope: Scope) -> bool:
    """Functions have none. Nor have subgraphs before IR version 4, where each would have to be an input too."""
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
    """A graph input of the same name stays, without its default, unless it came with the initializer and is unread."""
    with editor.transaction(f"Remove {name}"):
        require_alive(scope)
        if not scope.has_initializer(name):
            raise MissingError(f"There is no initializer {quoted(str(name))}.")
        editor.script_as("del {}.initializers[{}]", scope, name)
        for field in (*_STORING, "value_info"):
            remove_item(editor, Slot(scope, field, name))
        slot = Slot(scope, "input", name)
        if editor.log.latest((_LISTED, editor.log.identity(slot))) and not is_read(scope, name):
            remove_item(editor, slot)


def require_constant(scope: Scope, name: str) -> tuple[Scope, Tensor]:
    """The scope that defines an initializer or a Constant's output, and its tensor."""
    require_alive(scope)
    tensor, home = find_stored(scope, name), scope.home(name)
    if tensor is None or home is None:
        raise MissingError(f"{quoted(name)} is not an initializer or a Constant.")
    if fault := tensor.fault():
        raise EditError(fault[1])
    return home, tensor


@contextmanager
def by_formula(
    editor: Editor, label: str, scope: Scope, name: str, apply: Callable[[Editor, Scope, str], None]
) -> Iterator[Tensor]:
    """A transaction that changes a constant as `apply` would change any other. Gives its tensor."""
    with editor.transaction(label):
        _, before = require_constant(scope, name)
        yield before
        if after := find_stored(scope, name):
            editor.note_formula(Formula(name, before, after, apply))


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
        store, array = editor.index.store, as_array(value, name)
        field, content = "value", array
        for other in editor.log.removed_names(producer):  # such as value_ints, if that held these very numbers
            slot, new = Slot(producer, "attribute", other), store.tensor(store.encode(name, array))
            if earlier := editor.log.find(slot, partial(_stands_for, store, new)):
                field, content = other, attribute_value(earlier.value, store)
        if (held := producer.proto.attribute[0].name) != field:
            remove_attribute(editor, producer, held)
        set_attribute(editor, producer, field, content)


def _stands_for(store: TensorStore, tensor: Tensor, attribute: AttributeProto | None) -> bool:
    held = None if attribute is None else attribute_tensor(attribute, store)
    return held is not None and same_elements(held, tensor)


def set_elements(editor: Editor, scope: Scope, name: str, positions: Array, values: Array) -> None:
    """Overwrite an initializer's or a Constant's elements at these flat positions, with values of its own dtype."""

    def again(editor: Editor, scope: Scope, other: str) -> None:
        if (own := require_constant(scope, other)[1].type) != tensor.type:
            raise EditError(f"{quoted(other)} is {own} and not {tensor.type}, so it has other cells.")
        if not is_uniform(values) and positions.size > min(_MOST_TYPED, tensor.size - 1):
            raise own_values_error(other)
        set_elements(editor, scope, other, positions, values)

    with by_formula(editor, f"Edit {name}", scope, name, again):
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
        store, producer = editor.index.store, home.producer(name)
        if producer and not producer.proto.attribute[0].HasField("t"):
            set_attribute(editor, producer, producer.proto.attribute[0].name, store.tensor(patched).array().tolist())
            return
        slot = Slot(producer, "attribute", "value") if producer else Slot(home, "initializer", name)
        item, position = slot.current(), slot.positions()[0]
        first = next((note for note in editor.log.versions(slot) if note.value is not None), Note(editor.log.now, item))
        stored = store.tensor(first.value.t if producer else first.value)
        if equal := _unpatched(stored, tensor, store.tensor(patched), patch):
            bring_back(editor, slot, first if equal is stored else Note(editor.log.now, item), item)
        elif producer:
            item = copy_of(item)
            item.t.CopyFrom(patched)
            editor.apply(Splice(producer, "attribute", position, position + 1, [item], patch=patch))
        else:
            editor.apply(Splice(home, "initializer", position, position + 1, [patched], patch=patch))


def is_uniform(array: Array) -> bool:
    return not array.size or bool((array == array.flat[0]).all())


def own_values_error(name: str) -> EditError:
    return EditError(f"{quoted(name)} has values of its own, which those of another layer must not replace.")


def _unpatched(first: Tensor, current: Tensor, patched: Tensor, patch: Patch) -> Tensor | None:
    """The tensor as it was first or is now, if the patched one equals that. Most edits are told apart by one cell."""
    position, value = int(patch[0][-1]), patch[1][-1:]

    def has_cell(tensor: Tensor) -> bool:
        cell = tensor.elements(position, position + 1)
        return bool(cell == value) if value.dtype == object else cell.tobytes() == value.tobytes()

    try:
        if first.type != current.type or not has_cell(first):
            return None
        found = current if patch[0].size == 1 and has_cell(current) else first
    except LoadError:
        return None
    return found if found is current or same_elements(first, patched) else None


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
