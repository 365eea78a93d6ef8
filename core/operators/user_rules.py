"""Puts the functions that a user gives for an operator into its record."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from numpy.typing import DTypeLike

from onnxlens.core.errors import EditError
from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import find_element
from onnxlens.core.graph.types import Dim, dim_text
from onnxlens.core.operators.cost_context import CostContext, cost_rule
from onnxlens.core.operators.facts import Fact, tensor
from onnxlens.core.operators.families import CATEGORIES
from onnxlens.core.operators.kernel import Kernel, checked_kernel, kernel_rule
from onnxlens.core.operators.node_view import ConflictError, NodeView, UndecidedError
from onnxlens.core.operators.opset_rewriter import BlockedError, OpsetRewriter, downgrade, upgrade
from onnxlens.core.operators.record import Trait, operator_named, records
from onnxlens.core.operators.schema import Schema
from onnxlens.core.operators.shape_context import ShapeContext, shape_rule
from onnxlens.core.operators.usage import Objection
from onnxlens.core.wording import one_line, quoted

PUBLIC_TRAITS = {
    each.name.lower(): each for each in (Trait.ELEMENTWISE, Trait.COMMUTATIVE, Trait.RANDOM, Trait.QUANTISER)
}


@dataclass(frozen=True)
class Size:
    """A size that is a name, an expression or not known. It adds, subtracts, multiplies and floor-divides."""

    dim: Dim

    def __add__(self, other: "Size | int") -> "Size | int":
        return _size(dims.add(self.dim, _dim(other)))

    def __sub__(self, other: "Size | int") -> "Size | int":
        return _size(dims.subtract(self.dim, _dim(other)))

    def __rsub__(self, other: int) -> "Size | int":
        return _size(dims.subtract(other, self.dim))

    def __mul__(self, other: "Size | int") -> "Size | int":
        return _size(dims.multiply(self.dim, _dim(other)))

    def __floordiv__(self, other: "Size | int") -> "Size | int":
        return _size(dims.floor_divide(self.dim, _dim(other)))

    def __rfloordiv__(self, other: int) -> "Size | int":
        return _size(dims.floor_divide(other, self.dim))

    __radd__, __rmul__ = __add__, __mul__

    def _undecided(self, *others: object) -> NoReturn:
        """A rule that branches on a size that is not known has no answer, where a guess could be wrong."""
        raise UndecidedError("a size is not known")

    __bool__ = __index__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __mod__ = __truediv__ = _undecided

    def __repr__(self) -> str:
        return dim_text(self.dim)


def _size(dim: Dim) -> Size | int:
    return dim if isinstance(dim, int) else Size(dim)


def _dim(size: Any) -> Dim:
    return size.dim if isinstance(size, Size) else None if size is None else operator.index(size)


class RuleNode:
    """The node as a user's rule sees it. Its shapes hold Sizes, which do arithmetic."""

    def __init__(self, node: NodeView) -> None:
        self._node = node

    def __getattr__(self, name: str) -> Any:
        return getattr(self._node, name)

    def shape(self, position: int = 0, rank: int | None = None) -> tuple[Size | int, ...]:
        return tuple(map(_size, self._node.shape(position, rank)))

    def output(self, shape: Iterable[Any] | None, dtype: DTypeLike | None = None) -> Fact:
        element = None if dtype is None else find_element(dtype)
        return tensor(None if shape is None else map(_dim, shape), None, element.code if element else 0)


def _shapes(
    check: Callable[[Any], object] | None, shapes: Callable[[Any], Any] | None, node: ShapeContext
) -> list[Fact]:
    view = RuleNode(node)
    try:
        with contextlib.suppress(UndecidedError):
            if check:
                check(view)
        return [each if isinstance(each, Fact) else view.output(each) for each in (shapes(view) if shapes else ())]
    except (ConflictError, UndecidedError):
        raise
    except ValueError as error:
        raise ConflictError(one_line(str(error), 300)) from None
    except Exception as error:  # a fault in the rule must not end the check of the model
        fault = f"its registered shape rule failed with {one_line(repr(error), 200)}."
        node.warnings.append(Objection("custom-operator", fault, None, "warning"))
        return []


def _broadcast(node: Any) -> list[Fact]:
    return [tensor(node.broadcast_inputs())] * len(node.outputs)


def _cost(cost: Callable[[Any], Any] | None, node: CostContext) -> int:
    if cost is None:
        raise UndecidedError("there is no rule for this operator")
    try:
        return operator.index(cost(RuleNode(node)))
    except UndecidedError:
        raise
    except Exception as error:
        raise UndecidedError(f"its registered cost rule failed with {one_line(repr(error), 200)}") from None


def _rewrite(rule: Callable[[Any], object], node: OpsetRewriter) -> None:
    try:
        rule(node)
    except ValueError as error:
        raise BlockedError(one_line(str(error), 300)) from None


def add_user_rules(schema: Schema, category: str | None, traits: Sequence[str] | None, **rules: Any) -> None:
    """Raises EditError, and changes nothing, if any of them is of the wrong kind."""
    if category is not None and category not in CATEGORIES:
        raise EditError(f"There is no category {quoted(str(category))}. They are {', '.join(CATEGORIES)}.")
    names = [traits] if isinstance(traits, str) else list(traits or ())
    if unknown := [name for name in names if name not in PUBLIC_TRAITS]:
        raise EditError(f"There is no trait {quoted(str(unknown[0]))}. They are {', '.join(PUBLIC_TRAITS)}.")
    if wrong := [name for name, rule in rules.items() if rule is not None and not callable(rule)]:
        raise EditError(f"`{wrong[0]}` must be a function that takes the node.")
    key, since = (schema.domain, schema.name), schema.since_version
    record = records().setdefault(key, replace(operator_named(*key), rules={}))
    record.category = category or record.category
    record.traits = record.traits if traits is None else frozenset(PUBLIC_TRAITS[name] for name in names)
    for (_, by_user), entries in record.rules.items():  # registering a version again replaces it
        entries[:] = [each for each in entries if not (by_user and each.since == since)]
    shapes = rules["shapes"] or (_broadcast if "elementwise" in names else None)
    shape_rule.add(record, partial(_shapes, rules["check"], shapes), since, by_user=True)
    cost_rule.add(record, partial(_cost, rules["cost"]), since, by_user=True)
    if rules["kernel"]:
        kernel_rule.add(record, Kernel(partial(checked_kernel, rules["kernel"])), since, by_user=True)
    for part, rule in ((upgrade, rules["upgrade"]), (downgrade, rules["downgrade"])):
        if rule:
            part.add(record, partial(_rewrite, rule), since, since, by_user=True)
