"""Facts through operators that hold subgraphs, and what the operators on sequences may be given."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from onnx import TensorProto

from onnxlens.core.graph import dims
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.types import UNKNOWN, Dim, Shape, ValueType, types_differ
from onnxlens.core.operators.facts import NOTHING, Fact, as_dim, either, tensor
from onnxlens.core.operators.families.reshaping.shapes import require_partition
from onnxlens.core.operators.families.shape_helpers import expect_vectors
from onnxlens.core.operators.node_view import ConflictError, NodeView
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.shape_context import (
    Bodies,
    Enter,
    Inferring,
    ShapeContext,
    axis_in,
    graph_rule,
    shape_rule,
)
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
    taken = node.single(0)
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


def carried_count(node: NodeView) -> int:
    """How many values a Loop or a Scan passes from one iteration to the next."""
    if node.op_type == "Loop":
        carried = max(0, len(node.inputs) - 2)
    else:
        scanned, most = node.integer("num_scan_inputs", minimum=1), len(node.inputs) - (node.version < 9)
        if (carried := most - scanned) < 0:
            raise node.refuse("num_scan_inputs", f"num_scan_inputs is {scanned}, and must be from 1 to {most}.")
    if len(node.outputs) < carried:
        raise ConflictError(f"it carries {count(carried, 'value')}, and needs an output for each.", code="output-count")
    return carried


def scan_order(node: NodeView, side: str) -> tuple[list[int], list[int]]:
    """The axis and the direction of each scan input or scan output."""
    needed = node.attribute("num_scan_inputs") if side == "input" else len(node.outputs) - carried_count(node)

    def read(name: str) -> list[int]:
        values = node.integers(name, [0] * needed)
        if len(values) != needed:
            raise node.refuse(name, f"{name} has {count(len(values), 'value')}, and needs {needed}.")
        if "directions" in name and not set(values) <= {0, 1}:
            raise node.refuse(name, f"{name} is {values}, and each must be 0 or 1.")
        return values

    directions = "directions" if node.version < 9 else f"scan_{side}_directions"
    return read(f"scan_{side}_axes"), read(directions)


def batched_sizes(shapes: Sequence[Shape | None], carried: int) -> list[Dim]:
    """The batch size and the length that the inputs of a Scan share at opset 8."""
    shared = []
    for axis, name in enumerate(("batch", "sequence")):
        known = [shape for shape in shapes[carried * axis :] if shape is not None]
        if any(len(shape) <= axis for shape in known):
            raise ConflictError(f"one of its inputs has no {name} axis.")
        if len(numbers := {size for shape in known if isinstance(size := shape[axis], int)}) > 1:
            raise ConflictError(f"its inputs differ on the {name} axis: {sorted(numbers)}.")
        shared.append(next(iter(numbers), known[0][axis] if known else None))
    return shared


def _settle(
    body: Scope, enter: Enter, before: list[Fact], state: list[Fact], after: list[Fact], skipped: int, runs: bool
) -> Generator[None, None, tuple[list[Fact], Sequence[Fact]]]:
    """Widen the carried values until they hold for every iteration. Gives those, and the body's outputs."""
    state = [Fact(fact.type, doubtful=fact.doubtful) for fact in state]
    # Widening would hide an error of the first iteration. A branch may not be taken then, and Concat may be forgiving.
    strict = not any(each.subgraphs or each.function or has_trait(each, Trait.JOINS) for each in body.nodes)
    while True:
        outputs = yield from enter(body, before + state + after, runs)
        pairs = list(zip(state, outputs[skipped:], strict=False))
        for position, (old, new) in enumerate(pairs):
            if types_differ(_unwrapped(old.type), _unwrapped(new.type)):
                sentence = f"carried value {position} enters its body as {old.type} and leaves as {new.type}."
                raise ConflictError(sentence, code="type-constraint")
        wider = [
            old if old.type.kind == "unknown" or (strict and _is_broken(new)) else either(old, new)
            for old, new in pairs
        ]
        if wider == state:
            return [either(new, old) for old, new in pairs], outputs
        state = wider


def _is_broken(fact: Fact) -> bool:
    return fact.doubtful and fact.type.shape is None


def _unwrapped(found: ValueType) -> ValueType:
    return found.inner or UNKNOWN if found.kind == "optional" else found


def _reshaped(fact: Fact, shape: Shape | None) -> Fact:
    return Fact(replace(fact.type, shape=shape), doubtful=fact.doubtful)


def _stacked(fact: Fact, length: Dim, axis: int = 0) -> Fact:
    """Without an iteration, runtimes take the other sizes from what the body declares."""
    if (shape := fact.type.shape) is None:
        return _reshaped(fact, None)
    axis = axis_in(axis, len(shape) + 1)
    return _reshaped(fact, None if length == 0 else (*shape[:axis], length, *shape[axis:]))


@graph_rule("Loop")
def loop(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    body, carried = bodies["body"], carried_count(node)
    _require(body, carried + 2, len(node.outputs) + 1)
    trips, starts = dims.maximum(as_dim(node.single(0)), 0), node.single(1) if node.has(1) else 1
    counter, condition = (body.declared_type(name).shape or () for name in body.inputs.names[:2])
    head = [
        tensor(counter, None, TensorProto.INT64),
        tensor(condition, [1] * (not condition) or None, TensorProto.BOOL),
    ]
    runs = 0 not in (trips, starts)
    final, outputs = yield from _settle(body, enter, head, [node.fact(2 + k) for k in range(carried)], [], 1, runs)
    length = 0 if not runs else trips if outputs[0].items == (1,) and starts == 1 else None
    return final + [_stacked(fact, length) for fact in outputs[1 + carried :]]


@graph_rule("Scan", since=9)
def scan(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    body, carried = bodies["body"], carried_count(node)
    _require(body, len(node.inputs), len(node.outputs))
    (reading, _), (writing, _) = scan_order(node, "input"), scan_order(node, "output")
    length: Dim = None
    slices = []
    for position, given in enumerate(reading, carried):
        if (shape := node.known_shape(position)) is not None:
            (axis,) = node.axes([given], len(shape), "scan_input_axes")
            length, shape = node.same(length, shape[axis], carried, position), shape[:axis] + shape[axis + 1 :]
        slices.append(_reshaped(node.fact(position), shape))
    final, outputs = yield from _settle(body, enter, [], list(map(node.fact, range(carried))), slices, 0, length != 0)
    return final + [_stacked(fact, length, axis) for fact, axis in zip(outputs[carried:], writing, strict=True)]


@graph_rule("Scan", until=8)
def batched_scan(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    body, carried, given = bodies["body"], carried_count(node), list(map(node.fact, range(1, len(node.inputs))))
    _require(body, len(given), len(node.outputs))
    scan_order(node, "input")
    batch, length = batched_sizes([fact.type.shape for fact in given], carried)
    node.expect(0, batch)
    node.expect_within(0, 0, length)
    items = [_reshaped(fact, fact.type.shape and fact.type.shape[1 + (k >= carried) :]) for k, fact in enumerate(given)]
    final, outputs = yield from _settle(body, enter, [], items[:carried], items[carried:], 0, 0 not in (batch, length))
    return [_stacked(fact, batch) for fact in final + [_stacked(fact, length) for fact in outputs[carried:]]]


@graph_rule("SequenceMap")
def sequence_map(node: ShapeContext, bodies: Bodies, enter: Enter) -> Inferring:
    _require(bodies["body"], len(node.inputs), len(node.outputs))
    given = [fact or NOTHING for fact in node.facts]
    outputs = yield from enter(
        bodies["body"], [Fact(fact.type.inner or fact.type, doubtful=fact.doubtful) for fact in given], True
    )
    return [Fact(ValueType("sequence", inner=fact.type), doubtful=fact.doubtful) for fact in outputs]


@shape_rule("SequenceAt SequenceErase SequenceInsert")
def at_position(node: ShapeContext) -> list[Fact]:
    node.single(2 if node.op_type == "SequenceInsert" else 1)
    return []


@shape_rule("SplitToSequence")
def split_to_sequence(node: ShapeContext) -> Fact:
    shape = list(node.shape(0))
    axis = node.axis(len(shape))
    if not node.has(1):
        shape[axis : axis + 1] = [1] * node.flag("keepdims")
    elif node.known_shape(1):
        expect_vectors(node, 1)
        sizes = [as_dim(item) for item in node.fact(1).items or [None] * (node.shape(1) != (0,))]
        require_partition(node, shape[axis], sizes)
        shape[axis] = sizes[0] if len(set(sizes)) == 1 else None
    else:
        node.expect_within(1, 1)
        size, whole = node.single(1), shape[axis]
        even = isinstance(size, int) and (size == 1 or (isinstance(whole, int) and whole % size == 0))
        shape[axis] = as_dim(size) if even else None
    return Fact(ValueType("sequence", inner=tensor(shape, None, node.element(0)).type))
