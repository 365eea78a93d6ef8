"""What a builder hands out: values to pass to further operators, and graphs to pass as attributes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from onnx import GraphProto

from onnxlens.core.errors import EditError
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.types import Shape
from onnxlens.core.operators.facts import Fact
from onnxlens.core.wording import quoted


class Builder(Protocol):
    """What a wire's operators need of the GraphBuilder that made it."""

    def op(self, op_type: str, /, *inputs: Any) -> "Wire": ...


Operand: TypeAlias = "Wire | ArrayLike | None"


class BuildError(EditError):
    """A mistake in a model that is being written. The builder is as it was before the line that made it."""


@dataclass(eq=False, repr=False)
class Subgraph:
    """A branch or a loop's body, to give to its operator as an attribute."""

    _proto: GraphProto
    _outer: "Subgraph | None" = None
    _is_open: bool = True
    _captures: dict[str, "Wire"] = field(default_factory=dict)  # what it reads of the graphs around it


def _operator(op_type: str, reflected: bool = False) -> Callable[["Wire", Operand], "Wire"]:
    def apply(self: "Wire", other: Operand) -> "Wire":
        return self._builder.op(op_type, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(eq=False, repr=False)
class Wire:
    """A value in a model that is being written. + - * / ** @ and unary - add the matching operators."""

    name: str
    _fact: Fact
    _graph: Subgraph
    _builder: Builder
    _is_computed: bool = False

    __array_ufunc__ = None  # so that `array @ wire` comes here

    @property
    def dtype(self) -> np.dtype[Any] | None:
        found = self._fact.type
        return ELEMENTS[found.element].dtype if found.kind == "tensor" and found.element in ELEMENTS else None

    @property
    def shape(self) -> Shape | None:
        """Inferred, as for a Value."""
        shape = self._fact.type.shape
        return shape and tuple(str(size) if isinstance(size, str) else size for size in shape)

    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __matmul__, __rmatmul__ = _operator("MatMul"), _operator("MatMul", reflected=True)
    __pow__ = _operator("Pow")

    def __neg__(self) -> "Wire":
        return self._builder.op("Neg", self)

    def __repr__(self) -> str:
        return f"<Wire {quoted(self.name)}: {self._fact.type}>"
