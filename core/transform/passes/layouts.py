"""Chains of nodes that only move elements about, made shorter."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.transform.passes.matching import Match, Patterns, Rewrite

LAYOUTS = Patterns()

T = TensorProto
_WIDER: dict[int, tuple[int, ...]] = {  # the types that hold every value of a type
    T.BOOL: (T.UINT8, T.INT8, T.INT16, T.INT32, T.INT64, T.FLOAT16, T.FLOAT, T.DOUBLE),
    T.UINT8: (T.INT16, T.INT32, T.INT64, T.FLOAT16, T.FLOAT, T.DOUBLE),
    T.INT8: (T.INT16, T.INT32, T.INT64, T.FLOAT16, T.FLOAT, T.DOUBLE),
    T.INT32: (T.INT64, T.DOUBLE),
    T.FLOAT16: (T.FLOAT, T.DOUBLE),
    T.BFLOAT16: (T.FLOAT, T.DOUBLE),
    T.FLOAT: (T.DOUBLE,),
}


@LAYOUTS.add("Consecutive Transposes merged", "first = Transpose(x); Transpose(first)", since=1, shared=("first",))
def transposes(match: Match) -> Rewrite | str | None:
    first, second = match.attribute("perm", of="first"), match.attribute("perm")
    backwards = list(range(len(first or second or ())))[::-1]
    first, second = first or backwards, second or backwards
    if sorted(first) != sorted(second) or sorted(first) != backwards[::-1]:
        return None
    perm = [first[axis] for axis in second]
    return match["x"] if perm == sorted(perm) else Rewrite("Transpose", [match["x"]], {"perm": perm})


@LAYOUTS.add("Round trips of Cast removed", "first = Cast(x); Cast(first)", shared=("first",))
def casts(match: Match) -> str | None:
    source, between = match.element("x"), match.attribute("to", of="first")
    return match["x"] if match.attribute("to") == source and between in _WIDER.get(source, ()) else None


def _stored_target(source: Shape | None, result: Shape) -> list[int] | None:
    """A constant target that gives `result`. A -1 stands only beside fixed sizes: a 0 there would leave it open."""
    target = [
        size if isinstance(size, int) and size > 0 else 0 if size is not None and size == _at(source, axis) else -1
        for axis, size in enumerate(result)
    ]
    return target if -1 not in target or (target.count(-1) == 1 and 0 not in target) else None


def _at(shape: Shape | None, axis: int) -> Dim:
    return shape[axis] if shape and axis < len(shape) else None


def _reshape(match: Match, target: list[int]) -> Rewrite:
    like = match.root if match.root.op_type == "Reshape" else None
    return Rewrite("Reshape", [match["x"], np.array(target, np.int64)], {"allowzero": None}, like)


RESHAPED = "(Reshape | Flatten | Squeeze | Unsqueeze)(x, ...)"


@LAYOUTS.add(
    "Consecutive Reshapes merged", f"first = {RESHAPED}; Reshape(first, const(target))", since=5, shared=("first",)
)
def reshapes(match: Match) -> Rewrite | str | None:
    if match.array("target").all():
        return Rewrite("Reshape", [match["x"], match["target"]], like=match.root)
    return reshape_chain(match)


@LAYOUTS.add("Consecutive Reshapes merged", f"(Flatten | Squeeze | Unsqueeze)({RESHAPED}, ...)", since=5)
def reshape_chain(match: Match) -> Rewrite | None:
    result = match.shape("result")
    target = None if result is None else _stored_target(match.shape("x"), result)
    return None if target is None else _reshape(match, target)


@LAYOUTS.add("Reshape targets made constant", "Reshape(x, target)", since=5)
def computed_target(match: Match) -> Rewrite | str | None:
    if find_constant(match.root.scope, match["target"]):
        return None
    items = match.context.items(match.root.scope, match["target"])
    if items and not match.attribute("allowzero"):
        source = match.shape("x")
        copied = [0 if isinstance(item, str) and item == _at(source, k) else item for k, item in enumerate(items)]
        if all(isinstance(item, int) for item in copied):
            return _reshape(match, [int(item or 0) for item in copied])
    return reshape_chain(match)
