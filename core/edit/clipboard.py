"""Nodes as bytes and back. The bytes are an ONNX model that holds the nodes and what they need."""

import io
from collections.abc import Iterable
from functools import partial

from onnx import FunctionProto, ModelProto, TensorProto, helper

from onnxlens.core.edit.declarations import append_entry
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import is_mentioned, require_alive
from onnxlens.core.edit.header import import_domain, set_opset
from onnxlens.core.edit.nodes import place_node
from onnxlens.core.edit.records import adopt
from onnxlens.core.edit.steps import Splice
from onnxlens.core.edit.weights import put_constant, takes_initializers
from onnxlens.core.errors import EditError, LoadError
from onnxlens.core.files.parsing import parse_model
from onnxlens.core.files.skeleton import put_together, take_apart
from onnxlens.core.graph.blobs import MemoryBlob, UnreadableError, chunks
from onnxlens.core.graph.constants import find_stored, is_constant, same_elements
from onnxlens.core.graph.index import GraphNode, ModelIndex, Scope, by_order
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.protos import copy_of, rename_in
from onnxlens.core.graph.submodel import submodel
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import TensorStore, make_inline
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import called_functions, with_bodies
from onnxlens.core.graph.types import type_to_proto
from onnxlens.core.graph.wire import WireError
from onnxlens.core.wording import count, quoted

_MARK = ("onnxlens.clipboard", "1")  # a metadata entry, whose value is the version of this format
_MOST_BYTES = 2**30


def copy_nodes(editor: Editor, nodes: Iterable[GraphNode]) -> bytes:
    """Nodes of one scope, with the constants that they read and the functions that they call."""
    index = editor.index
    with index.lock:
        chosen = sorted(set(nodes), key=by_order)
        if len({node.scope for node in chosen}) != 1:
            raise EditError("Nodes of different graphs cannot be copied together." if chosen else "No node is chosen.")
        for node in chosen:
            require_alive(node)
        model = _with_constants(editor, chosen)
        model.metadata_props.add(key=_MARK[0], value=_MARK[1])
        tensors = [index.store.tensor(proto) for proto in tensors_in(model)]
        if fault := next(filter(None, (tensor.fault() for tensor in tensors)), None):
            raise EditError(fault[1])
        if sum(tensor.byte_size for tensor in tensors) > _MOST_BYTES:
            raise EditError("These nodes read more than 1 GiB of weights, which is too much to copy.")
        return _with_data(model, index.store)


def _with_data(model: ModelProto, store: TensorStore) -> bytes:
    """Weights go in by chunks and past protobuf, which would keep every other thread waiting."""
    for proto in tensors_in(model):
        if proto.data_location == TensorProto.EXTERNAL and (blob := store.blob(proto)) is not None:
            proto.raw_data = proto.raw_data if store.stored(proto.raw_data) else store.add(blob)
            make_inline(proto)
    buffer = io.BytesIO()
    try:
        for chunk in chunks(put_together(model.SerializeToString(), store)):
            buffer.write(chunk)
    except UnreadableError as error:
        raise EditError(f"These nodes cannot be copied: {error.reason}.") from None
    return buffer.getvalue()


def _with_constants(editor: Editor, nodes: list[GraphNode]) -> ModelProto:
    scope, made = nodes[0].scope, {name for node in nodes for name in node.outputs}
    constants, initializers, inputs = [], [], []
    for name in dict.fromkeys(name for node in nodes for name in node.reads if name and name not in made):
        home = scope.home(name)
        if home and (producer := home.producer(name)) and is_constant(producer):
            constants.append(producer)
        elif home and home.has_initializer(name):
            initializers.append(name)
        else:
            inputs.append(helper.make_value_info(name, type_to_proto(editor.type_of(scope, name))))
    model = submodel(scope, [*constants, *nodes], initializers, inputs)
    # A paste adds the functions and imports in the order in which they stand here, and should add no unused import.
    called = [body.proto for body in called_functions(nodes)]
    model.functions.sort(key=called.index)
    versions = {node.domain: node.scope.opset(node.domain) for node in reversed(list(with_bodies(nodes)))}
    del model.opset_import[:]
    model.opset_import.extend(helper.make_opsetid(domain, version) for domain, version in versions.items() if version)
    return model


def paste_nodes(editor: Editor, scope: Scope, data: bytes) -> list[GraphNode]:
    """Add copied nodes, renamed where names are taken. They read what has their inputs' names here, if anything."""
    store = editor.index.store
    copied = ModelIndex(model := _parse(data, store), store)
    with editor.transaction(f"Paste {count(len(copied.main.nodes), 'node')}"):
        require_alive(scope)
        _import(editor, scope, copied)
        shared = {name for name in copied.main.initializers if _has_same_constant(scope, copied.main, name)}
        names: dict[str, str] = {}
        defined = (
            name for inner in copied.main.walk() for name in _definitions(inner) if name not in shared or inner.owner
        )
        mentioned = Names(name for inner in copied.main.walk() for name in (*inner.consumers, *inner.producers))
        for name in dict.fromkeys(defined):
            mentioned.taken.discard(name)
            names[name] = mentioned.fresh(name, partial(is_mentioned, scope))
        graph = adopt(store, copy_of(model.graph))
        kept = [tensor for tensor in graph.initializer if text(tensor.name) not in shared]
        rename_in(graph, names)
        for tensor in kept:
            put_constant(editor, scope, text(tensor.name), tensor, len(scope.nodes))
        if kept and not takes_initializers(scope):
            import_domain(editor, scope.root, "")
        for sparse in graph.sparse_initializer:
            if takes_initializers(scope):
                append_entry(editor, scope, "sparse_initializer", sparse)
            else:
                place_node(editor, scope, helper.make_node("Constant", [], [sparse.values.name], sparse_value=sparse))
        pasted = []
        for proto in graph.node:
            if proto.name:
                proto.name = editor.new_node_name(text(proto.name))
            pasted.append(place_node(editor, scope, copy_of(proto)))
        return pasted


def _parse(data: bytes, store: TensorStore) -> ModelProto:
    """Large weights go straight into the store, as they do from a file."""
    try:
        model = parse_model(take_apart(MemoryBlob(bytes(data)), store).data)
    except (WireError, LoadError):
        model = ModelProto()
    version = next((entry.value for entry in model.metadata_props if entry.key == _MARK[0]), None)
    if version is None or any(tensor.data_location == TensorProto.EXTERNAL for tensor in tensors_in(model)):
        raise EditError("The clipboard does not hold copied nodes.")
    if version != _MARK[1]:
        raise EditError("These nodes were copied by a newer onnxlens.")
    return model


def _import(editor: Editor, scope: Scope, copied: ModelIndex) -> None:
    index = editor.index
    for key, function in copied.functions.items():
        assert isinstance(function.proto, FunctionProto)
        if existing := index.functions.get(key):
            index.store.fill(ours := copy_of(existing.proto))
            index.store.fill(theirs := copy_of(function.proto))
            if ours != theirs:
                raise EditError(f"This model has another function named {quoted(key[1])}.")
        else:
            end = len(index.function_scopes)
            editor.apply(Splice(index, "functions", end, end, [adopt(index.store, copy_of(function.proto))]))
    if copied.functions and 0 < index.proto.ir_version < 8:
        raise EditError(
            f"These nodes call a function, which needs IR version 8, and this model has {index.proto.ir_version}."
        )
    for domain, version in copied.opsets.items():
        if domain not in index.opsets:
            set_opset(editor, domain, scope.opset(domain) or version)


def _has_same_constant(scope: Scope, copied: Scope, name: str) -> bool:
    ours, theirs = find_stored(scope, name), copied.initializer(name)
    return ours is not None and theirs is not None and same_elements(ours, theirs)


def _definitions(scope: Scope) -> list[str]:
    return [*(scope.inputs if scope.owner else ()), *scope.initializers, *scope.sparse_initializers, *scope.producers]
