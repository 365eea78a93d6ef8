"""Sizes for the open dimensions of a model's inputs that agree with each other and with the graph."""

import numbers
from collections.abc import Mapping
from functools import cached_property

from onnxlens.core.debug.uses import Use
from onnxlens.core.document.document import Document
from onnxlens.core.errors import RunError
from onnxlens.core.graph.dims import multiply, names_in, substitute
from onnxlens.core.graph.types import Dim, Shape, ValueType
from onnxlens.core.wording import quoted

# Sizes for a first axis and for the others, in the order to try them.
USUAL_SIZES = ((1, 8), (1, 2), (1, 1), (8, 8), (1, 64), (64, 64))
_WINDOWED_SIZES = {4: 224, 5: 32}  # by rank: large enough for the usual stack of strides
_SIGNAL_LENGTH = 512
_WINDOWED = ("Conv", "FusedConv", "ConvInteger", "QLinearConv", "MaxPool", "AveragePool", "STFT")
_WEIGHTED = ("Conv", "FusedConv", "ConvTranspose", "MatMul", "Gemm", "LSTM", "GRU", "RNN")
_BROADCASTING = ("Add", "Sub", "Mul", "Div")


def tensor_type(declared: ValueType) -> ValueType:
    """The tensor that a value is, or that it holds."""
    while declared.inner is not None:
        declared = declared.inner
    return declared


class Sizes:
    def __init__(
        self, document: Document, uses: Mapping[str, list[Use]], given: Mapping[str, int], usual: tuple[int, int]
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
            shape = self._declared[name] = (None,) * self._rank(name)
        sizes = [self.of_dim(dim) for dim in shape]
        return [
            (self._required(name, axis) or self._usual(name, axis)) if size is None else size
            for axis, size in enumerate(sizes)
        ]

    def of_dim(self, dim: Dim) -> int | None:
        size = substitute(dim, self.named)
        return size if isinstance(size, int) else None

    def of_operand(self, use: Use, position: int, axis: int) -> int | None:
        """The size of an axis of another input of the using node."""
        name, scope = use.input(position), use.node.scope
        given = name in self._uses and scope.home(name) is self._document.index.main
        shape = tuple(self.of_input(name)) if given and self._declared[name] else self._shape(use, position)
        return self.of_dim(shape[axis]) if -len(shape) <= axis < len(shape) else None

    def _shape(self, use: Use, position: int) -> Shape:
        return self._document.checker.type_of(use.node.scope, use.input(position)).shape or ()

    def _rank(self, name: str) -> int:
        for use in self._uses[name]:
            if use.direct and use.at(0, "Conv", "ConvTranspose"):
                return len(self._shape(use, 1))
            if use.direct and use.at(0, "MatMul", "Gemm"):
                return 2
        return 1

    def _required(self, name: str, axis: int) -> int | None:
        """The size that the weights of a node fix."""
        shape = self._declared[name] or ()
        for use in self._uses[name]:
            if axis == len(shape) - 1 and use.at(0, "ZipMap"):
                return sum(len(labels.ints) + len(labels.strings) for labels in use.node.proto.attribute)
            if use.direct and (size := self._fixed_by(use, len(shape)).get(axis)):
                return size
        return self._fixed_downstream.get(shape[axis])

    def _fixed_by(self, use: Use, rank: int) -> dict[int, int]:
        """The sizes that a node's other operand asks of this one, by axis."""
        other = self._shape(use, 1 - use.position) if use.position < 2 and use.input(1) else ()
        sizes: dict[int, Dim] = {}
        if use.node.op_type in _BROADCASTING:
            sizes = {axis: size for axis, size in enumerate(other, rank - len(other)) if axis > 0 and size != 1}
        elif len(other) < 2:
            return {}
        elif use.at(0, "Conv", "FusedConv"):
            sizes = {1: multiply(other[1], use.integer("group", 1))}
        elif use.at(0, "ConvTranspose"):
            sizes = {1: other[0]}
        elif use.at(0, "MatMul", "Gemm") and not use.integer("transA", 0):
            sizes = {rank - 1: other[-1 if use.integer("transB", 0) else -2]}
        elif use.at(0, "LSTM", "GRU", "RNN"):
            sizes = {rank - 1: other[-1]}
        return {axis: size for axis, size in sizes.items() if isinstance(size, int) and 0 <= axis < rank}

    @cached_property
    def _fixed_downstream(self) -> dict[Dim, int]:
        """By name: the same for the dimensions that meet weights only after other nodes."""
        found: dict[Dim, int] = {}
        for node in self._document.index.main.nodes:
            if node.op_type in _WEIGHTED or node.op_type in _BROADCASTING:
                for use in (Use(node, position, True) for position in range(1 + (node.op_type in _BROADCASTING))):
                    shape = self._shape(use, use.position)
                    for axis, size in self._fixed_by(use, len(shape)).items():
                        if isinstance(shape[axis], str):
                            found.setdefault(shape[axis], size)
        return found

    def _usual(self, name: str, axis: int) -> int:
        rank = len(self._declared[name] or ())
        self.guessed = True
        if axis == 0:
            return self._first
        windowed = [use for use in self._uses[name] if use.at(0, *_WINDOWED)]
        dim = (self._declared[name] or ())[axis]
        is_side = rank > 3 and dim and any(dim in self._shape(use, 0)[2:] for use in windowed)  # channels last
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
