"""Edits of initializers and Constants as wholes, and of their elements."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import AttributeProto, TensorProto, ValueInfoProto

from onnxlens.core.edit.attributes import remove_attribute, set_attribute
from onnxlens.core.edit.declarations import add_input, append_entry, drop_entries
from onnxlens.core.edit.guards import MissingError, require_alive, require_text
from onnxlens.core.edit.history import History
from onnxlens.core.edit.names import require_free
from onnxlens.core.edit.operations import copy_of
from onnxlens.core.edit.steps import Splice
from onnxlens.core.errors import EditError
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.types import type_to_proto
from onnxlens.core.wording import quoted


def as_array(value: ArrayLike, name: str) -> Array:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise EditError(f"{quoted(name)} needs an array: {error}") from None


def set_initializer(history: History, scope: Scope, name: str, value: ArrayLike) -> None:
    """Add or replace an initializer. With a graph input's name, it becomes that input's default."""
    name = require_text(name, "An initializer's name", may_be_empty=False)
    array, store = as_array(value, name), history.index.store
    with history.transaction(f"Set {name}"):
        require_alive(scope)
        if scope.is_function:
            raise EditError("A function cannot have initializers. Use a Constant node.")
        if producer := scope.producer(name):
            raise EditError(f"{quoted(name)} is already the output of {producer.describe()}.")
        if not scope.defines(name):
            require_free(scope, name)
        proto = store.encode(name, array, like=scope.initializers.get(name))
        history.script_as("{}.initializers[{}] = {}", scope, name, store.tensor(proto))
        put_initializer(history, scope, proto, name)


def put_initializer(history: History, scope: Scope, proto: TensorProto, name: str) -> None:
    """Within a transaction: store a tensor under the name that it has."""
    drop_entries(history, scope, "sparse_initializer", name)
    position = next(iter(scope.initializers.positions(name)), len(scope.initializers))
    history.apply(Splice(scope, "initializer", position, position + (name in scope.initializers), [proto]))
    if 0 < history.index.proto.ir_version < 4 and name not in scope.inputs:  # which lists every initializer as an input
        declared = type_to_proto(history.index.store.tensor(proto).type)
        append_entry(history, scope, "input", ValueInfoProto(name=name, type=declared))


def remove_initializer(history: History, scope: Scope, name: str) -> None:
    """A graph input of the same name stays, without its default."""
    with history.transaction(f"Remove {name}"):
        require_alive(scope)
        if not scope.has_initializer(name):
            raise MissingError(f"There is no initializer {quoted(str(name))}.")
        history.script_as("del {}.initializers[{}]", scope, name)
        for field in ("initializer", "sparse_initializer", "value_info"):
            drop_entries(history, scope, field, name)


def require_constant(scope: Scope, name: str) -> tuple[Scope, Tensor]:
    """The scope that defines an initializer or a Constant's output, and its tensor."""
    require_alive(scope)
    tensor, home = find_stored(scope, name), scope.home(name)
    if tensor is None or home is None:
        raise MissingError(f"{quoted(name)} is not an initializer or a Constant.")
    if fault := tensor.fault():
        raise EditError(fault[1])
    return home, tensor


def set_constant(history: History, scope: Scope, name: str, value: ArrayLike) -> None:
    """Replace all of an initializer or a Constant, for every node that reads it."""
    with history.transaction(f"Set {name}"):
        home = scope.home(name)
        if home is None or find_stored(scope, name) is None:
            raise MissingError(f"{quoted(name)} is not an initializer or a Constant.")
        producer = home.producer(name)
        if producer is None:
            set_initializer(history, home, name, value)
            return
        if (held := producer.proto.attribute[0].name) != "value":
            remove_attribute(history, producer, held)
        set_attribute(history, producer, "value", as_array(value, name))


def set_elements(history: History, scope: Scope, name: str, positions: Array, values: Array) -> None:
    """Overwrite an initializer's or a Constant's elements at these flat positions, with values of its own dtype."""
    with history.transaction(f"Edit {name}"):
        home, tensor = require_constant(scope, name)
        if not isinstance(tensor.proto, TensorProto):
            raise EditError(f"{quoted(name)} is sparse: replace it as a whole.")
        patched = history.index.store.patch(tensor.proto, positions, values)
        positions = np.array(positions, np.int64)
        values = np.array(np.broadcast_to(np.asarray(values, ELEMENTS[tensor.element].dtype), positions.shape))
        patch = (positions.reshape(-1), values.reshape(-1))
        if not positions.size:
            return
        history.script_as("{}.set_elements({}, {:index}, {:cells})", home, name, (patch[0], tensor.shape), patch[1])
        producer = home.producer(name)
        if producer is None:
            position = home.initializers.positions(name)[0]
            history.apply(Splice(home, "initializer", position, position + 1, [patched], patch=patch))
        elif producer.proto.attribute[0].HasField("t"):
            attribute: AttributeProto = copy_of(producer.proto.attribute[0])
            attribute.t.CopyFrom(patched)
            history.apply(Splice(producer, "attribute", 0, 1, [attribute], patch=patch))
        else:
            listed: Any = history.index.store.tensor(patched).array().tolist()
            set_attribute(history, producer, producer.proto.attribute[0].name, listed)


def initializer_to_input(history: History, scope: Scope, name: str) -> None:
    """Drop an initializer's data, so that it has to be fed."""
    with history.transaction(f"Make {name} an input"):
        tensor = scope.initializer(name)
        if tensor is None:
            raise MissingError(f"There is no initializer {quoted(name)}.")
        remove_initializer(history, scope, name)
        if name not in scope.inputs:
            add_input(history, scope, name, tensor.element, tensor.shape)  # type: ignore[arg-type]


def input_to_initializer(history: History, scope: Scope, name: str, value: ArrayLike | None = None) -> None:
    """Fix a graph input to `value`, or else to its default, or else to zeros of its declared shape."""
    with history.transaction(f"Make {name} an initializer"):
        if name not in scope.inputs:
            raise MissingError(f"There is no input {quoted(name)}.")
        if value is None and not scope.has_initializer(name):
            declared = scope.declared_type(name)
            sizes = [size for size in declared.shape or () if isinstance(size, int)]
            if declared.element not in ELEMENTS or declared.shape is None or len(sizes) != len(declared.shape):
                raise EditError(f"{quoted(name)} is {declared}, which has no fixed size. Give it an array.")
            value = blank(sizes, declared.element)
        if value is not None:
            set_initializer(history, scope, name, value)
        if history.index.proto.ir_version >= 4:
            drop_entries(history, scope, "input", name)


def blank(shape: list[int], element: int) -> Array:
    try:
        return np.full(shape, "" if element == TensorProto.STRING else 0, ELEMENTS[element].dtype)
    except (MemoryError, ValueError):
        raise EditError(f"A tensor of shape {shape} does not fit in memory.") from None
