"""Damaged models: at the level of bytes, and at the level of fields, where far more of them still parse."""

import onnx
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

_INTEGERS = [0, 1, -1, 2, 3, 7, -7, 16, 255, 2**31 - 1, -(2**31), 2**40, 2**63 - 1, -(2**63)]
_FLOATS = [0.0, -1.0, 1e38, 1e-40, float("inf"), float("nan")]
_OPERATORS = [schema.name for schema in onnx.defs.get_all_schemas()]


def _slots(message):
    for field, value in message.ListFields():
        repeated = not isinstance(value, Message | str | bytes | int | float)
        yield message, field, repeated
        if field.message_type:
            for item in value if repeated else [value]:
                yield from _slots(item)


def _other(field, old, names, random):
    if field.name == "op_type":
        return random.choice(_OPERATORS)
    if field.type == FieldDescriptor.TYPE_STRING:
        return random.choice(["", "?", random.choice(names), random.choice(names)])
    if field.type == FieldDescriptor.TYPE_BYTES:
        return random.choice([b"", old[: len(old) // 2], old + old, b"\xff" * len(old), b"SAME_UPPER"])
    if isinstance(old, float):
        return random.choice(_FLOATS)
    return random.choice([*_INTEGERS, old + 1, old - 1, random.randrange(28)])


def _mutate_field(model, random):
    message, field, repeated = random.choice(list(_slots(model)))
    names = [name for node in model.graph.node for name in (*node.input, *node.output)] or ["x"]
    value, roll = getattr(message, field.name), random.random()
    position = random.randrange(len(value)) if repeated else 0
    if roll < 0.2 or (field.message_type and not repeated):
        value.pop(position) if repeated else message.ClearField(field.name)
    elif repeated and (roll < 0.35 or field.message_type):
        value.append(value[position]) if roll < 0.7 else value.reverse()
    elif repeated:
        value[position] = _other(field, value[position], names, random)
    else:
        setattr(message, field.name, _other(field, value, names, random))


def mutated(data, random):
    roll = random.random()
    if roll < 0.08:
        return data[: random.randrange(len(data))]
    if roll < 0.25:
        damaged = bytearray(data)
        for _ in range(random.randint(1, 3)):
            damaged[random.randrange(len(damaged))] = random.randrange(256)
        return bytes(damaged)
    model = onnx.ModelProto.FromString(data)
    for _ in range(random.randint(1, 3)):
        try:
            _mutate_field(model, random)
        except (ValueError, TypeError, IndexError):  # out of the field's range, or nothing is left to change
            continue
    return model.SerializeToString()
