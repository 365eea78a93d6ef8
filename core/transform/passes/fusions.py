"""Several nodes that one operator can stand for."""

import numpy as np
from onnx import TensorProto

from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import Array
from onnxlens.core.patterns.idioms import activations
from onnxlens.core.transform.passes.matching import Match, Patterns, Rewrite

FUSIONS = Patterns()
TANH_GELU = Patterns()  # on request: runtimes round it differently, which a vocoder's phases amplify
_FLOATS = (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.BFLOAT16)  # fused kernels sum doubles in float32

_CONV = "conv = (Conv | ConvTranspose)(x, const(w), const(b) | None)"


def _scaled_conv(match: Match, factor: Array | None, shift: Array) -> Rewrite | None:
    """The convolution with `factor * y + shift` on each output channel taken into its weights."""
    conv, scope = match.node("conv"), match.root.scope
    stored = find_constant(scope, match["w"])
    assert stored is not None
    transposed, groups = conv.op_type == "ConvTranspose", match.attribute("group", of="conv")
    if len(stored.shape) < 3 or groups < 1 or stored.shape[0] % groups:
        return None
    channels = stored.shape[1] * groups if transposed else stored.shape[0]
    if any(each.size not in (1, channels) for each in (shift, *([] if factor is None else [factor]))):
        return None
    bias = match.array("b").astype(np.float64) if match["b"] else np.zeros(channels)
    dtype, weight = stored.elements(0, 0).dtype, match["w"]
    results = [(bias if factor is None else bias * factor) + shift]
    if factor is not None:
        home = scope.home(weight)
        is_shared = home is not scope or len(scope.consumers[weight]) > 1 or weight in scope.outputs
        if is_shared and stored.byte_size > match.context.max_growth:
            return None
        per_group = np.broadcast_to(factor, channels).reshape(groups, *((1, -1) if transposed else (-1, 1)), 1)
        grouped = stored.array().reshape(groups, stored.shape[0] // groups, stored.shape[1], -1)
        results.insert(0, (grouped * per_group).reshape(stored.shape))
    results = [each.astype(dtype) for each in results]
    if not all(np.isfinite(each).all() for each in results):
        return None
    return Rewrite(conv.op_type, [match["x"], *[weight] * (factor is None), *results], like=conv)


@FUSIONS.add(
    "BatchNormalization fused into Conv",
    f"{_CONV}; BatchNormalization(conv, const(scale), const(bias), const(mean), const(variance))",
)
def conv_with_batch_norm(match: Match) -> Rewrite | None:
    if any(match.root.outputs[1:]) or match.attribute("training_mode") or not match.attribute("spatial", 1):
        return None
    scale, bias, mean, variance = (match.array(k).astype(np.float64).ravel() for k in range(1, 5))
    factor = scale / np.sqrt(variance + match.attribute("epsilon"))
    return _scaled_conv(match, factor, bias - mean * factor)


@FUSIONS.add("Add or Mul fused into Conv", f"{_CONV}; (Add | Mul)(conv, const(operand))")
def conv_with_arithmetic(match: Match) -> Rewrite | None:
    rank, shape = len(match.shape("w") or ()), match.shape("operand") or ()
    if len(shape) > rank or any(size != 1 for axis, size in enumerate(shape, rank - len(shape)) if axis != 1):
        return None
    operand = match.array("operand").astype(np.float64).ravel()
    return _scaled_conv(match, *((None, operand) if match.root.op_type == "Add" else (operand, np.zeros(1))))


@FUSIONS.add("Pad fused into Conv", "pad = Pad(x, ...); Conv(pad, ...)")
def pad_with_conv(match: Match) -> Rewrite | None:
    pads, value = match.operand(1, "pads", of="pad"), match.operand(2, "value", of="pad")
    if not pads or value is None or any(value) or min(pads) < 0 or any(match.node("pad").inputs[3:]):
        return None
    before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
    if match.attribute("mode", of="pad") != "constant" or any(before[:2] + after[:2]):
        return None
    if match.attribute("auto_pad") not in ("NOTSET", "VALID"):
        return None
    added = before[2:] + after[2:]
    total = [a + b for a, b in zip(added, match.attribute("pads") or [0] * len(added), strict=True)]
    return Rewrite("Conv", [match["x"], *match.root.inputs[1:]], {"pads": total, "auto_pad": None}, match.root)


@FUSIONS.add("MatMul and Add fused into Gemm", "product = a @ b; product + c")
def matmul_with_add(match: Match) -> Rewrite | None:
    a, b, c = (match.shape(key) for key in "abc")
    if a is None or b is None or c is None or (len(a), len(b)) != (2, 2) or len(c) > 2:
        return None
    fits = all(size == 1 or (size is not None and size == to) for size, to in zip(c[::-1], (b[1], a[0]), strict=False))
    sources = [producer.op_type for key in "ab" if (producer := match.root.scope.producer(match[key]))]
    if not fits or match.element("a") not in (*_FLOATS, TensorProto.DOUBLE) or "DequantizeLinear" in sources:
        return None
    return Rewrite("Gemm", [match[key] for key in "abc"], like=match.node("product"))


_SCALED = """mean = ReduceMean(x)
centred = x - mean
variance = ReduceMean(centred**2 | centred * centred)
centred / Sqrt(variance + const(epsilon)) * const(scale)"""


@FUSIONS.add("LayerNormalization fused", f"{_SCALED} + const(bias)", _SCALED, since=17)
def layer_norm(match: Match) -> Rewrite | None:
    shape, axes = match.shape("x"), match.operand(1, "axes", of="mean")
    if not shape or not axes or axes != match.operand(1, "axes", of="variance") or match.element("x") not in _FLOATS:
        return None
    if sorted(axis % len(shape) for axis in axes) != list(range(len(shape) - len(axes), len(shape))):
        return None
    if not all(match.attribute("keepdims", of=each) for each in ("mean", "variance")):
        return None
    operands, epsilon = [key for key in ("scale", "bias") if match[key]], match.array("epsilon")
    if (
        any(match.shape(key) != shape[-len(axes) :] for key in operands)
        or epsilon.size != 1
        or epsilon.ndim > len(shape)
    ):
        return None
    attributes = {"axis": -len(axes), "epsilon": float(epsilon.item())}
    return Rewrite("LayerNormalization", [match[key] for key in ("x", *operands)], attributes)


@FUSIONS.add("Gelu fused", activations.ERF_GELU, since=20)
def gelu(match: Match) -> Rewrite | None:
    return Rewrite("Gelu", [match["x"]]) if match.element("x") in _FLOATS else None


@TANH_GELU.add("Gelu fused", activations.TANH_GELU, since=20)
def tanh_gelu(match: Match) -> Rewrite | None:
    return Rewrite("Gelu", [match["x"]], {"approximate": "tanh"}) if match.element("x") in _FLOATS else None
