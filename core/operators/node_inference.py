"""One operator applied to facts: its objections and its outputs. Names play no part, so equal nodes share an answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from onnx import AttributeProto, NodeProto, TypeProto, checker, helper, numpy_helper, shape_inference

from onnxlens.core.errors import LoadError
from onnxlens.core.graph.constants import attribute_tensor
from onnxlens.core.graph.elements import find_element
from onnxlens.core.graph.tensor_fields import tensors_in
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, Dim, ValueType, shape_text, static_sizes, type_from_proto, type_to_proto
from onnxlens.core.operators import sources, usage
from onnxlens.core.operators.attributes import attribute_kind
from onnxlens.core.operators.facts import (
    BROKEN,
    MOST_FLOATS,
    MOST_ITEMS,
    NOTHING,
    Fact,
    completed,
    constant_fact,
    held_by,
    value_fact,
)
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import operator_named
from onnxlens.core.operators.schema import Schema, parameter_at, parameter_label
from onnxlens.core.operators.shape_context import ShapeContext, apply_shape_rule
from onnxlens.core.operators.usage import Objection
from onnxlens.core.operators.values import Value
from onnxlens.core.wording import count, one_line

_LARGEST = 2**63 - 1
_ONNX_FAILURES = (shape_inference.InferenceError, checker.ValidationError, RuntimeError, ValueError, IndexError)


class Usage(NamedTuple):
    schema: Schema
    attributes: tuple[bytes, ...]  # serialised
    inputs: tuple[Fact | None, ...]  # None is an omitted one
    outputs: tuple[bool, ...]  # False is an omitted one


class Outcome(NamedTuple):
    outputs: Sequence[Fact]
    objections: Sequence[Objection] = ()


def check_signature(use: Usage, attributes: Sequence[AttributeProto]) -> tuple[list[Objection], list[ValueType]]:
    """Objections that need no shapes, and the outputs' types as far as the constraints settle them."""
    schema = use.schema
    objections = usage.check_counts(schema, [fact is not None for fact in use.inputs], use.outputs)
    refusals, bound = usage.check_types(schema, [fact.type if fact else UNKNOWN for fact in use.inputs])
    objections += (refusals if not objections else []) + usage.check_attributes(schema, attributes)
    types = []
    for position in range(len(use.outputs)):
        key = parameter.type if (parameter := parameter_at(schema.outputs, position)) else ""
        allowed = usage.allowed_types(schema, key)
        types.append(bound.get(key, allowed[0] if len(allowed) == 1 else UNKNOWN))
    return objections, types


def has_error(objections: Sequence[Objection]) -> bool:
    return any(objection.severity == "error" for objection in objections)


def evaluate(use: Usage, store: TensorStore) -> Outcome:
    attributes = [AttributeProto.FromString(data) for data in use.attributes]
    objections, types = check_signature(use, attributes)
    if not has_error(objections):
        if any(attribute.ref_attr_name for attribute in attributes):  # each caller gives its own
            return Outcome([Fact(each, doubtful=_is_doubtful(use)) for each in types], objections)
        try:
            return Outcome(_infer(use, attributes, types, objections, store), objections)
        except ConflictError as conflict:
            objections.append(conflict.objection)
    return Outcome([Fact(each, doubtful=True) for each in types], objections)


def _is_doubtful(use: Usage) -> bool:
    return any(fact and fact.doubtful for fact in use.inputs)


def _infer(
    use: Usage, attributes: list[AttributeProto], types: list[ValueType], warnings: list[Objection], store: TensorStore
) -> list[Fact]:
    schema = use.schema
    if (schema.domain, schema.name) == ("", "Constant"):
        return [_constant(attributes, store)]
    context = shape_context(use, attributes, store)
    context.warnings = warnings
    try:
        ours = apply_shape_rule(operator_named(schema.domain, schema.name), context)
    except LoadError:  # the attribute's tensor has a finding of its own
        return [BROKEN] * len(types)
    theirs = _ask_onnx(use, attributes, warnings, store) if context.asks_onnx else {}
    outputs = []
    for position, constrained in enumerate(types):
        own = ours[position] if position < len(ours) else NOTHING
        other = theirs.get(position, UNKNOWN)
        # A size that our rule leaves open stays open: onnx's guess at it may not be what a run gives.
        found = completed(completed(own.type, other), constrained)
        label, parameter = parameter_label(schema.outputs, position), parameter_at(schema.outputs, position)
        if any(isinstance(size, int) and not 0 <= size <= _LARGEST for size in found.shape or ()):
            raise ConflictError(f"its output {label} would have the shape {shape_text(found.shape or ())}.")
        if _numbers_differ(own.type, other):
            sentence = f"its output {label} is {found}, where onnx infers {other}."
            warnings.append(Objection("nonstandard-shape", sentence, None, "warning"))
        bare = usage.without_shape(found)
        if (
            use.outputs[position]
            and parameter
            and bare is not UNKNOWN
            and (refusal := usage.refuse_type(schema, parameter, bare))
        ):
            raise ConflictError(f"its output {label} would be {bare}, {refusal}", code="type-constraint")
        outputs.append(Fact(found, held_by(found.element, own.items), _is_doubtful(use)))
    return outputs


def _constant(attributes: list[AttributeProto], store: TensorStore) -> Fact:
    found = attribute_tensor(attributes[0], store) if len(attributes) == 1 else None
    if found is None:
        sentence = f"it has {count(len(attributes), 'attribute')}, and needs exactly one, which gives its value."
        raise ConflictError(sentence, code="attribute-value" if attributes else "attribute-missing")
    return constant_fact(found)


def shape_context(use: Usage, attributes: list[AttributeProto], store: TensorStore) -> ShapeContext:
    return ShapeContext(use.schema, {text(each.name): each for each in attributes}, store, use.inputs, use.outputs)


def _numbers_differ(ours: ValueType, theirs: ValueType) -> bool:
    pairs = zip(ours.shape or (), theirs.shape or (), strict=False)
    return any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in pairs)


def _ask_onnx(
    use: Usage, attributes: list[AttributeProto], warnings: list[Objection], store: TensorStore
) -> dict[int, ValueType]:
    schema = use.schema
    given = {f"in{position}": fact for position, fact in enumerate(use.inputs) if fact}
    standard = sources.onnx_schema(schema.name, schema.domain, schema.since_version)
    if (
        standard is None
        or schema.source != "onnx"
        or schema.deprecated  # which has a finding of its own
        or any(usage.without_shape(fact.type) is UNKNOWN for fact in given.values())
        # onnx sees neither data that is in the store nor the subgraphs, which are left out of these attributes
        or any(each.HasField("g") or any(map(store.blob, tensors_in(each))) for each in attributes)
    ):
        return _named_element(schema, attributes)
    node = NodeProto(op_type=schema.name, domain=schema.domain)
    node.input.extend(f"in{position}" if fact else "" for position, fact in enumerate(use.inputs))
    node.output.extend(f"out{position}" if present else "" for position, present in enumerate(use.outputs))
    node.attribute.extend(attribute for attribute in attributes if attribute.name in schema.attributes)
    for attribute in node.attribute:
        attribute.type = attribute_kind(attribute)  # type: ignore[assignment]
    data = {name: numpy_helper.from_array(array) for name, fact in given.items() if (array := fact.array()) is not None}

    def ask(types: dict[str, ValueType]) -> dict[str, TypeProto] | str:
        protos = {name: type_to_proto(each) for name, each in types.items()}
        imports = [helper.make_opsetid(schema.domain, schema.since_version)]
        try:
            return shape_inference.infer_node_outputs(standard, node, protos, data, opset_imports=imports)
        except _ONNX_FAILURES as failure:
            return one_line(re.sub(r"\[\w+Error\] ?", "", str(failure)).strip().rstrip("."), 300)

    types = {name: fact.type for name, fact in given.items()}
    answer = ask(types)
    if isinstance(answer, dict):
        known = {size: size for each in types.values() for size in _all_dims(each)}
        return {int(name[3:]): _restore(type_from_proto(proto), known) for name, proto in answer.items() if name}
    sentence = f"onnx refuses it with {', '.join(map(str, types.values())) or 'no inputs'}: {answer}."
    # It is no fault of the node if onnx only minds an open rank or size, or cannot read a valid constant.
    if not (
        any(each.kind == "tensor" and each.shape is None for each in types.values())
        or "ParseData" in answer
        or isinstance(ask({name: _with_ones(each) for name, each in types.items()}), dict)
    ):
        raise ConflictError(sentence)
    if not _is_doubtful(use):
        warnings.append(Objection("nonstandard-shape", sentence, None, "warning"))
    return _named_element(schema, attributes)


def _with_ones(found: ValueType) -> ValueType:
    return replace(found, shape=found.shape and tuple(size if isinstance(size, int) else 1 for size in found.shape))


def _named_element(schema: Schema, attributes: list[AttributeProto]) -> dict[int, ValueType]:
    named = (each.i for each in attributes if each.name in ("to", "dtype") and schema.source == "onnx")
    element = find_element(next(named, 0))
    return {0: ValueType("tensor", element.code)} if element and schema.name != "SequenceEmpty" else {}


def _all_dims(found: ValueType) -> Sequence[Dim]:
    return _all_dims(found.inner) if found.inner else found.shape or ()


def _restore(found: ValueType, known: dict[Dim, Dim]) -> ValueType:
    """Expressions come back from onnx as bare text: put the real ones in their place."""
    shape = found.shape and tuple(known.get(size) if isinstance(size, str) else size for size in found.shape)
    return ValueType(found.kind, found.element, shape, found.inner and _restore(found.inner, known))


class RunGuard:
    """Holds the actual inputs of one node to what the checker asks of them, so that the two cannot disagree."""

    def __init__(self, node: NodeView) -> None:
        assert node.schema is not None
        self._schema, self._store, self._outputs = node.schema, node._store, tuple(map(bool, node.outputs))
        self._attributes = tuple(_named(name, each).SerializeToString() for name, each in node._attributes.items())
        self._given = len(node.inputs)  # a kernel may pass on None for more
        self._latest: tuple[object, list[list[int]]] | None = None

    def output_shapes(self, *inputs: Value) -> list[list[int]]:
        """Raises ConflictError for inputs that the checker would call an error."""
        key = [
            (x.shape, x.size <= (MOST_FLOATS if x.dtype.kind == "f" else MOST_ITEMS) and x.tobytes())
            if type(x) is np.ndarray
            else ()
            for x in inputs
        ]
        if (latest := self._latest) is None or latest[0] != key:
            facts = tuple(None if value is None else value_fact(value) for value in inputs[: self._given])
            latest = self._latest = (
                key,
                _shapes_of(Usage(self._schema, self._attributes, facts, self._outputs), self._store),
            )
        return latest[1]


def _named(name: str, attribute: AttributeProto) -> AttributeProto:
    """In a function's body, it may be the caller's attribute of another name."""
    renamed = AttributeProto()
    renamed.CopyFrom(attribute)
    renamed.name = name
    return renamed


def _shapes_of(use: Usage, store: TensorStore) -> list[list[int]]:
    attributes = [AttributeProto.FromString(data) for data in use.attributes]
    outputs = _infer(use, attributes, [UNKNOWN] * len(use.outputs), [], store)
    return [static_sizes(each.type.shape or ()) for each in outputs]
