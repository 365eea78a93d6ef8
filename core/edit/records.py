"""Steps as plain data, with a path in place of each node or scope, for scripts and the recovery journal."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from google.protobuf import message_factory
from google.protobuf.message import Message
from onnx import NodeProto, TensorProto

from onnxlens.core.edit.steps import InsertNode, Patch, RemoveNode, ReorderNodes, SetField, Splice, Step, Target
from onnxlens.core.errors import EditError
from onnxlens.core.graph.blobs import Blob, MemoryBlob
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope
from onnxlens.core.graph.protos import copy_of
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import LARGE, RAW_DATA, TensorStore

# () is the model. Then -1 for the main graph or a function's position, a node's position, a subgraph's label, ...
Path = tuple[int | str, ...]
Item = TypeVar("Item")


class StepRecord(NamedTuple):
    kind: Literal["set", "splice", "reorder"]
    path: Path
    field: str
    start: int = 0
    stop: int = 0
    items: Sequence[Any] = ()  # for "set" the one value, for "reorder" the old positions; messages are private copies
    replaced: Sequence[Any] = ()  # what a splice takes out, whose tensor data the items may share
    patch: Patch | None = None


def path_of(target: Target) -> Path:
    if isinstance(target, GraphNode):
        return (*path_of(target.scope), target.scope.position(target))
    if isinstance(target, ModelIndex):
        return ()
    if target.owner:
        return (*path_of(target.owner), target.label)
    return (target.index.function_scopes.index(target) if target.is_function else -1,)


def follow(index: ModelIndex, path: Path) -> Target:
    target: Target = index
    try:
        for part in path:
            if isinstance(target, GraphNode):
                target = {scope.label: scope for scope in target.subgraphs}[str(part)]
            elif isinstance(target, Scope):
                target = target.nodes[int(part)]
            else:
                target = index.main if part == -1 else index.function_scopes[int(part)]
    except (LookupError, ValueError):
        raise EditError(f"This model has nothing at {list(path)}.") from None
    return target


def describe(step: Step) -> StepRecord:
    """The record of a step that is about to be applied."""
    match step:
        case SetField(target, field, value):
            return StepRecord("set", path_of(target), field, items=(value,))
        case Splice(target, field, start, stop, items, _, patch):
            replaced = getattr(target.proto, field)[start:stop]
            return StepRecord(
                "splice", path_of(target), field, start, stop, tuple(map(copy_of, items)), replaced, patch
            )
        case InsertNode(node, position):
            return StepRecord("splice", path_of(node.scope), "node", position, position, (copy_of(node.proto),))
        case RemoveNode(node):
            position = node.scope.position(node)
            return StepRecord("splice", path_of(node.scope), "node", position, position + 1)
        case ReorderNodes(scope, nodes):
            return StepRecord("reorder", path_of(scope), "node", items=tuple(map(scope.position, nodes)))
    raise TypeError(f"{type(step).__name__} cannot be described.")


def item_class(target: Target, field: str) -> type[Message] | None:
    """The class of a field's messages, or None if it holds text or numbers."""
    descriptor = target.proto.DESCRIPTOR.fields_by_name.get(field)
    if descriptor is None:
        raise EditError(f"A {target.proto.DESCRIPTOR.name} has no field {field!r}.")
    held: Any = descriptor.message_type
    return None if held is None else message_factory.GetMessageClass(held)


def steps_for(index: ModelIndex, record: StepRecord) -> list[Step]:
    """The steps that a record stands for. It comes from outside, so it is checked first."""
    kind, path, field, start, stop, items, _, patch = record
    target = follow(index, path)
    expected, current = item_class(target, field), getattr(target.proto, field)
    scalar = isinstance(current, str | bytes | int)
    if kind == "set" and scalar and len(items) == 1:
        if items[0] is None or isinstance(items[0], int if isinstance(current, int) else str | bytes):
            return [SetField(target, field, items[0])]
    elif kind == "reorder" and isinstance(target, Scope) and sorted(items) == list(range(len(target.nodes))):
        return [ReorderNodes(target, [target.nodes[position] for position in items])]
    elif (
        kind == "splice"
        and not (scalar or isinstance(current, Message))
        and 0 <= start <= stop <= len(current)
        and all(isinstance(item, expected or (str, bytes)) for item in items)
    ):
        if not (isinstance(target, Scope) and expected is NodeProto):
            return [Splice(target, field, start, stop, items, patch=patch)]
        inserted = (
            InsertNode(GraphNode(target, copy_of(item)), position) for position, item in enumerate(items, start)
        )
        return [*map(RemoveNode, target.nodes[start:stop]), *inserted]
    raise EditError(f"This change to {field!r} at {list(path)} does not fit the model.")


def adopt(store: TensorStore, item: Item) -> Item:
    """Move the large data of a message from outside into the store, as if it had been loaded."""
    for tensor in tensors_in(item) if isinstance(item, Message) else ():
        data = tensor.raw_data
        if (len(data) >= LARGE or (data and tensor.data_location == TensorProto.EXTERNAL)) and not store.stored(data):
            tensor.raw_data = store.add(MemoryBlob(data))
    return item


def detach_data(store: TensorStore, tensor: TensorProto) -> Blob | None:
    """Take the token out of a tensor that is not part of the model, and return the raw bytes that it stood for."""
    stored = store.stored(tensor.raw_data)
    if stored is None:
        return None
    if stored[0] != RAW_DATA:  # a typed field, which goes back where it was
        store.fill(tensor)
        return None
    tensor.ClearField("raw_data")
    return stored[1]
