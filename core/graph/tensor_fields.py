"""Where in a model tensors can be, worked out from onnx's own message descriptors."""

from collections.abc import Collection, Iterator
from typing import Any

from google.protobuf.message import Message
from onnx import ModelProto, TensorProto

TENSOR = "TensorProto"


def _routes() -> dict[str, dict[int, tuple[str, str]]]:
    messages: dict[str, Any] = dict(ModelProto.DESCRIPTOR.file.message_types_by_name)
    routes: dict[str, dict[int, tuple[str, str]]] = {TENSOR: {}}
    for _ in messages:  # each round finds those that are one step further from a tensor
        for name, message in messages.items():
            for field in message.fields:
                if field.message_type and field.message_type.name in routes:
                    routes.setdefault(name, {})[field.number] = (field.name, field.message_type.name)
    return routes


# By message type and field number: the name and the type of each field that leads to a tensor.
ROUTES = _routes()


def tensors_in(message: Message, without: Collection[str] = ()) -> Iterator[TensorProto]:
    """Every tensor at any depth, in file order, but for those under a field that `without` names."""
    pending = [(message, message.DESCRIPTOR.name)]
    while pending:
        current, kind = pending.pop()
        if isinstance(current, TensorProto):
            yield current
            continue
        routes = ROUTES.get(kind, {})
        for field, value in reversed(current.ListFields()):
            if field.number in routes and field.name not in without:
                inner = routes[field.number][1]
                pending += [(value, inner)] if isinstance(value, Message) else [(v, inner) for v in reversed(value)]
