"""What a shape rule works with. It gives a fact for each output, or raises ConflictError for a node that cannot run."""

import math
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence

import numpy as np
from onnx import AttributeProto

from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import Scope
from onnxlens.core.graph.tensors import TensorStore
from onnxlens.core.graph.types import Dim, Shape, shape_text, static_sizes
from onnxlens.core.operators.facts import MOST_ITEMS, NOTHING, Fact, Item, tensor
from onnxlens.core.operators.node_view import ConflictError, NodeView, UndecidedError
from onnxlens.core.operators.record import Operator, Part
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.usage import Objection


class ShapeContext(NodeView):
    """It has no names, so that equal nodes can share one answer."""

    def __init__(
        self,
        schema: Schema,
        attributes: Mapping[str, AttributeProto],
        store: TensorStore,
        facts: Sequence[Fact | None],
        outputs: Sequence[object],
    ) -> None:
        """A fact of None is an omitted input, and so is an output that is false."""
        inputs, made = (tuple("value" if each else "" for each in side) for side in (facts, outputs))
        super().__init__(schema.name, schema.since_version, schema, attributes, store, inputs, made, self._given)
        self.facts = facts
        self.warnings: list[Objection] = []
        self.asks_onnx = True  # a rule clears it where onnx's inference would refuse a sound node

    def _given(self, position: int) -> Fact:
        return self.facts[position] or NOTHING

    def axes(self, axes: Iterable[int], rank: int, name: str = "axes") -> list[int]:
        """Counted from the front, and checked."""
        try:
            return [axis_in(axis, rank) for axis in axes]
        except ConflictError as conflict:
            raise self.refuse(name, str(conflict)) from None

    def axis(self, rank: int, default: int | None = None) -> int:
        return self.axes([self.attribute("axis", default)], rank, "axis")[0]

    def depart(self, text: str) -> None:
        """Warn that runtimes do what the standard does not say. onnx's inference is then not asked."""
        self.warnings.append(Objection("nonstandard-shape", text, None, "warning"))
        self.asks_onnx = False

    def tolerate(self, position: int, rank: int) -> None:
        self.depart(f"its input {self.label(position)} runs in ONNX Runtime, but the standard asks for rank {rank}.")

    def same(self, a: Dim, b: Dim, *positions: int) -> Dim:
        """The more telling of two dimensions that must be equal."""
        if isinstance(a, int) and isinstance(b, int) and a != b:
            raise ConflictError(f"its inputs {self._labels(positions)} do not fit: {a} must equal {b}.")
        if a is None or b is None:
            return b if a is None else a
        return min(a, b, key=lambda dim: (isinstance(dim, str), len(str(dim))))

    def expect(self, position: int, *shape: Dim) -> Shape:
        """An input, if it is given, must have this shape. Gives the shape, with the input's sizes for the open ones."""
        found = self.shape(position, len(shape)) if self.has(position) else shape
        if any(isinstance(a, int) and isinstance(b, int) and a != b for a, b in zip(found, shape, strict=True)):
            raise ConflictError(f"its input {self.label(position)} must have the shape {shape_text(shape)}.")
        return tuple(self.same(a, b) for a, b in zip(found, shape, strict=True))

    def expect_broadcast(self, position: int, shape: Shape) -> None:
        """An input, if it is given, must broadcast to this shape without enlarging it."""
        found = self.known_shape(position) or ()
        pairs = zip(found[::-1], shape[::-1], strict=False)
        if len(found) > len(shape) or any(type(a) is type(b) is int and a not in (1, b) for a, b in pairs):
            raise ConflictError(f"its input {self.label(position)} cannot be broadcast to {shape_text(shape)}.")

    def expect_within(self, position: int, lowest: Dim, highest: Dim = None, exempt: int | None = None) -> None:
        """Each element of an input must be in this range, or be the `exempt` one. An open bound does not count."""
        low = lowest if isinstance(lowest, int) else -math.inf
        high = highest if isinstance(highest, int) else math.inf
        for item in self.fact(position).items or ():
            if isinstance(item, int | float) and item != exempt and not low <= item <= high:
                bound = f"at least {low}" if item < low else f"at most {high}"
                raise ConflictError(f"its input {self.role(position)} holds {item}, and each value must be {bound}.")
        size = None if (shape := self.known_shape(position)) is None else dims.product(shape)
        if low > high and exempt is None and isinstance(size, int) and size:
            raise ConflictError(f"its input {self.label(position)} points into an axis that is empty.")

    def expect_together(self, *firsts: int) -> None:
        """Each of these optional inputs needs the one after it, and the other way round."""
        for first in firsts:
            if self.has(first) != self.has(first + 1):
                raise ConflictError(f"its inputs {self.role(first)} and {self.role(first + 1)} must be given together.")

    def single(self, position: int) -> Item:
        """The one element of an input of any rank. None if it is not known, or if the input is omitted."""
        if any(isinstance(size, int) and size != 1 for size in self.known_shape(position) or ()):
            raise ConflictError(f"its input {self.label(position)} must be a single value.")
        return (self.fact(position).items or [None])[0]

    def broadcast(self, a: Shape, b: Shape, *positions: int) -> Shape:
        rank = max(len(a), len(b))
        result = []
        for x, y in zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True):
            if isinstance(x, int) and isinstance(y, int) and x != y and 1 not in (x, y):
                raise ConflictError(f"{self._labels(positions)} cannot be broadcast together: {x} against {y}.")
            result.append(dims.broadcast(x, y))
        return tuple(result)

    def broadcast_inputs(self, positions: Sequence[int] = ()) -> Shape:
        shape: Shape = ()
        given = positions or [position for position, name in enumerate(self.inputs) if name]
        for position in given:
            shape = self.broadcast(shape, self.shape(position), *given[:8])
        return shape

    def _labels(self, positions: Sequence[int]) -> str:
        return " and ".join(map(self.label, positions))


def require_rank_in(shape: Shape, *ranks: int) -> Shape:
    if len(shape) not in ranks:
        raise ConflictError(f"its input {shape_text(shape)} must have rank {' or '.join(map(str, ranks))}.")
    return shape


def axis_in(axis: int, rank: int) -> int:
    """A possibly negative axis, counted from the front."""
    if not -rank <= axis < rank:
        span = f"it must be from {-rank} to {rank - 1}" if rank else "a scalar has no axes"
        raise ConflictError(f"axis {axis} is out of range for rank {rank}: {span}.")
    return axis % rank


def axes_in(axes: Sequence[int], rank: int) -> list[int]:
    """As `axis_in`, for axes that must differ."""
    found = [axis_in(axis, rank) for axis in axes]
    if len(set(found)) != len(found):
        raise ConflictError(f"axes {list(axes)} name an axis twice.")
    return found


def moved(node: ShapeContext, shape: Sequence[Dim], move: Callable[..., Array], sources: int = 1) -> Fact:
    """A tensor of this shape, with the items that `move` makes of the first inputs' items, if they are known."""
    size, positions = dims.product(shape), range(sources)
    if not isinstance(size, int) or size > MOST_ITEMS or all(node.fact(k).items is None for k in positions):
        return tensor(shape)
    try:
        arrays = [np.array(node.items(k), object).reshape(static_sizes(node.shape(k))) for k in positions]
    except (UndecidedError, ValueError):
        return tensor(shape)
    return tensor(shape, np.asarray(move(*arrays), dtype=object).reshape(-1).tolist())


def same_shape(node: ShapeContext) -> Fact:
    return tensor(node.known_shape())


shape_rule = Part[Callable[[ShapeContext], Fact | Sequence[Fact]]]("shapes")

# The rule of an operator that runs graphs is a generator, so that the checker can pause inside a large one.
Inferring = Generator[None, None, Sequence[Fact]]
Enter = Callable[[Scope, Sequence[Fact], bool], Inferring]  # takes a graph, its inputs and whether it can be reached
Bodies = Mapping[str, Scope]  # by attribute
graph_rule = Part[Callable[[ShapeContext, Bodies, Enter], Inferring]]("shapes")


def apply_shape_rule(operator: Operator, node: ShapeContext) -> Sequence[Fact]:
    """No facts if there is no rule, or if it cannot tell."""
    rule = shape_rule.find(operator, node.version)
    try:
        result = rule(node) if rule else ()
    except (UndecidedError, ArithmeticError, IndexError, ValueError):
        # The last three come of a rank or a length that makes no sense, which onnx's inference goes on to name.
        return ()
    return [result] if isinstance(result, Fact) else result
