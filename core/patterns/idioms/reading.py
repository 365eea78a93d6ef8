"""What the idioms ask of a match to tell it from a near miss. What cannot be shown counts as a miss."""

from typing import Any

from onnx import TensorProto

from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.patterns.match import Arguments, Match
from onnxlens.core.patterns.operands import Operands

HALVES = (TensorProto.FLOAT16, TensorProto.BFLOAT16)
FUSABLE = (TensorProto.FLOAT, *HALVES)  # fused kernels sum doubles in float32
FLOATS = (*FUSABLE, TensorProto.DOUBLE)
_MOST_PREPARED = 3  # nodes between a stored weight and its use, such as a quantiser's pair and a Transpose


def is_weight(given: Arguments, name: str) -> bool:
    """Whether it is stored, or is computed only from what is. A function gets its weights as inputs."""
    return _is_prepared(given.operands, given.scope, given[name], _MOST_PREPARED)


def _is_prepared(operands: Operands, scope: Scope, name: str, depth: int) -> bool:
    name = operands.source(scope, name)
    home = scope.home(name)
    if home is None or find_stored(home, name) is not None:
        return home is not None
    if (node := home.producer(name)) is None:
        return home.is_function
    if not depth or has_trait(node, Trait.RANDOM) or has_trait(node, Trait.CONTRACTS):
        return False
    return all(_is_prepared(operands, home, each, depth - 1) for each in node.reads if each)


def scalar(given: Arguments, name: str, beside: str) -> float | None:
    """The one number of a constant that adds no axis to the value `beside`, which has at least one."""
    fits = len(given.shape(name) or ()) <= max(1, len(given.shape(beside) or ()))
    return given.number(name) if fits else None


def same_shape(a: Shape | None, b: Shape | None) -> bool:
    return a is not None and a == b and None not in a


def is_reshaped_to(given: Arguments, name: str, wanted: Shape) -> bool:
    """For a value with as many elements as that shape: if all sizes but one agree, so does that."""
    found, node = given.shape(name), given.node(name)
    if found is None or len(found) != len(wanted):
        return False
    if node and node.op_type == "Reshape" and len(node.inputs) == 2:
        # Inference leaves a size open if it might be 0, which Reshape reads as "copy". What was asked for is known.
        asked = given.operands.fact(node.scope, node.inputs[1]).items or found
        found = tuple(b if a is None and isinstance(b, str) else a for a, b in zip(found, asked, strict=False))
    return sum(a is None or a != b for a, b in zip(found, wanted, strict=True)) <= 1


def may_equal(a: Dim, b: Dim) -> bool:
    """For two sizes that are broadcast: a 1 beside anything else is meant to be spread."""
    return a == b or not (1 in (a, b) or (isinstance(a, int) and isinstance(b, int)))


def operand(given: Arguments, node: GraphNode, position: int, name: str) -> Any:
    """An input that was an attribute in older opsets. None if it is absent, and NotImplemented if it is not known."""
    value = "".join(node.inputs[position : position + 1])
    return given.operands.plain(node.scope, value or given.operands.setting(node, name))


def from_the_end(axes: Any, shape: Shape | None) -> list[int] | None:
    """Axes as negative numbers, in order. None unless they are known, distinct and within the rank."""
    axes = [axes] if isinstance(axes, int) else axes
    if not (isinstance(axes, list) and axes and all(isinstance(each, int) for each in axes)):
        return None
    if not (max(axes) < 0 if shape is None else -len(shape) <= min(axes) <= max(axes) < len(shape)):
        return None
    found = sorted({each if each < 0 else each - len(shape or ()) for each in axes})
    return found if len(found) == len(axes) else None


def for_opset(given: Arguments, axes: list[int], rank: int | None) -> list[int]:
    """Axes count from the end only since opset 11."""
    return [each % rank for each in axes] if rank and given.opset < 11 else axes


def axes_of(given: Arguments, node: GraphNode) -> list[int] | None:
    """Those that a reduction or a GlobalAveragePool runs over, from the end."""
    shape = given.operands.shape(node.scope, node.inputs[0])
    is_pool = node.op_type == "GlobalAveragePool"
    return from_the_end(list(range(2, len(shape or ()))) if is_pool else operand(given, node, 1, "axes"), shape)


def reduced_axes(match: Match) -> list[int] | None:
    """The axes that every reduction in a match runs over. None if they differ."""
    nodes = (node for node in match.nodes if node.op_type == "GlobalAveragePool" or node.op_type.startswith("Reduce"))
    found = [axes_of(match, node) for node in nodes]
    return found[0] if all(each == found[0] for each in found) else None


def swapping_last_axes(rank: int) -> list[int]:
    return [*range(rank - 2), rank - 1, rank - 2]
