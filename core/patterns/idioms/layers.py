"""Layers with weights: Linear, and squeeze-and-excitation."""

from collections.abc import Mapping
from typing import Any

from onnxlens.core.errors import EditError
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.types import Shape, is_static
from onnxlens.core.patterns.idiom import Computed, Idiom
from onnxlens.core.patterns.idioms.activations import hard_gate
from onnxlens.core.patterns.idioms.reading import (
    FLOATS,
    is_reshaped_to,
    is_weight,
    reduced_axes,
    same_shape,
)
from onnxlens.core.patterns.match import Arguments, Match


def _define_linear(given: Arguments) -> str:
    return "x @ w + bias" if given.has("bias") else "x @ w"


def _fuse_linear(given: Arguments) -> str | None:
    if len(given.shape("x") or ()) != 2 or given.element("x") not in FLOATS:
        return None
    if not given.has("bias") and given.opset < 11:
        return None
    return "Gemm(x, transposed, bias, transB=1)" if given.has("transposed") else "Gemm(x, w, bias)"


LINEAR = Idiom(
    "Linear",
    "x @ w + bias, where w is a weight of the shape [in, out].",
    ("x", "w", "bias"),
    _define_linear,
    _fuse_linear,
    optional=1,
    forms=("transposed",),
    category="layer",
)
_GEMM = "bias | None, alpha=1, beta=1, transA=0"


@LINEAR.spelled(
    f"Gemm(x, w, {_GEMM}, transB=0) | Gemm(x, transposed, {_GEMM}, transB=1)",
    # TensorFlow multiplies only matrices.
    "rows = Reshape(x, _)\nproduct = Reshape(rows @ w, _)\nproduct + bias | product",
    "product = x @ Transpose(transposed, perm=[1, 0] | None) | x @ w\nproduct + bias | product",
)
def _linear(match: Match) -> Mapping[str, Any] | None:
    stored = "transposed" if match.has("transposed") else "w"
    shape = match.shape(stored)
    if shape is None or len(shape) != 2 or not is_weight(match, stored):
        return None
    taken, given = shape[::-1] if stored == "transposed" else shape
    if match.has("bias") and not (match.shape("bias") in ((given,), (1, given)) and is_weight(match, "bias")):
        return None
    if match.has("rows"):
        whole = match.shape("x") or (None,)
        if not same_shape(whole[-1:], (taken,)) or not is_reshaped_to(match, "product", (*whole[:-1], given)):
            return None
    return {"w": Computed("Transpose(transposed)")} if stored == "transposed" else {}


_ACTIVATIONS = {
    "Relu": "Relu(hidden)",
    "SiLU": "hidden * Sigmoid(hidden)",
    "HardSwish": "hidden * HardSigmoid(hidden, alpha=1 / 6, beta=0.5)",
}


def _define_excitation(given: Arguments) -> str:
    rank, kernel = len(given.shape("x") or ()), len(given.shape("w1") or ())
    if rank < 3:
        raise EditError("SqueezeExcitation needs an x that is known to have 3 axes or more.")
    spatial = list(range(1, rank - 1) if given.plain("channels_last") else range(2, rank))
    is_direct = kernel == rank and not given.plain("channels_last")

    def layer(x: str, w: str, bias: str) -> str:
        return f"Conv({x}, {w}, {bias})" if kernel > 2 else f"{x} @ {w}" + f" + {bias}" * given.has(bias)

    pooled = "GlobalAveragePool(x)" if is_direct else f"ReduceMean(x, axes={spatial}, keepdims=0)"
    if kernel > 2 and not is_direct:
        pooled = f"Unsqueeze({pooled}, axes={list(range(2, kernel))})"
    scores = layer(f"({_ACTIVATIONS[given.plain('activation')]})", "w2", "b2")
    gate = f"Sigmoid({scores})" if given.plain("gate") == "Sigmoid" else f"HardSigmoid({scores}, alpha=slope, beta=0.5)"
    if not is_direct:
        gate = f"Unsqueeze({f'Flatten({gate})' if kernel > 2 else gate}, axes={spatial})"
    return f"hidden = {layer(pooled, 'w1', 'b1')}\nx * {gate}"


SQUEEZE_EXCITATION = Idiom(
    "SqueezeExcitation",
    "x times a gate for each channel, which two layers compute from the channels' means.",
    ("x", "w1", "w2", "b1", "b2"),
    _define_excitation,
    optional=2,
    settings={"activation": "Relu", "gate": "Sigmoid", "slope": 1 / 6, "channels_last": 0},
    choices={"activation": tuple(_ACTIVATIONS), "gate": ("Sigmoid", "HardSigmoid"), "channels_last": (0, 1)},
    aliases=("SqueezeExcite",),
    category="attention",
)
_MOVERS = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose")


def _moved(name: str, value: str) -> str:
    """A line for a value with one number for each channel, after up to two nodes that move its axes of size 1."""
    move = f"({' | '.join(_MOVERS)})"
    return f"{name}0 = {value}\n{name}1 = {move}({name}0, ...)\n{name} = {name}0 | {name}1 | {move}({name}1, ...)\n"


def _pointwise(x: str, n: int) -> str:
    """Paddle adds the bias in a node of its own."""
    plain = f"group=1, pads={[0] * 2} | {[0] * 4} | {[0] * 6}"
    return f"Conv({x}, w{n}, b{n} | None, {plain}) | Conv({x}, w{n}, {plain}) + added{n}"


def _dense(x: str, n: int) -> str:
    return f"Linear({x}, w{n}, b{n}) | Linear({x}, w{n})"


def _excitation(first: str, second: str) -> str:
    return (
        _moved("pooled", "(GlobalAveragePool | ReduceMean)(x)")
        + _moved("hidden", first)
        + "Relu_ = Relu(hidden)\nSiLU_ = SiLU(hidden)\nHardSwish_ = HardSwish(hidden)\n"
        + _moved("active", "Relu_ | SiLU_ | HardSwish_")
        + _moved("scores", second)
        + "smooth = Sigmoid(scores)\n"
        + _moved("gates", f"smooth | HardSigmoid(scores, alpha=slope, beta=0.5) | {hard_gate('scores')}")
        + "spread = Expand(gates, Shape(x, start=0, end=None) | sizes)\nx * (gates | spread)"
    )


@SQUEEZE_EXCITATION.spelled(
    _excitation(_pointwise("pooled", 1), _pointwise("active", 2)), _excitation(_dense("pooled", 1), _dense("active", 2))
)
def _excited(match: Match) -> Mapping[str, Any] | None:
    shape, axes = match.shape("x") or (), reduced_axes(match)
    rank, is_last = len(shape), axes == list(range(1 - len(shape), -1))
    if rank < 3 or not (is_last or axes == list(range(2 - rank, 0))):
        return None
    channels, ones = shape[-1 if is_last else 1], (1,) * (rank - 2)
    if not same_shape((match.shape("gates") or ())[1:], (*ones, channels) if is_last else (channels, *ones)):
        return None
    if match.has("sizes") and not same_shape(match.shape("spread"), shape):
        return None
    if not all(_keeps_channels(match, node) for call, node in match.operators.items() if call.op_type in _MOVERS):
        return None
    if not (_is_layer(match, "pooled", "hidden0", 1) and _is_layer(match, "active", "scores0", 2)):
        return None
    kernels = {len(match.shape(name) or ()) for name in ("w1", "w2")} - {0, 2}  # a matrix may be stored transposed
    if len(kernels) > 1 or (match.has("slope") and match.number("slope") is None):
        return None
    return {
        "activation": next(name for name in _ACTIVATIONS if match.has(f"{name}_")),
        "gate": "Sigmoid" if match.has("smooth") else "HardSigmoid",
        "channels_last": int(is_last),
        **{f"b{n}": Computed(f"Reshape(added{n}, [-1])") for n in (1, 2) if match.has(f"added{n}")},
    }


def _channels(shape: Shape | None) -> int | None:
    """Of a shape that has nothing but the batch, the channels and axes of size 1."""
    sizes = [size for size in (shape or ())[1:] if size != 1] or [1]
    return sizes[0] if shape and shape[1:] and len(sizes) == 1 and isinstance(sizes[0], int) else None


def _keeps_channels(match: Match, node: GraphNode) -> bool:
    if node.op_type == "Transpose" and (match.operands.setting(node, "perm").value or [1])[0] != 0:
        return False
    before, after = (_channels(match.operands.shape(match.scope, each[0])) for each in (node.inputs, node.outputs))
    return before is not None and before == after


def _is_layer(match: Match, source: str, result: str, n: int) -> bool:
    """Whether it mixes the channels, and does no more."""
    before, after, kernel = match.shape(source), match.shape(result), match.shape(f"w{n}") or ()
    axis = 1 if len(kernel) > 2 else -1
    if not (before and after) or (before[axis], after[axis]) != (_channels(before), _channels(after)):
        return False
    if match.has(f"added{n}"):
        wanted = (1, after[1], *kernel[2:])
        if match.shape(f"added{n}") not in (wanted, wanted[1:]) or not is_weight(match, f"added{n}"):
            return False
    return is_static(kernel) and all(size == 1 for size in kernel[2:])
