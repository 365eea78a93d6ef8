"""Edits of initializers and Constants."""

import numpy as np
from numpy.typing import ArrayLike
from onnx import AttributeProto, TensorProto

from onnxlens.core.edit.attributes import set_attribute
from onnxlens.core.edit.history import History
from onnxlens.core.edit.steps import Splice
from onnxlens.core.errors import EditError, NotFoundError
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.wording import quoted


def set_initializer(history: History, scope: Scope, name: str, value: ArrayLike) -> None:
    if not isinstance(name, str) or not name:
        raise EditError("An initializer needs a name.")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise EditError(f"Initializer {quoted(name)} needs an array: {error}") from None
    with history.transaction(f"Set {name}"):
        if scope.is_function:
            raise EditError("A function cannot have initializers. Use a Constant node.")
        if producer := scope.producer(name):
            raise EditError(f"{quoted(name)} is already the output of {producer.describe()}.")
        proto = history.index.store.encode(name, array, like=scope.initializers.get(name))
        if name in scope.sparse_initializers:
            remove_initializer(history, scope, name)
        _put(history, scope, name, proto)


def remove_initializer(history: History, scope: Scope, name: str) -> None:
    with history.transaction(f"Remove {name}"):
        for field, entries in (("initializer", scope.initializers), ("sparse_initializer", scope.sparse_initializers)):
            if name in entries:
                position = entries.names.index(name)
                history.apply(Splice(scope, field, position, position + 1, []))
                return
        raise NotFoundError(f"There is no initializer {quoted(name)}.")


def set_elements(history: History, scope: Scope, name: str, positions: Array, values: Array) -> None:
    """Overwrite an initializer's or a Constant's elements at these flat positions, with values of its own dtype."""
    with history.transaction(f"Edit {name}"):
        tensor, home = find_constant(scope, name), scope.home(name)
        if tensor is None or home is None:
            raise EditError(f"{quoted(name)} is not an initializer or a Constant.")
        if not isinstance(tensor.proto, TensorProto):
            raise EditError(f"{quoted(name)} is sparse: replace it as a whole.")
        patched = history.index.store.patch(tensor.proto, positions, values)
        producer = home.producer(name)
        if producer is None:
            _put(history, home, name, patched)
            return
        attribute = producer.proto.attribute[0]
        is_tensor = attribute.HasField("t") or attribute.type == AttributeProto.TENSOR
        value = patched if is_tensor else history.index.store.tensor(patched).array().tolist()
        set_attribute(history, producer, attribute.name, value)


def _put(history: History, scope: Scope, name: str, proto: TensorProto) -> None:
    known = name in scope.initializers
    position = scope.initializers.names.index(name) if known else len(scope.initializers)
    history.apply(Splice(scope, "initializer", position, position + known, [proto]))
