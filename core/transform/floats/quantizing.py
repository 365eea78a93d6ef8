"""Weights stored as small integers, each behind a DequantizeLinear."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from onnx import TensorProto

from onnxlens.core.edit.dead_code import drop_initializers, remove_unread_constants
from onnxlens.core.edit.nodes import insert_node, make_node
from onnxlens.core.edit.steps import RemoveNode
from onnxlens.core.edit.weights import add_constant, put_constant
from onnxlens.core.errors import RunError
from onnxlens.core.graph.constants import find_constant, find_stored, is_constant
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.operators.cost_context import WeightAxes, weight_rule
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, UndecidedError
from onnxlens.core.operators.record import Trait, has_trait, operator_of
from onnxlens.core.run.interpreter import Interpreter
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.floats.planning import FLOATS, Choice
from onnxlens.core.transform.floats.tensors import Losses, derived, readable
from onnxlens.core.transform.opset import move_to_opset
from onnxlens.core.transform.passes.context import refers_to_caller
from onnxlens.core.transform.report import some
from onnxlens.core.wording import quoted

BLOCK = 32  # int4 weights that share a scale
_FEWEST = 64  # elements; fewer save less than their scales and their node take


def _roles(draft: Draft, scope: Scope, name: str, rank: int) -> Iterator[tuple[GraphNode, WeightAxes | None]]:
    """Each node that uses a tensor, and how. None for a use that is not a weight's."""
    for node in scope.readers(name):
        for inner in node.subgraphs:
            yield from () if inner.defines(name) else _roles(draft, inner, name, rank)
        for position in [k for k, each in enumerate(node.inputs) if each == name]:
            if node.function and position < len(node.function.inputs):
                yield from _roles(draft, node.function, node.function.inputs.names[position], rank)
            elif node.op_type == "Identity":
                yield from _roles(draft, scope, node.outputs[0], rank)
            elif node.op_type == "Transpose" and not refers_to_caller(node):
                perm = draft.attribute(node, "perm") or list(range(rank))[::-1]
                for reader, role in _roles(draft, scope, node.outputs[0], rank):
                    yield reader, role and WeightAxes(perm[role.channels], perm[role.summed])
            elif not has_trait(node, Trait.READS_SHAPE):
                yield node, _role(node, position, rank)


def _role(node: GraphNode, position: int, rank: int) -> WeightAxes | None:
    rule = weight_rule.find(operator_of(node), node.scope.opset(node.domain) or 1)
    try:
        return rule(GraphNodeView(node), position, rank) if rule else None
    except (ConflictError, UndecidedError):
        return None


def quantize_weights(draft: Draft, element: int, choice: Choice) -> None:
    weights = _find_weights(draft, choice)
    if not weights:
        draft.note("No stored weight of a MatMul, Gemm, Conv, Gather or recurrent layer is large enough to gain.")
        return
    halves = any((tensor := find_stored(*place)) and tensor.element != TensorProto.FLOAT for place in weights)
    needed = 21 if element == TensorProto.INT4 else 19 if halves else 13
    if (draft.index.main.opset("") or 0) < needed:
        move_to_opset(draft, needed)
    losses, skipped = Losses(), []
    for done, ((scope, name), role) in enumerate(weights.items()):
        draft.progress.report(done, len(weights))
        if not _quantize(draft, scope, name, role, element, losses):
            skipped.append(quoted(name))
    draft.changes["Weights quantised"] += len(weights) - len(skipped)
    losses.tell(draft)
    if skipped:
        draft.note(f"These hold NaN or infinity, and stay as they were: {some(skipped)}.")


def _find_weights(draft: Draft, choice: Choice) -> dict[tuple[Scope, str], WeightAxes]:
    found = {}
    for scope in draft.scopes():
        for name in [
            *scope.initializers,
            *(name for node in scope.nodes if is_constant(node) for name in node.outputs),
        ]:
            tensor = find_stored(scope, name)
            if not tensor or not isinstance(tensor.proto, TensorProto) or (scope.owner and name in scope.inputs):
                continue
            if (
                tensor.element in FLOATS
                and len(tensor.shape) > 1
                and tensor.size >= _FEWEST
                and name not in scope.outputs
            ):
                uses = list(_roles(draft, scope, name, len(tensor.shape)))
                is_kept = any(
                    node in choice.kept or not (node.scope.root.is_function or node in choice) for node, _ in uses
                )
                role = next((role for _, role in uses if role), None)
                if role and not is_kept and tensor.size >= 4 * tensor.shape[role.channels]:
                    found[scope, name] = role
    return found


def _quantize(draft: Draft, scope: Scope, name: str, role: WeightAxes, element: int, losses: Losses) -> bool:
    tensor = find_stored(scope, name)
    assert tensor is not None
    values = readable(tensor)
    if not np.isfinite(values).all():
        return False
    blocked = role.summed if element == TensorProto.INT4 and tensor.shape[role.summed] >= BLOCK else None
    scales = _scales(values, role.channels, blocked, 7 if element == TensorProto.INT4 else 127)
    to_steps = partial(_steps, scales=scales, axis=blocked, element=element)
    steps = to_steps(values)
    losses.measure(
        name, values.astype(np.float32, copy=False), steps.astype(np.float32) * _spread(scales, values, blocked)
    )
    proto, position = derived(draft, tensor, steps, to_steps), len(scope.nodes)
    if producer := scope.producer(name):
        draft.apply(RemoveNode(producer))
    else:
        drop_initializers(draft, scope, name)
    inputs = [
        add_constant(draft, scope, f"{name}_quantized", proto),
        add_constant(draft, scope, f"{name}_scale", scales.reshape(-1) if blocked is None else scales),
    ]
    layout = {"axis": role.channels} if blocked is None else {"axis": blocked, "block_size": BLOCK}
    node = make_node(draft, "DequantizeLinear", inputs, [name], **layout)
    node.name = draft.new_node_name(f"{name}_dequantize")
    insert_node(draft, scope, min(map(scope.position, scope.consumers[name]), default=position), node)
    return True


def _scales(values: Array, channels: int, blocked: int | None, most: int) -> Array:
    """Symmetric, in the weight's own type and rank."""
    sizes = np.abs(values.astype(np.float32, copy=False))
    if blocked is None:
        peaks = sizes.max(tuple(axis for axis in range(values.ndim) if axis != channels), keepdims=True)
    else:
        peaks = np.maximum.reduceat(sizes, np.arange(0, values.shape[blocked], BLOCK), blocked)
    scales = (peaks / most).astype(values.dtype)
    return np.where(scales > 0, scales, np.ones((), values.dtype))


def _spread(scales: Array, values: Array, axis: int | None) -> Array:
    wide = scales.astype(np.float32)
    return wide if axis is None else np.take(wide, np.arange(values.shape[axis]) // BLOCK, axis)


def _steps(values: Array, scales: Array, axis: int | None, element: int) -> Array:
    most = 7 if element == TensorProto.INT4 else 127
    steps = values.astype(np.float32, copy=False) / _spread(scales, values, axis)
    return np.clip(np.rint(steps, out=steps), -most, most, out=steps).astype(np.int8).astype(ELEMENTS[element].dtype)


def dequantize_weights(draft: Draft, choice: Choice) -> None:
    """Beside a QuantizeLinear, runtimes make integer kernels of them. There, only those of chosen nodes are."""
    nodes = list(draft.nodes())
    if choice.only is None and any(node.op_type.endswith("QuantizeLinear") for node in nodes):
        return
    for node in nodes:
        scope, name, reads = node.scope, node.outputs[0] if node.outputs else "", node.inputs
        if node.op_type != "DequantizeLinear" or not all(find_constant(scope, each) for each in reads if each):
            continue
        if node in choice or any(reader in (choice.only or ()) for reader in scope.readers(name)):
            try:
                values = Interpreter(draft.index).run(scope, {}, [name])[name]
            except RunError:
                continue
            draft.apply(RemoveNode(node))
            put_constant(draft, scope, name, values)
            remove_unread_constants(draft, scope, reads)
            draft.changes["Weights dequantised"] += 1
    draft.infer()
