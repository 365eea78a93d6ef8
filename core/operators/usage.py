"""Whether a node fits its schema: counts, attributes and types. No name plays a part, so answers can be shared."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

from onnx import AttributeProto, TensorProto

from onnxlens.core.graph.elements import ELEMENTS, element_named
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, Kind, ValueType
from onnxlens.core.operators import choices
from onnxlens.core.operators.attributes import FIELDS, ITEM_KINDS, attribute_kind, kind_phrase
from onnxlens.core.operators.record import Trait, operator_named
from onnxlens.core.operators.schema import Parameter, Schema, parameter_at, parameter_label
from onnxlens.core.wording import count, quoted

A = AttributeProto
_WRAPPERS: dict[str, Kind] = {"seq": "sequence", "optional": "optional"}
_USUAL_TYPES = (TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL)
_TYPES_LISTED = 8


class Objection(NamedTuple):
    code: str
    text: str  # follows the node's description and a colon
    attribute: str | None = None
    severity: Literal["error", "warning"] = "error"
    cast: tuple[int, int] | None = None  # the position of an input, and the element type in which it would do


def check_counts(schema: Schema, inputs: Sequence[bool], outputs: Sequence[bool]) -> list[Objection]:
    """Each input and output is True, or False if it is omitted."""
    return [*_check_side("input", schema.inputs, inputs), *_check_side("output", schema.outputs, outputs)]


def _check_side(side: str, parameters: Sequence[Parameter], present: Sequence[bool]) -> Iterable[Objection]:
    code, variadic = f"{side}-count", bool(parameters) and parameters[-1].option == "variadic"
    least = max((k + 1 for k, each in enumerate(parameters) if each.option == "single"), default=0)
    if variadic:
        least = len(parameters) - (side == "input" and len(parameters) > 1)
    if len(present) < least or (len(present) > len(parameters) and not variadic):
        span = (
            f"at least {least}" if variadic else f"{least} to {len(parameters)}" if least < len(parameters) else least
        )
        names = f" ({', '.join(each.name for each in parameters)})" if parameters else ""
        yield Objection(code, f"it has {count(len(present), side)}, and takes {span}{names}.")
        return
    for position, given in enumerate(present):
        parameter = parameters[min(position, len(parameters) - 1)]
        needed = parameter.option == "single" or (side == "input" and len(parameters) == 1 and variadic)
        if needed and not given:
            subject = " ".join(dict.fromkeys((side, parameter_label(parameters, position))))  # not 'input input'
            yield Objection(code, f"its {subject} is required, but is left empty.")


def check_attributes(schema: Schema | None, attributes: Sequence[AttributeProto]) -> list[Objection]:
    """Without a schema, only whether each attribute is well formed."""
    found: list[Objection] = []
    seen = set()
    for attribute in attributes:
        name = text(attribute.name)
        if name in seen:
            found.append(Objection("attribute-malformed", f"it has attribute {quoted(name)} twice.", name))
        elif objection := _check_form(attribute, name) or (schema and _check_attribute(schema, attribute, name)):
            found.append(objection)
        seen.add(name)
    for spec in schema.attributes.values() if schema else ():
        if spec.required and spec.name not in seen:
            sentence = f"it needs attribute '{spec.name}', {kind_phrase(spec.kind)}."
            found.append(Objection("attribute-missing", sentence, spec.name))
    return found


def _check_form(attribute: AttributeProto, name: str) -> Objection | None:
    kind = attribute_kind(attribute)
    held = {field.name for field, _ in attribute.ListFields()}.intersection(FIELDS.values())
    if not name:
        fault = "has no name"
    elif attribute.ref_attr_name:
        fault = "is a reference and has a value too" if held else ""
    elif not kind or (not held and kind not in (A.INT, A.FLOAT, A.STRING, *ITEM_KINDS)):
        fault = "has no value"
    else:
        fault = f"is marked as {kind_phrase(kind)} but holds something else" if held - {FIELDS.get(kind)} else ""
    return Objection("attribute-malformed", f"attribute {quoted(name)} {fault}.", name) if fault else None


def _check_attribute(schema: Schema, attribute: AttributeProto, name: str) -> Objection | None:
    spec, kind = schema.attributes.get(name), attribute_kind(attribute)
    if spec is None:
        if name.startswith("__"):
            return None
        # Only onnx's own schemas are known to be closed.
        strict = (
            schema.source == "onnx" and Trait.OPEN_ATTRIBUTES not in operator_named(schema.domain, schema.name).traits
        )
        known = f"Its attributes are {', '.join(schema.attributes)}." if schema.attributes else "It has none."
        sentence = f"it has no attribute {quoted(name)} at this opset. {known}"
        return Objection("attribute-unknown", sentence, name, "error" if strict else "warning")
    if kind != spec.kind:
        sentence = f"attribute '{name}' is {kind_phrase(kind)}, and must be {kind_phrase(spec.kind)}."
        return Objection("attribute-type", sentence, name)
    if attribute.ref_attr_name:
        return None
    if kind == A.STRING and (allowed := choices.words(schema, name)) and (word := text(attribute.s)) not in allowed:
        tolerated = word in choices.words(schema, name, any_version=True) or (name == "auto_pad" and not word)
        tolerated = tolerated or schema.since_version > choices.NEWEST_KNOWN
        sentence = f"{name} is {quoted(word)}, and must be one of {', '.join(allowed)}."
        return Objection("attribute-value", sentence, name, "warning" if tolerated else "error")
    if kind == A.INT and name in ("to", "dtype") and schema.source == "onnx" and attribute.i not in ELEMENTS:
        return Objection("attribute-value", f"{name} is {attribute.i}, which is not an element type.", name)
    if kind in (A.INT, A.INTS) and (least := choices.lowest(schema, name)) is not None:
        values = [attribute.i] if kind == A.INT else list(attribute.ints)
        if any(value < least for value in values):
            shown = f"{values[0]}, and" if kind == A.INT else f"{values}, and each"
            return Objection("attribute-value", f"{name} is {shown} must be at least {least}.", name)
    return None


@cache
def parse_type(spelling: str) -> ValueType:
    """A type as schemas spell it, such as 'seq(tensor(float))', or a bare element type. UNKNOWN if it is neither."""
    head, _, inner = spelling.strip().removesuffix(")").partition("(")
    if head in _WRAPPERS:
        return ValueType(_WRAPPERS[head], inner=parse_type(inner))
    if head == "map":
        key, _, value = inner.partition(",")
        return ValueType("map", parse_type(key).element, inner=parse_type(value))
    element = element_named(inner or head)
    return ValueType("sparse_tensor" if head == "sparse_tensor" else "tensor", element.code) if element else UNKNOWN


@cache
def allowed_types(schema: Schema, key: str) -> tuple[ValueType, ...]:
    """What a parameter whose type is `key` accepts. Empty if anything will do."""
    parsed = map(parse_type, schema.type_constraints.get(key, [key]))
    return tuple(dict.fromkeys(each for each in parsed if each is not UNKNOWN))


def without_shape(found: ValueType) -> ValueType:
    """The type as constraints see it. UNKNOWN if any part of that is not known."""
    if found.kind in ("tensor", "sparse_tensor"):
        return ValueType(found.kind, found.element) if found.element else UNKNOWN
    inner = without_shape(found.inner) if found.inner else UNKNOWN
    return UNKNOWN if inner is UNKNOWN else ValueType(found.kind, found.element, inner=inner)


def check_types(schema: Schema, inputs: Sequence[ValueType]) -> tuple[list[Objection], dict[str, ValueType]]:
    """The first breach of the type constraints, and the type that each constraint took."""
    bound: dict[str, ValueType] = {}
    binder: dict[str, str] = {}
    for position, given in enumerate(map(without_shape, inputs)):
        parameter = parameter_at(schema.inputs, position)
        if parameter is None or given is UNKNOWN:
            continue
        label = parameter_label(schema.inputs, position)
        if refusal := refuse_type(schema, parameter, given):
            cast = _cast_for(schema, position, inputs)
            return [Objection("type-constraint", f"its input {label} is {given}, {refusal}", cast=cast)], {}
        if parameter.homogeneous and parameter.type in schema.type_constraints:
            first, other = bound.setdefault(parameter.type, given), binder.setdefault(parameter.type, label)
            if first != given:
                sentence = f"its inputs {other} and {label} must have one type, but are {first} and {given}."
                alike = _sharing_a_type(schema, position, inputs)
                narrowest = min(alike, key=lambda k: _reach(inputs[k].element))
                return [Objection("type-constraint", sentence, cast=_cast_for(schema, narrowest, inputs))], {}
    return [], bound


def _sharing_a_type(schema: Schema, position: int, inputs: Sequence[ValueType]) -> list[int]:
    kinds = [each and each.type for each in (parameter_at(schema.inputs, k) for k in range(len(inputs)))]
    return [k for k, kind in enumerate(kinds) if kind == kinds[position] and without_shape(inputs[k]) is not UNKNOWN]


def _reach(element: int) -> tuple[bool, int]:
    """Floats hold more than integers, and wide types more than narrow ones."""
    found = ELEMENTS.get(element)
    return ("float" in found.name, found.bits) if found else (False, 0)


def _cast_for(schema: Schema, position: int, inputs: Sequence[ValueType]) -> tuple[int, int] | None:
    """To the widest type among the inputs that must agree with this one, or else to a usual one."""
    parameter, given = parameter_at(schema.inputs, position), inputs[position]
    if parameter is None or given.kind != "tensor":
        return None
    others = sorted((inputs[k].element for k in _sharing_a_type(schema, position, inputs)), key=_reach, reverse=True)
    allowed = allowed_types(schema, parameter.type)
    fitting = (
        each for each in (*others, *_USUAL_TYPES) if each != given.element and ValueType("tensor", each) in allowed
    )
    return next(((position, each) for each in fitting), None)


def refuse_type(schema: Schema, parameter: Parameter, given: ValueType) -> str:
    """The rest of a sentence on why a shapeless type does not fit, or '' if it does."""
    allowed = allowed_types(schema, parameter.type)
    if not allowed or given in allowed:
        return ""
    if len(allowed) > _TYPES_LISTED:
        return "which it does not support at this opset."
    return f"and must be {'one of ' * (len(allowed) > 1)}{', '.join(map(str, allowed))}."
