"""Merging what is there twice: nodes that compute the same, and constants that hold the same."""

import hashlib
from collections.abc import Callable, Hashable, Iterable

from onnx import GraphProto, TensorProto

from onnxlens.core.edit.dead_code import remove_unread_constants
from onnxlens.core.edit.values import replace_reads
from onnxlens.core.graph.blobs import chunks
from onnxlens.core.graph.constants import find_constant, is_constant
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import with_bodies
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.schemas import schema_of
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.passes.bypassing import bypass, can_redirect
from onnxlens.core.transform.passes.context import PassContext

_HEAD = 4096  # bytes, which tell nearly all weights of one shape apart


def merge_common_nodes(context: PassContext) -> None:
    draft = context.draft
    for scope in draft.scopes():
        first: dict[Hashable, GraphNode] = {}
        for node in list(scope.nodes):
            if not node.alive or is_constant(node) or not _is_repeatable(node):
                continue
            for key in filter(None, (_size_key(context, node), _node_key(node))):
                earlier = first.setdefault(key, node)
                if earlier is not node and earlier.alive and bypass(draft, node, earlier.outputs):
                    draft.changes["Repeated nodes merged"] += 1
                    first = first if not node.alive else {k: v for k, v in first.items() if v is not node}
                    break


def _is_repeatable(node: GraphNode) -> bool:
    """Runtimes look for a quantiser of its own at each node, so those stay apart."""
    return all(
        not (each.subgraphs or has_trait(each, Trait.RANDOM, Trait.QUANTISER))
        and (each.function or (each.domain in ("", "ai.onnx.ml") and schema_of(each)))
        for each in with_bodies([node])
    )


def _node_key(node: GraphNode) -> Hashable:
    commutes = has_trait(node, Trait.COMMUTATIVE) and (node.scope.opset("") or 0) >= 7
    attributes = sorted(attribute.SerializeToString() for attribute in node.proto.attribute)
    inputs = tuple(sorted(node.inputs)) if commutes else node.inputs
    return node.domain, node.op_type, node.proto.overload, inputs, tuple(map(bool, node.outputs)), tuple(attributes)


def _size_key(context: PassContext, node: GraphNode) -> Hashable:
    """Shape arithmetic is the same wherever it gives the same expressions, whichever tensors it starts from."""
    items = context.items(node.scope, node.outputs[0]) if len(node.outputs) == 1 else None
    if not items or None in items:
        return None
    return context.draft.fact(node.scope, node.outputs[0]).type, items


def merge_duplicate_constants(context: PassContext) -> None:
    draft = context.draft
    for scope in draft.scopes():
        names = [*scope.initializers, *(name for node in scope.nodes if is_constant(node) for name in node.outputs)]
        annotations = scope.proto.quantization_annotation if isinstance(scope.proto, GraphProto) else ()
        noted = {text(each.value) for entry in annotations for each in entry.quant_parameter_tensor_names}
        tensors = {
            name: find_constant(scope, name) for name in names if name not in scope.outputs and name not in noted
        }
        dense = {name: each for name, each in tensors.items() if each and isinstance(each.proto, TensorProto)}
        merged = []
        for kept, *others in _equal_groups(draft, dense):
            for name in others:
                if name in scope.consumers and can_redirect(scope, name, kept):
                    replace_reads(draft, scope, name, kept)
                    merged.append(name)
        remove_unread_constants(draft, scope, merged)
        draft.changes["Duplicate constants merged"] += len(merged)


def _equal_groups(draft: Draft, tensors: dict[str, Tensor]) -> list[list[str]]:
    """By type, then by the first bytes, and only then by all, so that most weights are hardly read."""

    def content(name: str, most: int | None) -> Hashable:
        proto = tensors[name].proto
        assert isinstance(proto, TensorProto)
        if proto.data_type == TensorProto.STRING:
            return tuple(proto.string_data)
        blob, digest = draft.store.raw(proto), hashlib.sha256()
        if most is not None:
            return bytes(blob.read(0, min(most, blob.size)))
        for chunk in chunks([blob] if blob.size > _HEAD else []):
            draft.progress.check()
            digest.update(chunk)
        return digest.digest()

    groups = _split([list(tensors)], lambda name: (tensors[name].element, tensors[name].shape))
    return _split(_split(groups, lambda name: content(name, _HEAD)), lambda name: content(name, None))


def _split(groups: Iterable[list[str]], key: Callable[[str], Hashable]) -> list[list[str]]:
    parts: dict[Hashable, list[str]] = {}
    for number, group in enumerate(groups):
        for name in group:
            parts.setdefault((number, key(name)), []).append(name)
    return [part for part in parts.values() if len(part) > 1]
