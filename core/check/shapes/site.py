"""What a shape rule sees of a node, and the table of rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from onnxlens.core.check.facts import MOST_ITEMS, Fact, Item
from onnxlens.core.graph import dims
from onnxlens.core.graph.types import Dim, Shape, dim_text
from onnxlens.core.operators.schema import Schema, parameter_label
from onnxlens.core.operators.usage import Objection


class UndecidedError(Exception):
    """Too little is known for the rule. onnx's own inference still has its turn."""


class ConflictError(Exception):
    def __init__(self, text: str, attribute: str | None = None, code: str = "shape-conflict") -> None:
        self.objection = Objection(code, text, attribute)


@dataclass(slots=True)
class Site:
    schema: Schema
    inputs: Sequence[Fact | None]  # None is an omitted one
    output_count: int
    attributes: Mapping[str, Any]
    warnings: list[Objection] = field(default_factory=list)

    @property
    def version(self) -> int:
        return self.schema.since_version

    def attribute(self, name: str, default: Any = None) -> Any:
        if name in self.attributes:
            return self.attributes[name]
        spec = self.schema.attributes.get(name)
        return default if spec is None or spec.default is None else spec.default

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def fact(self, position: int) -> Fact:
        found = self.inputs[position] if position < len(self.inputs) else None
        if found is None:
            raise UndecidedError
        return found

    def label(self, position: int) -> str:
        """'W [8, 3, 3, 3]', for messages."""
        return f"{parameter_label(self.schema.inputs, position)} {show(self.fact(position).type.shape or ())}"

    def shape(self, position: int, rank: int | None = None) -> Shape:
        shape = self.fact(position).type.shape
        if shape is None:
            if rank is None:
                raise UndecidedError
            return (None,) * rank
        if rank is not None and len(shape) != rank:
            raise ConflictError(f"its input {self.label(position)} has rank {len(shape)}, and must have rank {rank}.")
        return shape

    def items(self, position: int) -> tuple[Item, ...]:
        """The elements, each None if only their number is known."""
        if (items := self.fact(position).items) is not None:
            return items
        size = dims.product(self.shape(position))
        if not isinstance(size, int) or size > MOST_ITEMS:
            raise UndecidedError
        return (None,) * size

    def sizes(self, position: int, attribute: str = "") -> list[Dim] | None:
        """Integers that are an attribute in old opsets and an input in new ones. None if they are not given."""
        if attribute in self.schema.attributes:
            value = self.attribute(attribute)
            return value if value is None or isinstance(value, list) else [value]
        return [as_dim(item) for item in self.items(position)] if self.has(position) else None

    def numbers(self, position: int, attribute: str = "") -> list[int] | None:
        """As `sizes`, where nothing but plain numbers will do."""
        found = self.sizes(position, attribute)
        if found is None:
            return None
        numbers = [item for item in found if isinstance(item, int)]
        if len(numbers) != len(found):
            raise UndecidedError
        return numbers

    def axes(self, axes: Iterable[int], rank: int, name: str = "axes") -> list[int]:
        """Counted from the front, and checked."""
        given = list(axes)
        for axis in given:
            if not -rank <= axis < rank:
                span = f"it must be from {-rank} to {rank - 1}" if rank else "a scalar has no axes"
                raise self.refuse(name, f"axis {axis} is out of range for rank {rank}: {span}.")
        return [axis % rank for axis in given]

    def axis(self, rank: int, default: int | None = None) -> int:
        return self.axes([self.attribute("axis", default)], rank, "axis")[0]

    def refuse(self, name: str, text: str) -> ConflictError:
        """An error about something that may be an attribute or an input, depending on the opset."""
        return ConflictError(text, name, "attribute-value") if name in self.schema.attributes else ConflictError(text)

    def depart(self, text: str) -> None:
        """Warn that runtimes do what the standard does not say. onnx's inference is then not asked."""
        self.warnings.append(Objection("nonstandard-shape", text, None, "warning"))

    def tolerate(self, position: int, rank: int) -> None:
        self.depart(f"its input {self.label(position)} runs in ONNX Runtime, but the standard asks for rank {rank}.")

    def same(self, a: Dim, b: Dim, *positions: int) -> Dim:
        """The more telling of two dimensions that must be equal."""
        if isinstance(a, int) and isinstance(b, int) and a != b:
            raise ConflictError(f"its inputs {self._labels(positions)} do not fit: {a} must equal {b}.")
        if a is None or b is None:
            return b if a is None else a
        return min(a, b, key=lambda dim: (isinstance(dim, str), len(str(dim))))

    def broadcast(self, a: Shape, b: Shape, *positions: int) -> Shape:
        rank = max(len(a), len(b))
        result = []
        for x, y in zip((1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b, strict=True):
            if x == y or 1 in (x, y):
                result.append(y if x == 1 else x)
            elif isinstance(x, int) and isinstance(y, int):
                raise ConflictError(f"{self._labels(positions)} cannot be broadcast together: {x} against {y}.")
            elif isinstance(x, int) or isinstance(y, int):
                result.append(x if isinstance(x, int) else y)
            else:
                result.append(y if dims.at_most(x, 1) else x if dims.at_most(y, 1) else dims.maximum(x, y))
        return tuple(result)

    def _labels(self, positions: Sequence[int]) -> str:
        return " and ".join(map(self.label, positions))


def show(shape: Iterable[Dim]) -> str:
    return f"[{', '.join(map(dim_text, shape))}]"


def as_dim(item: Item) -> Dim:
    return (int(item) if item.is_integer() else None) if isinstance(item, float) else item


Rule = Callable[[Site], Fact | Sequence[Fact]]
RULES: dict[tuple[str, str], tuple[int, Rule]] = {}


def rule(names: str, since: int = 1, domain: str = "") -> Callable[[Rule], Rule]:
    """Register a rule for these operators, apart by spaces, from this version on."""

    def register(function: Rule) -> Rule:
        RULES.update({(domain, name): (since, function) for name in names.split()})
        return function

    return register
