"""Numbers and arrays as operands: each becomes a constant of the type that the operator's schema binds it to."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto

from onnxlens.core.edit.contents import fit
from onnxlens.core.edit.editor import Editor
from onnxlens.core.edit.guards import MissingError, require_alive, require_free, require_text
from onnxlens.core.edit.nodes import make_node, place_node
from onnxlens.core.edit.weights import add_constant, put_constant
from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import ELEMENTS, Array, Element, find_element
from onnxlens.core.graph.index import Scope
from onnxlens.core.operators.schema import Schema, parameter_at, parameter_label
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.operators.usage import allowed_types
from onnxlens.core.wording import one_line, quoted


def fellow_inputs(schema: Schema | None, total: int, position: int) -> list[int]:
    """The positions, among `total` inputs, that must have the same type as this one, which is among them."""
    parameter = parameter_at(schema.inputs, position) if schema else None
    if schema is None or parameter is None or not parameter.homogeneous:
        return [position]
    return [k for k in range(total) if (each := parameter_at(schema.inputs, k)) and each.type == parameter.type]


def allowed_elements(schema: Schema | None, position: int) -> list[int]:
    """The element types of the tensors that an input takes. Empty if the schema does not say."""
    parameter = parameter_at(schema.inputs, position) if schema else None
    types = allowed_types(schema, parameter.type) if schema and parameter else ()
    return [each.element for each in types if each.kind == "tensor"]


def bound_element(schema: Schema | None, elements: Sequence[int], position: int) -> Element | None:
    """The type of the inputs that this one must agree with, or else the only one that it takes. 0 is unknown."""
    known = (elements[k] for k in fellow_inputs(schema, len(elements), position))
    allowed = allowed_elements(schema, position)
    return ELEMENTS.get(next(filter(None, known), allowed[0] if len(allowed) == 1 else 0))


def is_literal(operand: Any) -> bool:
    """Text is a value's name, and None an input that is left out."""
    return operand is not None and not isinstance(operand, str)


def has_dtype(literal: Any) -> bool:
    return isinstance(literal, np.ndarray | np.generic)


def literal_array(literal: Any) -> Array:
    """A private copy, in an element type that ONNX has."""
    try:
        array = np.array(literal)
    except ValueError:
        array = np.array(None)
    element = find_element(array.dtype)
    if element is None or (array.dtype == object and not all(isinstance(item, str | bytes) for item in array.flat)):
        raise EditError(f"{one_line(repr(literal), 60)} is not a value, a number or an array that ONNX can hold.")
    return fit(array, element)


def typed_literal(schema: Schema | None, operands: Sequence[Any], elements: Sequence[int], position: int) -> Array:
    """The number or array at `position`, in its type. `elements` are those of the other operands, or 0.

    Where nothing binds it, a NumPy value keeps its type, and Python's numbers are int64 or float32.
    """
    array = literal_array(operands[position])
    element = bound_element(schema, elements, position) or _free_element(schema, operands, position)
    place = f"Input {parameter_label(schema.inputs, position)} of {schema.name}" if schema else f"Input {position}"
    if (array.dtype == object) != (element.code == TensorProto.STRING):
        raise EditError(f"{place} is {element.name}, and {one_line(repr(operands[position]), 60)} is not.")
    try:
        return fit(array, element)
    except EditError as error:
        raise EditError(f"{place}: {error}") from None


def _free_element(schema: Schema | None, operands: Sequence[Any], position: int) -> Element:
    fellows = [operands[k] for k in fellow_inputs(schema, len(operands), position) if is_literal(operands[k])]
    stated = [element.code for each in fellows if has_dtype(each) and (element := find_element(each.dtype))]
    kinds = {array.dtype.kind for each in fellows if (array := literal_array(each)).size}
    usual = {"O": TensorProto.STRING, "c": TensorProto.COMPLEX64, "f": TensorProto.FLOAT, "u": TensorProto.UINT64}
    usual |= {"i": TensorProto.INT64, "b": TensorProto.BOOL}
    allowed = allowed_elements(schema, position)
    choices = (*stated, *(code for kind, code in usual.items() if kind in kinds), TensorProto.FLOAT, *allowed)
    return ELEMENTS[next(code for code in choices if code in allowed or not allowed)]


def operand_names(editor: Editor, scope: Scope, schema: Schema | None, operands: Sequence[Any], stem: str) -> list[str]:
    """Within a transaction: the inputs for a new node, with a constant named after `stem` for each number or array.

    One that must agree with a value of unknown type goes through a CastLike, which is added last in the scope.
    """
    if not any(map(is_literal, operands)):
        return [each or "" for each in operands]
    elements = [editor.type_of(scope, each).element if isinstance(each, str) and each else 0 for each in operands]
    names = []
    for position, operand in enumerate(operands):
        if not is_literal(operand):
            names.append(operand or "")
            continue
        fellows = (operands[k] for k in fellow_inputs(schema, len(operands), position))
        like = next((each for each in fellows if isinstance(each, str) and each), "")
        name = f"{stem}_{parameter_label(schema.inputs if schema else (), position)}".replace("[", "_").rstrip("]")
        is_open = like and not bound_element(schema, elements, position)
        if is_open and not has_dtype(operand) and scope.home(like) is None:
            raise MissingError(f"There is no value named {quoted(like)} for a number to take its type from.")
        if is_open and scope.home(like) and schemas.find("CastLike", "", scope.opset("") or 1):
            names.append(_cast_like(editor, scope, name, literal_array(operand), like))
        elif is_open and not has_dtype(operand):
            raise EditError(
                f"The type of {quoted(like)} is not known, so neither is that of {one_line(repr(operand), 60)}. "
                "Give it as a NumPy value, such as np.float32(2)."
            )
        else:
            names.append(add_constant(editor, scope, name, typed_literal(schema, operands, elements, position)))
    return names


def add_named_constant(editor: Editor, scope: Scope, name: str, value: Any) -> None:
    """Store a number or an array under a name that is free."""
    name = require_text(name, "An initializer's name", may_be_empty=False)
    array = typed_literal(None, [value if is_literal(value) else np.array(value)], [0], 0)
    with editor.transaction(f"Add {name}"):
        require_alive(scope)
        require_free(scope, name)
        editor.script_as("{}.add_initializer({}, {})", scope, name, array)
        put_constant(editor, scope, name, array)


def _cast_like(editor: Editor, scope: Scope, stem: str, array: Array, like: str) -> str:
    constant = add_constant(editor, scope, stem, array)
    cast = make_node(editor, "CastLike", [constant, like], [editor.new_value_name(scope, f"{stem}_cast")])
    return place_node(editor, scope, cast).outputs[0]
