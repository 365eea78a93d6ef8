"""Limits on the size of a model file. The limits on one tensor are in `graph.tensors`."""

from onnxlens.core.errors import LoadError

MAX_GRAPH_DEPTH = 64  # Code that walks a model may recurse through this many levels of subgraphs.
# Each level has a graph, a node and an attribute. The rest is room for nested types.
MAX_MESSAGE_DEPTH = 3 * MAX_GRAPH_DEPTH + 100
MAX_NODES = 1_000_000
MAX_ENTRIES = 4 * MAX_NODES  # This counts nodes, attributes, tensors and declared values together.
MAX_MESSAGE_BYTES = 2**31 - 1  # This is protobuf's limit, so no other program reads a longer model file.


class LimitError(LoadError):
    """A model is past one of the limits."""


def too_deep() -> LimitError:
    return LimitError(f"The model is nested too deeply: the limit is {MAX_GRAPH_DEPTH} levels of subgraphs.")


def too_many_nodes() -> LimitError:
    return LimitError(f"The model has more than the limit of {MAX_NODES:,} nodes.")
