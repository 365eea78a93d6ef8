"""What is to be put in the place of one match."""

from dataclasses import dataclass, field

from onnx import AttributeProto

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import ValueType

_NEW = "\0"  # begins the name of a value that is only planned


@dataclass
class NewNode:
    op_type: str
    domain: str
    inputs: list[str | Array]  # an array becomes a constant
    outputs: list[str]
    attributes: list[AttributeProto] = field(default_factory=list)
    label: str = ""  # what the replacement calls it
    is_undefined: bool = False  # nothing says what it gives


@dataclass
class Plan:
    """Values are those of the graph, or outputs of the new nodes."""

    nodes: list[NewNode] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)  # what every reader gets in place of each matched value
    fed: dict[str, str] = field(default_factory=dict)  # what the matched nodes get in place of each of their inputs
    types: dict[str, ValueType] = field(default_factory=dict)  # of what takes the place of each of those
    notes: list[str] = field(default_factory=list)


def is_new(value: str) -> bool:
    return value.startswith(_NEW)


def new_value(number: int) -> str:
    return f"{_NEW}{number}"
