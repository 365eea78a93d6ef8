"""Names of values that are not UTF-8. Edits know them by their text with backslashes, and write that."""

from collections.abc import Iterator
from typing import Any

from onnx import GraphProto, ModelProto

from onnxlens.core.graph.text import text
from onnxlens.core.graph.traversal import graphs_in
from onnxlens.core.graph.wire import string_field


def restore_spelling(model: ModelProto) -> None:
    """Where a name stands both as bytes and as their text, put the bytes, so that other programs see one value."""
    fields = [each for body in (model.graph, *model.functions) for each in _naming_fields(body)]
    spelled = {text(name): name for place in fields for name in _names(*place) if isinstance(name, bytes)}
    for message, field in fields if spelled else ():
        names = _names(message, field)
        if any(name in spelled for name in names):
            number = message.DESCRIPTOR.fields_by_name[field].number
            message.ClearField(field)
            message.MergeFromString(b"".join(string_field(number, spelled.get(name, name)) for name in names))


def _names(message: Any, field: str) -> list[Any]:
    return [message.name] if field == "name" else list(getattr(message, field))


def _naming_fields(body: Any) -> Iterator[tuple[Any, str]]:
    if isinstance(body, GraphProto):
        sparse = (each.values for each in body.sparse_initializer)
        yield from ((entry, "name") for entry in (*body.input, *body.output, *body.initializer, *sparse))
    else:
        yield from ((body, "input"), (body, "output"))
    yield from ((entry, "name") for entry in body.value_info)
    for node in body.node:
        yield from ((node, "input"), (node, "output"))
        for inner in graphs_in(node):
            yield from _naming_fields(inner)
