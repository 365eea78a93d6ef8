"""Whether two tensors or attributes hold the same, and if not, how far apart they are. Weights are streamed."""

from collections.abc import Hashable

import numpy as np
from onnx import AttributeProto, TensorProto

from onnxlens.core.analysis.distance import Distance
from onnxlens.core.analysis.elements import chunks
from onnxlens.core.errors import LoadError
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.operators.attributes import FIELDS, ITEM_KINDS, attribute_kind
from onnxlens.core.progress import Progress

A = AttributeProto
_TENSOR_KINDS = (A.TENSOR, A.TENSORS, A.SPARSE_TENSOR, A.SPARSE_TENSORS)
_SAMPLED = 16  # A weight's sample has this many elements.


def _same_bits(old: Array, new: Array) -> bool:
    """So that NaN equals itself, and -0 differs from 0."""
    return bool((old == new).all()) if old.dtype == object else old.tobytes() == new.tobytes()


def _shared(old: Tensor, new: Tensor) -> bool:
    """Whether they are the same without reading: small and equal as written, or one run of bytes."""
    if not (isinstance(old.proto, TensorProto) and isinstance(new.proto, TensorProto)):
        return False
    blob = old.blob
    return blob is new.blob and (
        blob is not None or (bool(old.proto.raw_data) and old.proto.raw_data == new.proto.raw_data)
    )


def same_tensor(old: Tensor, new: Tensor, progress: Progress) -> bool:
    """Data that cannot be read is not known to be the same."""
    if (old.element, old.shape) != (new.element, new.shape):
        return False
    if _shared(old, new):
        return True
    try:
        return all(progress.cancelled or _same_bits(*pair) for pair in zip(chunks(old), chunks(new), strict=True))
    except LoadError:
        return False
    finally:
        progress.check()


def tensor_change(old: Tensor, new: Tensor, progress: Progress) -> tuple[str, Distance | None]:
    """A phrase on how two unequal tensors differ."""
    if old.shape != new.shape:
        return "another shape", None
    distance, differing = Distance(), 0
    try:
        for before, after in zip(chunks(old), chunks(new), strict=True):
            progress.check()
            if before.dtype == after.dtype and _same_bits(before, after):
                distance.include_equal(before)
            else:
                differing += distance.include(before, after)
    except LoadError as error:
        return f"not compared. {error}", None
    if not differing:
        return "the same numbers" + " in another type" * (old.element != new.element), distance
    sizes = f"by at most {distance.max_abs:.3g} ({distance.relative:.2g} of the whole)"
    return f"{differing:,} of {old.size:,} elements, {sizes}", distance


def sample(tensor: Tensor) -> Hashable:
    """A few elements from the middle, by which a weight can be told from its peers."""
    try:
        return repr(np.asarray(tensor.elements(tensor.size // 2, tensor.size // 2 + _SAMPLED)).tolist())
    except LoadError:
        return None


def tensors_of(attribute: AttributeProto, store: TensorStore) -> list[Tensor]:
    kind = attribute_kind(attribute)
    if kind not in _TENSOR_KINDS or attribute.ref_attr_name:
        return []
    stored = getattr(attribute, FIELDS[kind])
    return [store.tensor(each) for each in (stored if kind in ITEM_KINDS else [stored])]


def attribute_key(attribute: AttributeProto) -> Hashable:
    """Equal for attributes that may be equal: it leaves out what tensors and graphs hold."""
    kind = attribute_kind(attribute)
    if attribute.ref_attr_name or kind not in FIELDS:
        return attribute.name, kind, attribute.ref_attr_name
    stored = getattr(attribute, FIELDS[kind])
    items = stored if kind in ITEM_KINDS else [stored]
    if kind in (A.GRAPH, A.GRAPHS):
        return attribute.name, kind, len(items)
    if kind in _TENSOR_KINDS:
        return attribute.name, kind, *(tuple(each.dims) for each in items)
    return attribute.name, kind, repr(list(items))  # As text, NaN equals itself.


def written_alike(old: AttributeProto, new: AttributeProto) -> bool:
    """Whether the bytes alone show them equal. They cannot if data is external, since the files may differ."""
    if old.type in (A.GRAPH, A.GRAPHS):
        return False
    written = old.SerializeToString()
    return written == new.SerializeToString() and b"location" not in written


class NodeLabels(dict[GraphNode, int]):
    """A hash of each node's operator and attributes. It covers small tensors, to tell Constants apart."""

    def __init__(self) -> None:
        super().__init__()
        self._attributes: dict[bytes, int] = {}  # Most attributes recur, so their hashes are cached.

    def __missing__(self, node: GraphNode) -> int:
        found = self[node] = hash((node.domain, node.op_type, sum(map(self._attribute, node.proto.attribute))))
        return found

    def _attribute(self, attribute: AttributeProto) -> int:
        if attribute.type in (A.GRAPH, A.GRAPHS):
            return hash(attribute_key(attribute))
        if (found := self._attributes.get(written := attribute.SerializeToString())) is None:
            data = attribute.t.raw_data  # More than 16 bytes may be a token, which differs between models.
            found = self._attributes[written] = hash((attribute_key(attribute), data if len(data) <= 16 else b""))
        return found
