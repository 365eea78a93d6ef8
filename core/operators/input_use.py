"""What a node needs of one of its inputs in order to run, from which sample inputs are made."""

import enum
import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.operators.node_view import ConflictError, FactOf, GraphNodeView, UndecidedError
from onnxlens.core.operators.record import Part, operator_of


class Need(enum.Enum):
    """Those down to INTEGERS are given the Sample too, and SIZES the input's rank."""

    VOCABULARY = "A list of the values that the node knows."
    INDEX_BOUND = "How many things the node can choose from with it."
    INTEGERS = "What to fill it with, if it holds integers."
    NUMERALS = "Text must spell numbers."
    MASK = "It is a mask, so ones hide nothing."
    PIXELS = "It holds values from 0 to 255."
    POSITIVE = "Only positive numbers give finite results."
    WEIGHTS = "It must be small, or values blow up layer by layer."
    ROOM = "A window slides over it, so its sides must be long."
    RANK = "Its rank."
    SIZES = "The sizes that the node's other operand fixes, by axis."
    FEATURES = "Its last size, however it was rearranged on the way."


class Sample(NamedTuple):
    """The tensor that is being made up."""

    shape: list[int]
    dtype: np.dtype[Any]
    length: int  # of the sequences in the model's other inputs
    size_of: Callable[["InputUse", int, int], int]  # of an input's axis, given by the two positions; 1 if not known


class InputUse(GraphNodeView):
    """A node that reads a value, or a rearrangement of it, at `position`."""

    def __init__(self, node: GraphNode, fact_of: FactOf, position: int, direct: bool = True) -> None:
        super().__init__(node, fact_of)
        self.position = position
        self.direct = direct  # the node reads the value with its axes unchanged

    def need(self, kind: Need, *arguments: Any) -> Any:
        """None if the node has no such need."""
        for own, positions, answer in need_rule.all(operator_of(self.node), self.version):
            if own is kind and self.position in positions:
                try:
                    return answer(self, *arguments) if callable(answer) else answer
                except (ConflictError, UndecidedError, IndexError):  # the run will name what is wrong
                    return None
        return None

    def single_number(self, position: int) -> Any:
        """Another input, if it is one fixed number."""
        is_single = dims.product(self.shape(position)) == 1
        return array.flat[0] if is_single and (array := self.constant(position)) is not None else None


need_rule = Part[tuple[Need, Iterable[int], Any]]("samples")


def needs(kind: Need, names: str, *positions: int, answer: Any = True, domain: str = "") -> None:
    """These operators have this need at these inputs. `answer` may be a function of the InputUse."""
    need_rule(names, domain=domain)((kind, positions, answer))


def positions_needing(node: GraphNode, kind: Need) -> list[int]:
    rules = need_rule.all(operator_of(node), node.scope.opset(node.domain) or 1)
    return [position for own, positions, _ in rules if own is kind for position in positions]


def axis_numbers(use: InputUse, sample: Sample) -> Array | None:
    return np.arange(math.prod(sample.shape)).reshape(sample.shape) if use.direct else None


def zeros(use: InputUse, sample: Sample) -> int | None:
    return 0 if use.direct else None


def known_values(use: InputUse, sample: Sample) -> list[Any] | None:
    """Those in the attributes that list an encoder's keys."""
    for each in use.node.proto.attribute:
        if text(each.name).startswith(("keys_", "cats_", "classes_", "pool_")) or text(each.name).endswith(
            "_vocabulary"
        ):
            known = list(map(text, each.strings)) if sample.dtype.kind == "O" else [*each.ints, *each.floats]
            if known:
                return known
    return None
