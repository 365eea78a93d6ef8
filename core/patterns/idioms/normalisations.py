"""LayerNorm, RMSNorm and L2Norm."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from onnxlens.core.errors import EditError
from onnxlens.core.graph.types import is_static
from onnxlens.core.patterns.idiom import Computed, Idiom
from onnxlens.core.patterns.idioms.reading import (
    FLOATS,
    FUSABLE,
    HALVES,
    axes_of,
    for_opset,
    from_the_end,
    is_weight,
    may_equal,
    reduced_axes,
    same_shape,
    scalar,
)
from onnxlens.core.patterns.match import Arguments, Match


def _axes(given: Arguments) -> list[int]:
    if (axes := from_the_end(given.plain("axes"), given.shape("x"))) is None:
        raise EditError("The axes must be distinct axes of x, and negative if its rank is not known.")
    return axes


def _written_axes(given: Arguments) -> list[int]:
    return for_opset(given, _axes(given), len(given.shape("x") or ()))


def _define(given: Arguments, is_centred: bool) -> str:
    """Halves are normalised in float32, as ONNX's operators do, since their squares overflow."""
    axes, element = _written_axes(given), given.element("x")
    lines = ["x = Cast(x, to=float32)"] * (element in HALVES)
    lines += [f"x = x - ReduceMean(x, axes={axes})"] * is_centred
    lines += [f"x = x / Sqrt(ReduceMean(x**2, axes={axes}) + epsilon)"]
    lines += [f"x = Cast(x, to={element})"] * (element in HALVES)
    return "\n".join([*lines, "x" + " * scale" * given.has("scale") + " + bias" * given.has("bias")])


def _fuse(given: Arguments, operator: str, since: int) -> str | None:
    axes, shape = _axes(given), given.shape("x")
    if given.opset < since or axes[0] != -len(axes) or given.element("x") not in FUSABLE:
        return None
    sizes = list(shape[axes[0] :]) if shape and is_static(shape[axes[0] :]) else f"Shape(x, start={axes[0]})"
    scale = "scale" if given.has("scale") else f"Expand(CastLike(1.0, x), {sizes})"
    return f"{operator}(x, {scale}{', bias' * given.has('bias')}, axis={axes[0]}, epsilon=epsilon)"


LAYER_NORM = Idiom(
    "LayerNorm",
    "(x - mean) / sqrt(variance + epsilon) * scale + bias, over the axes.",
    ("x", "scale", "bias"),
    partial(_define, is_centred=True),
    partial(_fuse, operator="LayerNormalization", since=17),
    optional=2,
    settings={"axes": [-1], "epsilon": 1e-5},
    category="normalization",
)
RMS_NORM = Idiom(
    "RMSNorm",
    "x / sqrt(mean(x * x) + epsilon) * scale, over the axes.",
    ("x", "scale"),
    partial(_define, is_centred=False),
    partial(_fuse, operator="RMSNormalization", since=23),
    optional=1,
    settings={"axes": [-1], "epsilon": 1e-5},
    category="normalization",
)


def _mean(value: str) -> str:
    """tf2onnx pools where it can, and Paddle multiplies by 1."""
    return f"(ReduceMean({value}, keepdims=1) | GlobalAveragePool({value}) | ReduceMean({value}, keepdims=1) * 1)"


def _square(value: str) -> str:
    return f"({value}**2 | {value} * {value})"


def _larger(a: str, b: str) -> str:
    return f"(Max({a}, {b}) | Max({b}, {a}))"


_DIVIDED = """padded = variance + const(epsilon)
root = Sqrt(padded)
inverse = Reciprocal(root) | 1 / root | padded**-0.5
normal = centred / root | centred * inverse
"""
# The variance may have a mean of its own. TensorFlow corrects it by the mean of the deviations, which is 0 but for
# rounding, and dynamo takes its axis away and puts it back.
_STANDARD = f"""mean = {_mean("x")}
centred = x - mean
deviation = x - {_mean("x")}
squares = {_square("deviation")}
drift = {_mean("deviation")}
spread = {_mean("squares")}
difference = spread - {_square("drift")} | {_mean(_square("x"))} - {_square("mean")}
restored = Reshape(ReduceMean(squares, keepdims=0), _)
variance = spread | difference | {_larger("difference", "0")} | restored | Expand(restored, _)
{_DIVIDED}"""
_ROOT_MEAN_SQUARE = f"centred = x\nvariance = {_mean(_square('x'))}\n{_DIVIDED}"
_SCALED = "normal * scale | centred * (inverse * scale) | (centred * scale) / root"
_WIDENED = "x = Cast(narrow, to=float32)\n"


@LAYER_NORM.spelled("LayerNormalization(x, scale, bias | None, axis=axis, epsilon=epsilon)")
@RMS_NORM.spelled("(RMSNormalization | SimplifiedLayerNormalization)(x, scale, axis=axis, epsilon=epsilon)")
def _operator(match: Match) -> Mapping[str, Any] | None:
    first = from_the_end(match.plain("axis"), match.shape("x"))
    if not first or match.number("epsilon") is None or len({match.element("x"), match.element("scale")} - {0}) > 1:
        return None
    return {"axes": list(range(first[0], 0))}


@LAYER_NORM.spelled(
    f"{_STANDARD}scaled = {_SCALED}\nfactor = inverse * scale\n"
    "scaled + bias | normal + bias | x * factor + (bias - mean * factor) | scaled | normal",
    f"{_WIDENED}{_STANDARD}back = Cast(normal)\nback * scale + bias | back * scale | back + bias | back",
)
@RMS_NORM.spelled(
    f"{_ROOT_MEAN_SQUARE}{_SCALED} | normal", f"{_WIDENED}{_ROOT_MEAN_SQUARE}back = Cast(normal)\nback * scale | back"
)
def _in_parts(match: Match) -> Mapping[str, Any] | None:
    axes, epsilon = reduced_axes(match), scalar(match, "epsilon", "x")
    if axes is None or epsilon is None or (not match.has("mean") and _is_centred(match, axes)):
        return None
    if not all(_is_per_element(match, name, axes) for name in ("scale", "bias") if match.has(name)):
        return None
    if match.has("restored") and not all(
        same_shape(match.shape(name), match.shape("mean")) for name in ("restored", "variance")
    ):
        return None
    if not match.has("narrow"):
        return {"axes": axes, "epsilon": epsilon}
    is_round_trip = match.element("narrow") == match.element("back") in HALVES
    return {"x": Computed("narrow"), "axes": axes, "epsilon": epsilon} if is_round_trip else None


def _is_centred(match: Match, axes: list[int]) -> bool:
    """Whether x has just lost its mean. What looks like an RMSNorm is then the second half of a LayerNorm."""
    node = match.node("x")
    if node is None or node.op_type != "Sub" or len(node.inputs) != 2:
        return False
    mean = next((each for each, _ in match.operands.producers(match.scope, node.inputs[1])[-1:]), None)
    if mean is None or mean.op_type not in ("ReduceMean", "GlobalAveragePool") or not mean.inputs:
        return False
    return match.operands.same(match.scope, node.inputs[0], mean.inputs[0]) and axes_of(match, mean) == axes


def _is_per_element(match: Match, name: str, axes: list[int]) -> bool:
    """A weight with one number for each place along the axes. Any other factor or term belongs to what follows."""
    shape, whole = match.shape(name), match.shape("x") or (None,) * -axes[0]
    if shape is None or not -axes[0] <= len(shape) <= len(whole) or not is_weight(match, name):
        return False
    return all(may_equal(shape[k], whole[k]) if k in axes else shape[k] == 1 for k in range(-len(shape), 0))


def _define_l2(given: Arguments) -> str:
    length = f"ReduceL2(x, axes={_written_axes(given)})"
    if (epsilon := given.number("epsilon") or 0) < 0:
        raise EditError("L2Norm's epsilon cannot be negative.")
    if epsilon:
        return f"x / Max({length}, epsilon)"
    return (
        f"length = {length}\nWhere(Cast(length, to=bool), x / length, 0)" if given.plain("guarded") else f"x / {length}"
    )


def _fuse_l2(given: Arguments) -> str | None:
    """The operator has no epsilon."""
    axes = _axes(given)
    fits = len(axes) == 1 and not given.number("epsilon") and given.element("x") in FLOATS
    return f"LpNormalization(x, axis={axes[0]}, p=2)" if fits else None


L2_NORM = Idiom(
    "L2Norm",
    "x / max(length, epsilon), over the axes. With guarded=1, a length of 0 gives zeros and not NaN.",
    ("x",),
    _define_l2,
    _fuse_l2,
    lambda given: "" if given.plain("guarded") else "LpNormalization gives zeros for a length of 0, and not NaN.",
    settings={"axes": [-1], "epsilon": 0.0, "guarded": 0},
    choices={"guarded": (0, 1)},
    aliases=("L2Normalization",),
    category="normalization",
)
_TOTAL = f"total = ReduceSum({_square('x')} | Abs(x) ** 2, keepdims=1) | ReduceSumSquare(x, keepdims=1)\n"
_LENGTH = f"{_TOTAL}length = ReduceL2(x, keepdims=1) | Sqrt(total) | total**0.5\n"
_NO_LIMIT = "None | 3.4028234663852886e38"  # before opset 11, Clip's default is the largest float


@L2_NORM.spelled("LpNormalization(x, axis=axis, p=2)")
def _l2_operator(match: Match) -> Mapping[str, Any] | None:
    axes = from_the_end(match.plain("axis"), match.shape("x"))
    return {"axes": axes, "guarded": 1} if axes else None


@L2_NORM.spelled(
    f"{_LENGTH}kept = Cast(length, to=bool)\nWhere(kept, x / length, 0)",
    f"{_LENGTH}floored = Clip(length, const(epsilon), {_NO_LIMIT}) | {_larger('length', 'const(epsilon)')} | length\n"
    "spread = Expand(floored, Shape(x, start=0, end=None) | sizes)\nx / (floored | spread) | x * Reciprocal(floored)",
    f"{_TOTAL}root = Sqrt({_larger('total', 'const(squared)')})\nx * (Reciprocal(root) | 1 / root) | x / root",
    # tf.norm keeps the root away from 0, for the sake of its gradient.
    f"{_TOTAL}empty = Equal(total, 0)\nzeros = ConstantOfShape(_, value=0)\n"
    f"root = Sqrt({_larger('total', '2.0**-126')})\nx / (Cast(empty) * zeros + root * Cast(Not(empty)))",
)
def _l2_in_parts(match: Match) -> Mapping[str, Any] | None:
    axes, name = reduced_axes(match), "squared" if match.has("squared") else "epsilon"
    epsilon = scalar(match, name, "x") if match.has(name) else 0.0
    if axes is None or epsilon is None or epsilon < 0 or match.element("x") not in FLOATS:
        return None
    if match.has("sizes") and not same_shape(match.shape("spread"), match.shape("x")):
        return None
    if match.has("zeros") and not same_shape(match.shape("zeros"), match.shape("total")):
        return None
    return {"axes": axes, "epsilon": epsilon**0.5 if name == "squared" else epsilon, "guarded": int(match.has("kept"))}
