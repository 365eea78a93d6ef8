"""Which of a call's arguments are inputs and which are attributes. That depends on the opset, as for Clip's bounds."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from onnxlens.core.operators.schema import Schema, parameter_at
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.patterns.terms import Call, Term


class Arrangement(NamedTuple):
    inputs: Mapping[int, Term]
    attributes: Mapping[str, Term]
    strays: tuple[tuple[str, Term, Any], ...]  # what this version lacks: its name, and what other versions default to


@lru_cache(maxsize=8192)
def arrange(call: Call, schema: Schema | None) -> Arrangement:
    if schema is None:
        return Arrangement(dict(enumerate(call.inputs)), call.keywords, ())
    versions = schemas.versions(schema.name, schema.domain) or [schema]
    inputs: dict[int, Term] = {}
    named: list[tuple[str, Term]] = []
    for position, term in enumerate(call.inputs):
        if parameter_at(schema.inputs, position):
            inputs[position] = term
        else:
            elsewhere = (each.inputs[position].name for each in reversed(versions) if position < len(each.inputs))
            named.append((next(elsewhere, f"input {position}"), term))
    attributes, strays = {}, []
    for name, term in (*named, *call.keywords.items()):
        attribute = next((each for each in schema.attributes if _same_operand(each, name)), None)
        place = input_position(schema, name)
        if name in schema.attributes:
            attributes[name] = term
        elif place is not None and place not in inputs:
            inputs[place] = term
        elif attribute and attribute not in call.keywords:
            attributes[attribute] = term
        else:
            defaults = (each.attributes[name].default for each in reversed(versions) if name in each.attributes)
            strays.append((name, term, next(defaults, None)))
    return Arrangement(dict(sorted(inputs.items())), attributes, tuple(strays))


def input_position(schema: Schema, name: str) -> int | None:
    """Of the input that has this name, or had it as an attribute."""
    return next((k for k, each in enumerate(schema.inputs) if _same_operand(each.name, name)), None)


@lru_cache(maxsize=1024)
def former_attributes(schema: Schema) -> dict[int, str]:
    """The inputs that are attributes in another version, such as a reduction's axes, each with that name."""
    names = {name for each in schemas.versions(schema.name, schema.domain) for name in each.attributes}
    return {place: name for name in sorted(names) if (place := input_position(schema, name))}


def _same_operand(a: str, b: str) -> bool:
    """TopK's attribute k became the input K, and Pad's value became constant_value."""
    return a.lower().removeprefix("constant_") == b.lower().removeprefix("constant_")
