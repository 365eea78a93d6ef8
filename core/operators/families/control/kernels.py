"""If, Loop, Scan and SequenceMap. Each computes by yielding calls of its bodies."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.types import ValueType, static_sizes
from onnxlens.core.operators.families.control.shapes import batched_sizes, carried_count, scan_order
from onnxlens.core.operators.families.kernel_helpers import scalar
from onnxlens.core.operators.kernel import Body, Call, Calls, Compute, KernelNode, builtin
from onnxlens.core.operators.memory import WORTH_CHECKING, require_room
from onnxlens.core.operators.shape_context import axis_in
from onnxlens.core.operators.values import Value, describe_value

_ARRAY_OVERHEAD = 128  # bytes of an array's own object, which is most of a scalar


def _require_outputs(body: Body, needed: int) -> None:
    if len(body.output_types) != needed:
        raise ValueError(f"its graph must give {needed} outputs, and gives {len(body.output_types)}")


@builtin("If")
def branch(node: KernelNode) -> Compute:
    then, otherwise = node.body("then_branch", 0), node.body("else_branch", 0)
    _require_outputs(then, len(node.outputs))
    _require_outputs(otherwise, len(node.outputs))

    def compute(condition: Array) -> Calls:
        return tuple((yield Call(then if scalar(condition, "the condition") else otherwise, ())))

    return compute


class _Scanned:
    """The values that each iteration adds to the scan outputs."""

    def __init__(self, declared: Sequence[ValueType]) -> None:
        self._declared = declared
        self._columns: list[list[Array]] = [[] for _ in declared]
        self._size = self._checked = 0

    def add(self, values: Sequence[Value]) -> None:
        for column, value in zip(self._columns, values, strict=True):
            if not isinstance(value, np.ndarray) or (column and column[0].shape != value.shape):
                first = f", after {describe_value(column[0])}" if column else ""
                raise ValueError(f"iteration {len(column)} gives {describe_value(value)} to a scan output{first}")
            column.append(value)
            self._size += value.nbytes + _ARRAY_OVERHEAD
        if self._size > self._checked + WORTH_CHECKING:  # an endless loop must not fill the memory
            self._checked = self._size
            require_room((self._size,))

    def stacked(self) -> list[Array]:
        return [
            np.stack(column) if column else _no_iterations(declared)
            for column, declared in zip(self._columns, self._declared, strict=True)
        ]


def _no_iterations(declared: ValueType, *leading: int) -> Array:
    shape = [*leading, *(size if isinstance(size, int) else 0 for size in declared.shape or ())]
    return np.empty([0, *shape], ELEMENTS[declared.element].dtype if declared.element in ELEMENTS else np.float32)


@builtin("Loop")
def loop(node: KernelNode) -> Compute:
    carried = carried_count(node)
    body = node.body("body", 2 + carried)
    _require_outputs(body, 1 + len(node.outputs))
    index_shape = (1,) * len(body.input_types[0].shape or ())
    condition_shape = (1,) * len(body.input_types[1].shape or ())

    def compute(limit: Array | None = None, condition: Array | None = None, *state: Value) -> Calls:
        scanned = _Scanned(body.output_types[1 + carried :])
        going = np.ones(condition_shape, bool) if condition is None else condition
        for iteration in itertools.count() if limit is None else range(scalar(limit, "the trip count")):
            if not scalar(going, "the condition"):
                break
            going, *results = yield Call(body, (np.full(index_shape, iteration, np.int64), going, *state), iteration)
            state = tuple(results[:carried])
            scanned.add(results[carried:])
        return (*state, *scanned.stacked())

    return compute


def _scan(body: Body, state: Sequence[Value], rows: Sequence[Array], first_iteration: int = 0) -> Calls:
    if len({len(each) for each in rows}) > 1:
        raise ValueError(f"the scan inputs differ in length: {[len(each) for each in rows]}")
    scanned = _Scanned(body.output_types[len(state) :])
    for step in range(len(rows[0])):
        results = yield Call(body, (*state, *(each[step, ...] for each in rows)), first_iteration + step)
        scanned.add(results[len(state) :])
        state = results[: len(state)]
    return list(state), scanned.stacked()


def _scan_body(node: KernelNode) -> tuple[Body, int]:
    """The body, and how many of its inputs are state."""
    states, body = carried_count(node), node.body("body", len(node.inputs) - (node.opset < 9))
    _require_outputs(body, len(node.outputs))
    return body, states


@builtin("Scan", since=9)
def scan(node: KernelNode) -> Compute:
    body, states = _scan_body(node)
    reading, writing = (scan_order(node, side) for side in ("input", "output"))

    def compute(*values: Array) -> Calls:
        rows = [
            np.moveaxis(x, axis_in(axis, x.ndim), 0)[:: -1 if backwards else 1]
            for x, axis, backwards in zip(values[states:], *reading, strict=True)
        ]
        state, stacked = yield from _scan(body, values[:states], rows)
        placed = (
            np.moveaxis(y[:: -1 if backwards else 1], 0, axis_in(axis, y.ndim))
            for y, axis, backwards in zip(stacked, *writing, strict=True)
        )
        return (*state, *placed)

    return compute


@builtin("Scan", until=8)
def batched_scan(node: KernelNode) -> Compute:
    (body, states), (_, directions) = _scan_body(node), scan_order(node, "input")

    def compute(lengths: Array | None, *values: Array) -> Calls:
        batch, longest = static_sizes(batched_sizes([x.shape for x in values], states))
        if lengths is not None and (lengths.shape != (batch,) or not all(0 <= n <= longest for n in lengths)):
            raise ValueError(f"sequence_lens must hold {batch} lengths from 0 to {longest}")
        results = []
        for item, length in enumerate([longest] * batch if lengths is None else lengths.tolist()):
            pairs = zip(values[states:], directions, strict=True)
            rows = [x[item, :length][:: -1 if backwards else 1] for x, backwards in pairs]
            state, stacked = yield from _scan(body, [x[item, ...] for x in values[:states]], rows, item * longest)
            results.append(state + [np.pad(y, [(0, longest - length)] + [(0, 0)] * (y.ndim - 1)) for y in stacked])
        if not results:
            return (*values[:states], *(_no_iterations(each, longest) for each in body.output_types[states:]))
        return tuple(np.stack(column) for column in zip(*results, strict=True))

    return compute


@builtin("SequenceMap")
def sequence_map(node: KernelNode) -> Compute:
    body = node.body("body", len(node.inputs))
    _require_outputs(body, len(node.outputs))

    def compute(*values: Any) -> Calls:
        if len({len(value) for value in values if isinstance(value, list)}) > 1:
            raise ValueError("the sequences differ in length")
        columns: tuple[list[Value], ...] = tuple([] for _ in body.output_types)
        for item in range(len(values[0])):
            results = yield Call(body, [value[item] if isinstance(value, list) else value for value in values], item)
            for column, result in zip(columns, results, strict=True):
                column.append(result)
        return columns

    return compute
