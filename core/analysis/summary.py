"""A model in a few numbers, found without reading its weights."""

from dataclasses import dataclass

from onnxlens.core.graph.index import ModelIndex


@dataclass(frozen=True)
class Summary:
    nodes: int  # in all graphs and function bodies
    initializers: int
    weights: int  # elements of the initializers
    weight_bytes: int


def summarise(index: ModelIndex) -> Summary:
    scopes = index.scopes.values()
    tensors = [index.store.tensor(proto) for scope in scopes for proto in scope.initializers.items]
    tensors += [index.store.tensor(proto) for scope in scopes for proto in scope.sparse_initializers.items]
    sized = [tensor for tensor in tensors if tensor.size >= 0]
    return Summary(len(index.nodes), len(tensors), sum(t.size for t in sized), sum(t.byte_size for t in sized))
