"""Rules on one name in one scope: who defines it, who reads it and how it is declared."""

from collections.abc import Iterator

from onnx import TensorProto, ValueInfoProto

from onnxlens.core.check.declared import fill_outputs
from onnxlens.core.check.findings import Finding, Fix, sentence
from onnxlens.core.check.tensor_rules import bad_text, check_elements, check_tensor, has_bad_text, missing_part
from onnxlens.core.edit.dead_code import remove_unused_initializers
from onnxlens.core.edit.header import set_model_field
from onnxlens.core.edit.weights import fix_defaults
from onnxlens.core.graph.constants import can_be_fed
from onnxlens.core.graph.index import Scope, by_order
from onnxlens.core.graph.tensors import Tensor
from onnxlens.core.graph.types import type_from_proto
from onnxlens.core.operators.facts import MOST_ITEMS
from onnxlens.core.wording import count, quoted


def check_value(scope: Scope, name: str) -> list[Finding]:
    producers = scope.producers.get(name, ())
    listed = name in scope.inputs or name in scope.outputs or name in scope.value_info or scope.has_initializer(name)
    if len(producers) == 1 and not listed and not scope.owner:
        return []
    if not name:
        unnamed = name in scope.inputs or name in scope.outputs or scope.has_initializer(name)
        message = f"An input, output or initializer of {scope.describe()} has no name."
        return [Finding("error", "unnamed-value", message, scope=scope)] * unnamed
    return [*_check_definition(scope, name), *_check_lists(scope, name)]


def _check_definition(scope: Scope, name: str) -> Iterator[Finding]:
    if not scope.defines(name):
        outer = scope.home(name)
        if name in scope.outputs:
            lack = "is an outer value, and needs an Identity there" if outer else "is never produced"
            message = f"Output {quoted(name)} of {scope.describe()} {lack}."
            yield Finding("error", "undefined-output", message, scope.owner, scope, name)
        readers = [] if outer else [node for node in scope.readers(name) if name in node.inputs]
        if readers:
            others = f" {count(len(readers) - 1, 'more node')} read{'s' * (len(readers) == 2)} it too." * (
                len(readers) > 1
            )
            message = sentence(f"{readers[0].describe()} reads {quoted(name)}, which nothing produces.{others}")
            yield Finding("error", "undefined-input", message, readers[0], scope, name)
        return
    producers = sorted(scope.producers.get(name, ()), key=by_order)
    stored = scope.initializers.count(name) + scope.sparse_initializers.count(name)
    inputs = scope.inputs.count(name)
    if len(producers) + max(stored, inputs) > 1:
        sources = ["a graph input"] * inputs + ["an initializer"] * stored + [node.describe() for node in producers]
        message = f"{quoted(name)} is defined more than once: by {', and by '.join(sources[:4])}."
        yield Finding("error", "duplicate-value", message, producers[-1] if producers else None, scope, name)
    elif producers and _shadows(scope, name):
        message = sentence(
            f"{producers[0].describe()} makes {quoted(name)}, a name that a graph around it uses already."
        )
        yield Finding("error", "duplicate-value", message, producers[0], scope, name)
    if name in scope.consumers or name in scope.outputs:
        return
    if stored:
        fix = Fix("Remove the unused initializers", lambda history: remove_unused_initializers(history, scope))
        yield Finding(
            "warning", "unused-initializer", f"Nothing reads initializer {quoted(name)}.", None, scope, name, fix=fix
        )
    elif inputs and scope is scope.index.main:
        yield Finding("warning", "unused-input", f"Nothing reads input {quoted(name)}.", None, scope, name)


def _shadows(scope: Scope, name: str) -> bool:
    while owner := scope.owner:
        scope, producer = owner.scope, owner.scope.producer(name)
        if producer.order < owner.order if producer else scope.defines(name):
            return True
    return False


def _holds_sizes(tensor: Tensor) -> bool:
    return tensor.element == TensorProto.INT64 and len(tensor.shape) == 1 and tensor.size <= MOST_ITEMS


def _check_lists(scope: Scope, name: str) -> Iterator[Finding]:
    if tensor := scope.initializer(name):
        yield from check_tensor(tensor, scope, name)
        if (
            isinstance(proto := tensor.proto, TensorProto)
            and ("\\" in name or proto.doc_string)
            and has_bad_text(proto)
        ):
            yield bad_text(quoted(name), None, scope, name)
        if name in scope.sparse_initializers and (name in scope.consumers or name in scope.outputs):
            message = f"Initializer {quoted(name)} is sparse, and onnx's checker lets no standard operator read one."
            yield Finding("warning", "sparse-initializer", message, None, scope, name, cause=scope)
        if scope is scope.index.main and can_be_fed(scope, name) and name in scope.consumers and _holds_sizes(tensor):
            message = (
                f"Input {quoted(name)} has a default but can be fed, so shapes that depend on it are not known. "
                "onnx's checker takes the default for a constant."
            )
            fix = Fix("Make the defaults constants", lambda history: fix_defaults(history, scope))
            yield Finding("warning", "default-input", message, None, scope, name, fix=fix, cause=scope)
        version = scope.index.proto.ir_version
        if 0 < version < 4 and name not in scope.inputs:
            message = f"Initializer {quoted(name)} is not listed as a graph input, as IR version {version} requires."
            fix = Fix("Set the IR version to 4", lambda history: set_model_field(history, "ir_version", 4))
            yield Finding("warning", "ir-version", message, None, scope, name, fix=fix, cause="initializers")
    for side, entries in (("input", scope.inputs), ("output", scope.outputs), ("", scope.value_info)):
        if not isinstance(entry := entries.get(name), ValueInfoProto):
            continue
        declared = type_from_proto(entry.type)
        yield from check_elements(declared, scope, name)
        if None in (declared.shape or ()) and any(dim.dim_value < 0 for dim in entry.type.tensor_type.shape.dim):
            message = (
                f"{quoted(name)} declares a negative size, which runtimes read as unknown and onnx's checker does not."
            )
            yield Finding("warning", "negative-size", message, None, scope, name, cause=scope)
        if ("\\" in f"{name}{declared}" or entry.doc_string or entry.metadata_props) and has_bad_text(entry):
            yield bad_text(quoted(name), None, scope, name)
        if side and scope is scope.index.main and (lack := missing_part(entry.type)):
            if side == "input":
                severity = "error" if lack == "type" and not scope.has_initializer(name) else "warning"
                yield Finding(severity, "untyped-input", f"Input {quoted(name)} declares no {lack}.", None, scope, name)  # type: ignore[arg-type]
            elif scope.defines(name):
                fix = Fix("Fill in the output types", lambda history: fill_outputs(history, scope))
                yield Finding(
                    "warning",
                    "untyped-output",
                    f"Output {quoted(name)} declares no {lack}.",
                    None,
                    scope,
                    name,
                    fix=fix,
                )
