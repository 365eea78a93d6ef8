"""Sizes for the open dimensions of a model's inputs that agree with each other and with the graph."""

import numbers
from collections.abc import Mapping
from functools import cached_property

from onnxlens.core.document.document import Document
from onnxlens.core.errors import RunError
from onnxlens.core.graph.dims import names_in, substitute
from onnxlens.core.graph.types import Dim, ValueType
from onnxlens.core.inputs.uses import answers
from onnxlens.core.operators.input_use import InputUse, Need, positions_needing
from onnxlens.core.wording import quoted

# Sizes for a first axis and for the others, in the order to try them.
USUAL_SIZES = ((1, 8), (1, 2), (1, 1), (8, 8), (1, 64), (64, 64))
_WINDOWED_SIZES = {4: 224, 5: 32}  # by rank: large enough for the usual stack of strides
_SIGNAL_LENGTH = 512


def tensor_type(declared: ValueType) -> ValueType:
    """The tensor that a value is, or that it holds."""
    while declared.inner is not None:
        declared = declared.inner
    return declared


class Sizes:
    def __init__(
        self, document: Document, uses: Mapping[str, list[InputUse]], given: Mapping[str, int], usual: tuple[int, int]
    ) -> None:
        self._first, self.length = usual
        self.guessed = False  # whether any size is only a usual one
        self._document = document
        self._uses = uses
        main = document.index.main
        self._declared = {name: tensor_type(main.declared_type(name)).shape for name in uses}
        self.named: dict[str, int] = {}
        for name, shape in self._declared.items():
            for axis, dim in enumerate(shape or ()):
                if isinstance(dim, str):
                    self.named[dim] = (
                        given[dim]
                        if dim in given
                        else self._required(name, axis) or self.named.get(dim) or self._usual(name, axis)
                    )
        for dim, size in given.items():
            if dim not in self.named:
                known = ", ".join(map(quoted, self.named)) or "none"
                raise RunError(f"No input has a dimension {quoted(str(dim))}. The named ones are: {known}.")
            if not isinstance(size, numbers.Integral) or size < 0:
                raise RunError(f"Dimension {quoted(dim)} must be a whole number from 0 up, not {size!r}.")
            self.named[dim] = int(size)
        if len(self.named) > 1:
            self._honour_outputs(set(given))

    def of_input(self, name: str) -> list[int]:
        shape = self._declared[name]
        if shape is None:
            shape = self._declared[name] = (None,) * next(
                answers((use for use in self._uses[name] if use.direct), Need.RANK), 1
            )
        sizes = [self.of_dim(dim) for dim in shape]
        return [
            (self._required(name, axis) or self._usual(name, axis)) if size is None else size
            for axis, size in enumerate(sizes)
        ]

    def of_dim(self, dim: Dim) -> int | None:
        size = substitute(dim, self.named)
        return size if isinstance(size, int) else None

    def of_operand(self, use: InputUse, position: int, axis: int) -> int:
        """The size of an axis of another input of the using node, or 1 if that is not known."""
        name = use.input(position)
        given = name in self._uses and use.node.scope.home(name) is self._document.index.main
        shape = tuple(self.of_input(name)) if given and self._declared[name] else use.known_shape(position) or ()
        return (self.of_dim(shape[axis]) if -len(shape) <= axis < len(shape) else None) or 1

    def _required(self, name: str, axis: int) -> int | None:
        """The size that the weights of a node fix."""
        shape = self._declared[name] or ()
        for use in self._uses[name]:
            if axis == len(shape) - 1 and (size := use.need(Need.FEATURES)):
                return int(size)
            if use.direct and (size := self._fixed_by(use, len(shape)).get(axis)):
                return size
        return self._fixed_downstream.get(shape[axis])

    def _fixed_by(self, use: InputUse, rank: int) -> dict[int, int]:
        sizes = use.need(Need.SIZES, rank) or {}
        return {axis: size for axis, size in sizes.items() if isinstance(size, int) and 0 <= axis < rank}

    @cached_property
    def _fixed_downstream(self) -> dict[Dim, int]:
        """By name: the same for the dimensions that meet weights only after other nodes."""
        found: dict[Dim, int] = {}
        for node in self._document.index.main.nodes:
            for position in positions_needing(node, Need.SIZES):
                use = InputUse(node, self._document.checker.fact, position)
                shape = use.known_shape(position) or ()
                for axis, size in self._fixed_by(use, len(shape)).items():
                    if isinstance(shape[axis], str):
                        found.setdefault(shape[axis], size)
        return found

    def _usual(self, name: str, axis: int) -> int:
        rank = len(self._declared[name] or ())
        self.guessed = True
        if axis == 0:
            return self._first
        windowed = [use for use in self._uses[name] if use.need(Need.ROOM)]
        dim = (self._declared[name] or ())[axis]
        is_side = rank > 3 and dim and any(dim in (use.known_shape() or ())[2:] for use in windowed)  # channels last
        if windowed and (axis > 1 or rank == 2 or is_side):
            return _WINDOWED_SIZES.get(rank, _SIGNAL_LENGTH)
        return self.length

    def _honour_outputs(self, fixed: set[str]) -> None:
        """An output declared as `total` long, and inferred as `past + seq`, ties those three together."""
        main = self._document.index.main
        for output in main.outputs:
            declared, inferred = main.declared_type(output).shape, self._document.checker.type_of(main, output).shape
            for dim, expression in zip(declared or (), inferred or (), strict=False):
                terms = names_in(expression)
                if dim in self.named and terms and dim not in terms and terms <= self.named.keys():
                    self._equate(dim, expression, fixed)

    def _equate(self, dim: str, expression: Dim, fixed: set[str]) -> None:
        size = self.of_dim(expression)
        if size is None or size == self.named[dim]:
            return
        if dim not in fixed:
            self.named[dim] = size
            fixed.add(dim)
            return
        free = sorted(names_in(expression) - fixed)
        for others in (self.named, {**self.named, **dict.fromkeys(free, 1)}):
            for name in free:
                for candidate in range(self.named[dim] + 1):
                    if substitute(expression, {**others, name: candidate}) == self.named[dim]:
                        self.named = {**others, name: candidate}
                        return
