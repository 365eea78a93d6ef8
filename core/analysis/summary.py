"""A model in a few numbers, found without reading its weights."""

from dataclasses import dataclass

from onnxlens.core.graph.constants import find_weight, is_constant
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.operators.record import weight_size


@dataclass(frozen=True)
class Summary:
    nodes: int  # in all graphs and function bodies
    constants: int  # of those
    tensors: int  # that hold weights
    weights: int  # their elements, or those that packed ones stand for
    weight_bytes: int


def summarise(index: ModelIndex) -> Summary:
    scopes = index.scopes.values()
    stored = [(scope, name) for scope in scopes for name in (*scope.initializers, *scope.sparse_initializers)]
    constants = [(node.scope, name) for node in index.nodes.values() if is_constant(node) for name in node.outputs]
    found = [(place, tensor) for place in (*stored, *constants) if (tensor := find_weight(*place))]
    sizes = sum(weight_size(*place, each) for place, each in found), sum(each.byte_size for _, each in found)
    return Summary(len(index.nodes), len(constants), len(found), *sizes)
