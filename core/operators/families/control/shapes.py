"""Facts through operators that hold subgraphs."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from onnx import TensorProto

from onnxlens.core.graph import dims
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.types import UNKNOWN, Dim, ValueType, types_differ
from onnxlens.core.operators.facts import NOTHING, Fact, as_dim, either, tensor
from onnxlens.core.operators.node_view import ConflictError
from onnxlens.core.operators.shape_context import Bodies, Enter, Inferring, ShapeContext, graph_rule
from onnxlens.core.wording import count


def _require(body: Scope, inputs: int, outputs: int) -> None:
    for side, have, need in (("input", len(body.inputs), inputs), ("output", len(body.outputs), outputs)):
        # Before IR version 4, a subgraph's initializers are listed after its inputs.
        defaults = side == "input" and have > need and all(map(body.has_initializer, body.inputs.names[need:]))
        if have != need and not defaults:
            raise ConflictError(
                f"its {body.label} has {count(have, side)}, and needs {need}.", body.label, "subgraph-signature"
            )


@graph_rule("If")
def branch(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    condition = node.fact(0)
    size = dims.product(condition.type.shape or ())
    if isinstance(size, int) and size != 1:
        raise ConflictError(f"its condition is {condition.type}, and must have one element.")
    taken = condition.items[0] if condition.items else None
    for body in bodies.values():
        _require(body, 0, len(node.outputs))
    then = yield from enter(bodies["then_branch"], (), taken != 0)
    otherwise = yield from enter(bodies["else_branch"], (), taken != 1)
    for position, (a, b) in enumerate(zip(then, otherwise, strict=True)):
        if types_differ(a.type, b.type):
            raise ConflictError(
                f"its branches give {a.type} and {b.type} for output {position}.", code="type-constraint"
            )
    return then if taken == 1 else otherwise if taken == 0 else list(map(either, then, otherwise))


def _settle(
    body: Scope, enter: Enter, before: list[Fact], state: list[Fact], after: list[Fact], skipped: int
) -> Generator[None, None, tuple[list[Fact], Sequence[Fact]]]:
    """Widen the carried values until they hold for every iteration. Gives those, and the body's outputs."""
    state = [Fact(fact.type, doubtful=fact.doubtful) for fact in state]
    while True:
        outputs = yield from enter(body, before + state + after, True)
        pairs = list(zip(state, outputs[skipped:], strict=False))
        for position, (old, new) in enumerate(pairs):
            if types_differ(_unwrapped(old.type), _unwrapped(new.type)):
                sentence = f"carried value {position} enters its body as {old.type} and leaves as {new.type}."
                raise ConflictError(sentence, code="type-constraint")
        wider = [old if old.type.kind == "unknown" else either(old, new) for old, new in pairs]
        if wider == state:
            return [either(new, old) for old, new in pairs], outputs
        state = wider


def _unwrapped(found: ValueType) -> ValueType:
    return found.inner or UNKNOWN if found.kind == "optional" else found


def _stacked(fact: Fact, length: Dim, axis: int = 0) -> Fact:
    shape = fact.type.shape
    if shape is not None:
        axis = axis + len(shape) + 1 if axis < 0 else axis
        shape = (*shape[:axis], length, *shape[axis:])
    return Fact(replace(fact.type, shape=shape), doubtful=fact.doubtful)


@graph_rule("Loop")
def loop(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    body, carried = bodies["body"], [fact or NOTHING for fact in node.facts[2:]]
    if len(node.outputs) < len(carried):
        raise ConflictError(
            f"it carries {count(len(carried), 'value')}, and needs an output for each.", code="output-count"
        )
    _require(body, len(carried) + 2, len(node.outputs) + 1)
    counter, condition = (body.declared_type(name).shape or () for name in body.inputs.names[:2])
    head = [
        tensor(counter, None, TensorProto.INT64),
        tensor(condition, [1] * (not condition) or None, TensorProto.BOOL),
    ]
    final, outputs = yield from _settle(body, enter, head, carried, [], 1)
    runs_to_the_end = outputs[0].items == (1,) and (not node.has(1) or node.fact(1).items == (1,))
    trips = node.fact(0).items if node.has(0) and runs_to_the_end else None
    length = dims.maximum(as_dim(trips[0]), 0) if trips else None
    return final + [_stacked(fact, length) for fact in outputs[1 + len(carried) :]]


@graph_rule("Scan")
def scan(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    body, scanned = bodies["body"], node.attribute("num_scan_inputs")
    if node.version < 9:  # every value has a batch axis too
        outputs = yield from enter(body, (), True)
        return [Fact(replace(fact.type, shape=None), doubtful=fact.doubtful) for fact in outputs]
    if not 1 <= scanned <= len(node.inputs):
        raise node.refuse("num_scan_inputs", f"num_scan_inputs is {scanned}, and must be from 1 to {len(node.inputs)}.")
    carried = len(node.inputs) - scanned
    _require(body, len(node.inputs), len(node.outputs))
    axes = {}
    for name, needed in (("scan_input_axes", scanned), ("scan_output_axes", len(node.outputs) - carried)):
        axes[name] = node.attribute(name, [0] * needed)
        if len(axes[name]) != needed:
            raise node.refuse(name, f"{name} has {count(len(axes[name]), 'value')}, and needs {needed}.")
    length: Dim = None
    slices = []
    for position, given in enumerate(axes["scan_input_axes"], carried):
        fact = node.fact(position)
        if (shape := fact.type.shape) is not None:
            (axis,) = node.axes([given], len(shape), "scan_input_axes")
            length, shape = node.same(length, shape[axis], carried, position), shape[:axis] + shape[axis + 1 :]
        slices.append(Fact(replace(fact.type, shape=shape), doubtful=fact.doubtful))
    final, outputs = yield from _settle(body, enter, [], [fact or NOTHING for fact in node.facts[:carried]], slices, 0)
    return final + [
        _stacked(fact, length, axis) for fact, axis in zip(outputs[carried:], axes["scan_output_axes"], strict=True)
    ]


@graph_rule("SequenceMap")
def sequence_map(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    _require(bodies["body"], len(node.inputs), len(node.outputs))
    given = [fact or NOTHING for fact in node.facts]
    outputs = yield from enter(
        bodies["body"], [Fact(fact.type.inner or fact.type, doubtful=fact.doubtful) for fact in given], True
    )
    return [Fact(ValueType("sequence", inner=fact.type), doubtful=fact.doubtful) for fact in outputs]
