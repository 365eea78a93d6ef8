"""Parsing a model that is nested deeper than protobuf's parser goes in one call."""

from google.protobuf.message import DecodeError, Message
from onnx import GraphProto, ModelProto

from onnxlens.core.files import limits
from onnxlens.core.graph.blobs import MemoryBlob
from onnxlens.core.graph.wire import LENGTH, WireError, fields

_LEVELS_AT_ONCE = 34  # No more levels of subgraphs fit into the 100 nested messages that protobuf parses.


def parse_model(data: bytes) -> ModelProto:
    """Raises WireError and LimitError."""
    try:
        return ModelProto.FromString(data)
    except DecodeError:
        # Protobuf has a switch for its depth limit, but that would lift it for the whole process.
        model = ModelProto()
        _merge_by_field(model, MemoryBlob(data), 0, len(data), 0, -1)
        return model


def _merge_by_field(message: Message, source: MemoryBlob, start: int, end: int, depth: int, level: int) -> None:
    """`depth` counts the messages around this one, and `level` the graphs that are not the outermost."""
    if depth > limits.MAX_MESSAGE_DEPTH or level > limits.MAX_GRAPH_DEPTH:
        raise limits.too_deep()
    if (
        depth
        and level + _LEVELS_AT_ONCE <= limits.MAX_GRAPH_DEPTH
        and _parses(message, source.read(start, end - start))
    ):
        message.MergeFromString(bytes(source.read(start, end - start)))
        return
    known = message.DESCRIPTOR.fields_by_number
    try:
        for number, kind, tag, value, stop in fields(source.read, start, end):
            if kind == LENGTH and number in known and known[number].message_type:
                message.MergeFromString(bytes(source.read(start, tag - start)))
                held = getattr(message, known[number].name)
                inner = held if isinstance(held, Message) else held.add()
                inner.SetInParent()
                is_graph = isinstance(inner, GraphProto) or known[number].name == "functions"
                _merge_by_field(inner, source, value, stop, depth + 1, level + is_graph)
                start = stop
        message.MergeFromString(bytes(source.read(start, end - start)))
    except DecodeError:
        raise WireError(start) from None
    except WireError as error:
        raise WireError(error.position) from None


def _parses(like: Message, data: memoryview) -> bool:
    try:
        type(like).FromString(bytes(data))
    except DecodeError:
        return False
    return True
