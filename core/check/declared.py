"""The types that a file declares, set against those that are inferred."""

from collections.abc import Sequence
from dataclasses import replace

from onnx import ValueInfoProto

from onnxlens.core.check.findings import Finding, Fix
from onnxlens.core.edit.declarations import DECLARING, declare
from onnxlens.core.edit.editor import Editor
from onnxlens.core.graph.constants import can_be_fed
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, Dim, ValueType, type_from_proto, types_differ
from onnxlens.core.operators.facts import Fact, completed
from onnxlens.core.wording import quoted


def declarations(scope: Scope, name: str) -> list[ValueType]:
    """What the scope's inputs, outputs and value_info say of a value."""
    return [
        type_from_proto(entry.type)
        for entries in (scope.inputs, scope.outputs, scope.value_info)
        if isinstance(entry := entries.get(name), ValueInfoProto)
    ]


def initializer_fact(scope: Scope, name: str, stored: Fact) -> Fact:
    """A default tells only the element type of its input. If it does not fit the input, its own type is reported."""
    entry = scope.inputs.get(name)
    if not isinstance(entry, ValueInfoProto) or not can_be_fed(scope, name):
        return stored
    allowed = type_from_proto(entry.type)
    if contradicts(allowed, stored.type):
        return Fact(stored.type, doubtful=stored.doubtful)
    return Fact(completed(allowed, replace(stored.type, shape=None)), doubtful=stored.doubtful)


def shapes_differ(declared: ValueType, inferred: ValueType) -> bool:
    if declared.inner and inferred.inner:
        return shapes_differ(declared.inner, inferred.inner)
    if declared.shape is None or inferred.shape is None:
        return False
    return len(declared.shape) != len(inferred.shape) or any(map(_dim_is_wrong, declared.shape, inferred.shape))


def contradicts(declared: ValueType, inferred: ValueType) -> bool:
    return types_differ(declared, inferred) or shapes_differ(declared, inferred)


def _dim_is_wrong(declared: Dim, inferred: Dim) -> bool:
    """A declared name is the author's own word for a size, and cannot be told wrong."""
    return isinstance(declared, int) and inferred is not None and declared != inferred


def check(scope: Scope, name: str, inferred: Fact, declared: Sequence[ValueType]) -> list[Finding]:
    if inferred.doubtful:
        return []
    actual = inferred.type
    for declaration in declared:
        wrong_type = types_differ(declaration, actual)
        if wrong_type or shapes_differ(declaration, actual):
            producer = scope.producer(name)
            source = f"{producer.describe()} gives" if producer else "it is"
            return [
                Finding(
                    "error" if wrong_type else "warning",
                    "declared-type" if wrong_type else "stale-shape",
                    f"{quoted(name)} is declared as {declaration}, but {source} {actual}.",
                    producer,
                    scope,
                    name,
                    fix=Fix("Refresh the declared types and shapes", lambda editor: refresh_stale(editor, scope)),
                    cause=scope,
                )
            ]
        actual = completed(actual, declaration)
    return []


def refreshed(declared: ValueType, now: ValueType, before: ValueType | None = None) -> ValueType:
    """A declaration made to fit the type that is inferred `now`.

    A dimension changes if it is wrong, or if inference gives another size for it than it did `before`.
    """
    if now.kind == "unknown":
        return declared
    if declared.kind != now.kind:
        return now if declared.kind == "unknown" or types_differ(declared, now) else declared
    inner = declared.inner and refreshed(declared.inner, now.inner or UNKNOWN, before and before.inner)
    shape, was = declared.shape, before and before.shape
    if shape is not None and now.shape is not None:
        if len(shape) != len(now.shape):
            shape = now.shape
        else:
            shape = tuple(map(_refreshed_dim, shape, now.shape, was if was and len(was) == len(shape) else now.shape))
    elif was is not None:
        shape = None
    return replace(declared, element=now.element or declared.element, shape=shape, inner=inner)


def _refreshed_dim(declared: Dim, now: Dim, before: Dim) -> Dim:
    outdated = declared is not None and now != before and (now is not None or declared == before)
    return now if outdated or _dim_is_wrong(declared, now) else declared


def refresh_stale(editor: Editor, scope: Scope) -> None:
    with editor.transaction("Refresh declared shapes"):
        for field in DECLARING:
            for entry in list(getattr(scope.proto, field)):
                if isinstance(entry, ValueInfoProto):
                    name, old = text(entry.name), type_from_proto(entry.type)
                    now = editor.type_of(scope, name)
                    if contradicts(old, now):
                        declare(editor, scope, field, name, refreshed(old, now))


def fill_outputs(editor: Editor, scope: Scope) -> None:
    with editor.transaction("Fill in output types"):
        for name, entry in list(zip(scope.outputs.names, scope.outputs.items, strict=True)):
            if isinstance(entry, ValueInfoProto):
                declare(
                    editor, scope, "output", name, completed(type_from_proto(entry.type), editor.type_of(scope, name))
                )
