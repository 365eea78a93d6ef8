"""Finding the nodes that hard-code a batch size, and making them follow it."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from onnx import FunctionProto

from onnxlens.core.edit.attributes import set_attribute
from onnxlens.core.edit.dead_code import drop_stale_entries, remove_unread_constants, remove_unused_functions
from onnxlens.core.edit.nodes import insert_node, make_node
from onnxlens.core.edit.operands import insert_before, set_input
from onnxlens.core.edit.weights import add_constant
from onnxlens.core.errors import RunError
from onnxlens.core.graph import dims
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.traversal import called_functions, nodes_within
from onnxlens.core.graph.types import Dim, Shape, is_static
from onnxlens.core.operators.node_view import ConflictError, GraphNodeView, UndecidedError
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.run.interpreter import Interpreter
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.inlining import inline_call
from onnxlens.core.transform.report import TransformError
from onnxlens.core.wording import quoted

Repair = Callable[[], None]
_TO_THE_END = 2**31 - 1  # fits either type of bound


class Batch:
    """The dimension `name`, which was `size`, and which `source` has on `axis`."""

    def __init__(self, draft: Draft, name: str, size: int, source: str, axis: int) -> None:
        self._draft, self._name, self._size, self._source, self._axis = draft, name, size, source, axis
        self._value = ""  # that holds the batch size in a run
        self._stand_ins: dict[str, Dim] = {name: size}
        self.guessed = False  # whether the batch was put somewhere other than first

    def repair_all(self) -> None:
        """In the order of a run, so that each node is judged on inputs that follow the batch already."""
        draft = self._draft
        draft.infer()
        inlined = self._repair(list(draft.index.main.nodes))
        if inlined:
            remove_unused_functions(draft)
        drop_stale_entries(draft)

    def _repair(self, nodes: Sequence[GraphNode]) -> bool:
        draft, inlined = self._draft, False
        for node in nodes:
            draft.progress.check()
            if not node.alive:
                continue
            for scope in node.subgraphs:
                inlined |= self._repair(list(scope.nodes))
            if node.function and isinstance(node.function.proto, FunctionProto) and self._body_needs_repair(node):
                body, inlined = inline_call(draft, node), True
                draft.infer()
                self._repair(body)
                continue
            if repair := self._diagnose(node):
                reads = node.inputs
                repair()
                remove_unread_constants(draft, node.scope, reads)
                draft.changes[f"{node.op_type} nodes repaired"] += 1
                draft.infer()
            if self._loses_batch(node):
                raise self._refusal(node, f"it gives {draft.type_of(node.scope, node.outputs[0])} whatever the batch")
        return inlined

    def _refusal(self, node: GraphNode, reason: str) -> TransformError:
        return TransformError(f"The dimension {quoted(self._name)} cannot pass {node.describe()}: {reason}.", [node])

    def _shape(self, node: GraphNode, name: str) -> Shape | None:
        return self._draft.type_of(node.scope, name).shape

    def _axes(self, shape: Sequence[Dim] | None) -> list[int]:
        return [axis for axis, dim in enumerate(shape or ()) if self._name in dims.names_in(dim)]

    def _grows(self, shape: Shape | None) -> bool:
        """Whether it has room for any number of items. A size such as min(batch, 1) has not."""
        sizes = [[dims.substitute(dim, {self._name: n}) for dim in shape or ()] for n in (2**20, 2**21)]
        return sizes[0] != sizes[1]

    def _items(self, node: GraphNode, name: str) -> list[Dim]:
        items = self._draft.checker.fact(node.scope, name).items
        return [None if isinstance(item, float) else item for item in items or ()]

    def _body_needs_repair(self, call: GraphNode) -> bool:
        inside = nodes_within(*called_functions([call]))
        is_reached = any(self._axes(self._shape(call, name)) for name in call.inputs)
        return is_reached and (self._loses_batch(call) or any(map(self._diagnose, inside)))

    def _loses_batch(self, node: GraphNode) -> bool:
        having = [self._grows(self._shape(node, name)) for name in node.inputs if name]
        if not any(having) or has_trait(node, Trait.REDUCES) or node.subgraphs:
            return False
        shapes = [self._shape(node, name) for name in node.outputs if name]
        is_fixed = all(shape is not None and None not in shape and not self._grows(shape) for shape in shapes)
        return bool(shapes) and is_fixed and not (has_trait(node, Trait.CONTRACTS) and all(having[:2]))

    def _diagnose(self, node: GraphNode) -> Repair | None:
        shapes = [self._shape(node, name) for name in node.inputs]
        if node.domain or not node.outputs or not any(map(self._axes, shapes)):
            return None
        first, axes = shapes[0] or (), self._axes(shapes[0])
        match node.op_type:
            case "Reshape" if len(axes) == 1:
                return self._reshape(node, first, axes[0])
            case "Resize" if axes and any(node.inputs[3:]):
                listed = [axis % len(first) for axis in self._draft.attribute(node, "axes", range(len(first)))]
                return self._fixed_size(node, 3, listed.index(axes[0])) if axes[0] in listed else None
            case "Expand" if axes and self._size > 1:
                return self._fixed_size(node, 1, axes[0] + len(self._items(node, node.inputs[1])) - len(first))
            case "Slice" if axes:
                return self._slice(node, first, axes)
            case "Squeeze" if not any(node.inputs[1:]) and node.attribute("axes") is None:
                return partial(self._name_axes, node, first)
            case "Concat":
                along = self._draft.attribute(node, "axis", 1)
                spots = {axis for shape in shapes if shape for axis in self._axes(shape) if axis != along % len(shape)}
                return self._spread(node, [(position, axis) for position in range(len(shapes)) for axis in spots])
            case "LSTM" | "GRU" | "RNN" if axes == [0 if self._draft.attribute(node, "layout") else 1]:
                return self._spread(node, [(4, 0), (5, axes[0]), (6, axes[0])])
            case _ if has_trait(node, Trait.BROADCASTS) and self._size > 1:
                ends = {len(shape) - axis for shape in shapes if shape for axis in self._axes(shape)}
                spots_from_end = [(k, len(shape or ()) - end) for k, shape in enumerate(shapes) for end in ends]
                return self._spread(node, spots_from_end, broadcasts=True)
        return None

    def _former(self, shape: Shape) -> list[int] | None:
        """A shape as it was, with some number for each other open dimension."""
        for name in sorted({name for dim in shape for name in dims.names_in(dim)}):
            self._stand_ins.setdefault(name, 64 * (len(self._stand_ins) + 6))
        sizes = [dims.substitute(dim, self._stand_ins) for dim in shape]
        return [int(size or 0) for size in sizes] if all(isinstance(size, int) and size for size in sizes) else None

    def _reshape(self, node: GraphNode, source: Shape, axis: int) -> Repair | None:
        target = self._items(node, node.inputs[1]) if node.inputs[1:] else self._draft.attribute(node, "shape", [])
        result = self._shape(node, node.outputs[0]) or ()
        if not target or self._axes(target):
            return None
        before, after = self._former(source), self._former(result)
        place = _place_of_batch(before, after, axis, self._size) if before and after else 0 if axis == 0 else None
        if place is None or not isinstance(size := target[place], int | str) or size in (0, -1):
            return None
        if target[self._axis : self._axis + 1] == [-1] or (not (before and after) and size != self._size):
            return None
        return partial(self._retarget, node, target, place, result, axis)

    def _retarget(self, node: GraphNode, target: list[Dim], place: int, result: Shape, axis: int) -> None:
        """Constant if it can be: a 0 copies the batch, and a -1 is left to take it."""
        source, size = self._shape(node, node.inputs[0]) or (), target[place]
        if isinstance(size, int) and size % self._size:
            raise self._refusal(node, f"its target {target} has no place for it")
        self.guessed |= bool(place or axis)
        new = [*target[:place], -1, *target[place + 1 :]]
        former = dims.substitute(source[axis], {self._name: self._size})
        if place == axis and size == former and not self._draft.attribute(node, "allowzero"):
            new[place] = 0
        elif -1 in target:
            rest = dims.substitute(result[target.index(-1)], {self._name: self._size}) if result else None
            new[target.index(-1)] = rest if isinstance(rest, int) else None
        if not all(isinstance(each, int) for each in new):
            self._scale(node, 1, place, len(target))
        elif node.inputs[1:]:
            set_input(self._draft, node, 1, np.array(new, np.int64), "shape")
        else:
            set_attribute(self._draft, node, "shape", new)

    def _slice(self, node: GraphNode, source: Shape, batch_axes: list[int]) -> Repair | None:
        """Bounds that took in all of the former batch are to take in all of any."""
        view = GraphNodeView(node, self._draft.checker.fact)
        try:
            starts, ends = view.sizes(1, "starts") or [], view.sizes(2, "ends") or []
            axes, steps = view.known_integers(3, "axes") or range(len(starts)), view.sizes(4) or [1] * len(starts)
        except (UndecidedError, ConflictError):
            return None
        opened = {1: list(starts), 2: list(ends)}
        for place, (axis, start, end, step) in enumerate(zip(axes, starts, ends, steps, strict=False)):
            former = dims.substitute(source[axis % len(source)], {self._name: self._size})
            is_whole = (
                step == 1 and (start == 0 or dims.at_most(dims.add(start, former), 0)) and dims.at_most(former, end)
            )
            if axis % len(source) in batch_axes and is_whole and isinstance(end, int):
                opened[1][place], opened[2][place] = 0, max(end, _TO_THE_END)
        changed = {position: new for position, new in opened.items() if new != (starts, ends)[position - 1]}

        def repair() -> None:
            for position, bounds in changed.items():
                role = ("starts", "ends")[position - 1]
                if not is_static(bounds):
                    raise self._refusal(node, f"its {role} fix the batch, and are partly computed")
                if view.has(position):
                    set_input(self._draft, node, position, np.array(bounds, view.input_dtype(position)), role)
                else:
                    set_attribute(self._draft, node, role, bounds)

        return repair if changed else None

    def _fixed_size(self, node: GraphNode, position: int, place: int) -> Repair | None:
        sizes = self._items(node, node.inputs[position])
        is_fixed = 0 <= place < len(sizes) and isinstance(size := sizes[place], int) and size and not size % self._size
        return partial(self._scale, node, position, place, len(sizes)) if is_fixed else None

    def _scale(self, node: GraphNode, position: int, place: int, length: int) -> None:
        """Multiply one entry of a list of sizes by the batch over its former size."""
        draft = self._draft
        scaled = insert_before(draft, node, "Mul", node.inputs[position], self._among(node, self._size, place, length))
        if self._size > 1:
            scaled = insert_before(draft, node, "Div", scaled, np.full(length, self._size, np.int64))
        set_input(draft, node, position, scaled)

    def _among(self, node: GraphNode, filler: int, place: int, length: int) -> str:
        """A list of `filler`s with the batch size in one place."""
        draft, main = self._draft, self._draft.index.main
        if not self._value:
            shape, self._value = (
                draft.new_value_name(main, f"{self._source}_{part}") for part in ("shape", self._name)
            )
            index = add_constant(draft, main, f"{self._source}_axis", np.array([self._axis], np.int64))
            position = main.position(producer) + 1 if (producer := main.producer(index)) else 0
            insert_node(draft, main, position, make_node(draft, "Shape", [self._source], [shape]))
            insert_node(draft, main, position + 1, make_node(draft, "Gather", [shape, index], [self._value]))
        sides = [[np.full(count, filler, np.int64)] * bool(count) for count in (place, length - place - 1)]
        return insert_before(draft, node, "Concat", *sides[0], self._value, *sides[1], axis=0)

    def _spread(self, node: GraphNode, spots: Sequence[tuple[int, int]], broadcasts: bool = False) -> Repair | None:
        """Operands that have the former size where their fellows have the batch."""
        shapes = dict(enumerate(self._shape(node, name) or () for name in node.inputs))
        fixed = [(k, axis) for k, axis in spots if axis >= 0 and shapes.get(k, ())[axis : axis + 1] == (self._size,)]

        def repair() -> None:
            for position, axis in fixed:
                row = node.inputs[position] if self._size == 1 else self._one_row(node, position, axis)
                if not broadcasts:
                    if (node.scope.opset("") or 0) < 8:
                        raise self._refusal(node, "an operand has to be expanded, which takes opset 8")
                    row = insert_before(
                        self._draft, node, "Expand", row, self._among(node, 1, axis, len(shapes[position]))
                    )
                set_input(self._draft, node, position, row)

        return repair if fixed else None

    def _one_row(self, node: GraphNode, position: int, axis: int) -> str:
        name = node.inputs[position]
        try:
            rows = Interpreter(self._draft.index).run(node.scope, {}, [name])[name]
        except RunError:
            raise self._refusal(node, f"{quoted(name)} has the fixed size {self._size}") from None
        first = np.take(rows, [0], axis)
        if not (rows == first).all():
            raise self._refusal(node, f"{quoted(name)} holds different values for each of {self._size} items")
        return add_constant(self._draft, node.scope, f"{name}_item", first)

    def _name_axes(self, node: GraphNode, source: Shape) -> None:
        """A Squeeze without axes would drop the batch whenever that is 1."""
        axes = [axis for axis, size in enumerate(source) if size == 1]
        if self._size == 1 or not axes:
            raise self._refusal(node, "it drops every axis of size 1, and the batch may be one")
        if (node.scope.opset("") or 0) < 13:
            set_attribute(self._draft, node, "axes", axes)
        else:
            set_input(self._draft, node, 1, np.array(axes, np.int64), "axes")


def _place_of_batch(source: list[int], result: list[int], axis: int, size: int) -> int | None:
    """The axis of a Reshape's result that takes over from the batch's: one of just its size, or the one it joins."""
    start = math.prod(source[:axis])
    starts = list(itertools.accumulate(result, lambda a, b: a * b, initial=1))
    own = (k for k, each in enumerate(result) if each == size and start <= starts[k] <= start * source[axis] // size)
    joined = next((k for k in range(len(result)) if starts[k] <= start < starts[k + 1]), None)
    if joined and joined == len(result) - 1 and starts[joined] == start:
        joined -= 1  # it could join either neighbour, and the last axis holds an item's features
    return next(own, joined)
