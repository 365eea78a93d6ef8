"""One place where a pattern fits, and what its names stand for there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.types import Shape
from onnxlens.core.patterns.operands import Operand, Operands, Setting
from onnxlens.core.patterns.terms import Call, Expression, Term


@dataclass(frozen=True)
class Derived:
    """An idiom's argument that this spelling has in another form, such as transposed. It is built only if read."""

    expression: Expression
    source: "Arguments"


Bound = Operand | Derived


@dataclass(frozen=True, eq=False)
class Arguments:
    """Names with what they stand for. One that stands for nothing is an input that is left out."""

    scope: Scope
    operands: Operands
    names: Mapping[str, Bound]

    supposed_opset: int = field(default=0, kw_only=True)  # to ask what would hold at another than the model's

    @property
    def opset(self) -> int:
        return self.supposed_opset or self.scope.opset("") or 0

    def has(self, name: str) -> bool:
        found = self.names.get(name, "")
        return found.value is not None if isinstance(found, Setting) else bool(found)

    def __getitem__(self, name: str) -> str:
        """The name of the value, or '' if it is none of the graph's."""
        found = self.names.get(name)
        return found if isinstance(found, str) else ""

    def node(self, name: str) -> GraphNode | None:
        """The one that computes it, behind any that only pass it on."""
        return next((node for node, _ in self.operands.producers(self.scope, self[name])[-1:]), None)

    def shape(self, name: str) -> Shape | None:
        found = self.names.get(name)
        return np.shape(found.value) if isinstance(found, Setting) else self.operands.shape(self.scope, self[name])

    def element(self, name: str) -> int:
        return self.operands.element(self.scope, self[name]) if self[name] else 0

    def plain(self, name: str) -> Any:
        """An attribute or a small constant as numbers, strings and lists. None if it is absent or is not known."""
        found = self.names.get(name, "")
        value = None if isinstance(found, Derived) else self.operands.plain(self.scope, found)
        return None if value is NotImplemented else value

    def number(self, name: str) -> float | None:
        """The one element of a constant or an attribute, whatever its rank."""
        value = self.plain(name)
        only = np.ravel(value).tolist()[0] if value is not None and np.size(value) == 1 else None
        return only if isinstance(only, int | float) else None


@dataclass(frozen=True, eq=False)
class Match(Arguments):
    pattern: Expression
    terms: Mapping[Term, Bound]  # of a `|`, only the choice that was taken is here
    nodes: tuple[GraphNode, ...]  # in file order, without those that hold constants
    results: tuple[str, ...]
    operators: Mapping[Call, GraphNode]  # for an idiom, its last node
    idioms: Mapping[Call, Arguments]  # all arguments, also those that are not written

    @property
    def result_nodes(self) -> tuple[GraphNode, ...]:
        return tuple(dict.fromkeys(node for name in self.results if (node := self.scope.producer(name))))
