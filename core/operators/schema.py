"""What an operator takes, gives and means, at one version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Parameter:
    """A formal input or output."""

    name: str
    type: str = ""  # a key of the schema's type constraints, or a type such as 'tensor(int64)'
    option: Literal["single", "optional", "variadic"] = "single"
    description: str = ""
    homogeneous: bool = True


@dataclass(frozen=True, slots=True)
class AttributeSpec:
    name: str
    kind: int  # an AttributeProto.AttributeType
    required: bool = False
    default: Any = None
    description: str = ""


@dataclass(frozen=True, slots=True, eq=False)
class Schema:
    name: str
    domain: str = ""
    since_version: int = 1
    inputs: Sequence[Parameter] = ()
    outputs: Sequence[Parameter] = ()
    attributes: Mapping[str, AttributeSpec] = field(default_factory=dict)
    type_constraints: Mapping[str, Sequence[str]] = field(default_factory=dict)
    description: str = ""  # Markdown
    deprecated: bool = False
    source: Literal["onnx", "onnxruntime", "custom"] = "onnx"

    @property
    def summary(self) -> str:
        return first_sentence(self.description)

    def __repr__(self) -> str:
        return f"<Schema {self.domain or 'ai.onnx'}/{self.name}, since opset {self.since_version}>"


def first_sentence(description: str) -> str:
    return " ".join(description.replace("<br>", " ").split()).partition(". ")[0].rstrip(".")


def parameter_at(parameters: Sequence[Parameter], position: int) -> Parameter | None:
    if position < len(parameters):
        return parameters[position]
    return parameters[-1] if parameters and parameters[-1].option == "variadic" else None


def parameter_label(parameters: Sequence[Parameter], position: int) -> str:
    """'W', 'inputs[2]', or the bare position where the schema has no name for it."""
    parameter = parameter_at(parameters, position)
    if parameter is None:
        return str(position)
    return f"{parameter.name}[{position - len(parameters) + 1}]" if parameter.option == "variadic" else parameter.name
