"""Activations that exporters spell in several nodes."""

from collections.abc import Mapping
from typing import Any

from onnx import TensorProto

from onnxlens.core.patterns.idiom import Idiom, always
from onnxlens.core.patterns.idioms.reading import FLOATS
from onnxlens.core.patterns.match import Arguments, Match

_ERF = "Erf(x / 2**0.5 | x * 0.5**0.5)"
_ROOT = 0.7978845608028654  # of 2 / pi
_CUBIC = "(x**3 | x * (x * x)) * 0.044715"
_SQUARE = "((x * 0.044715) * x | (x**2 | x * x) * 0.044715)"
_TANH = f"Tanh((x + {_CUBIC}) * {_ROOT} | (x * {_ROOT}) * ({_SQUARE} + 1))"


def _gelus(step: str) -> str:
    """x * (1 + step) / 2, in each order that exporters write it."""
    halved = "(x * rise) * 0.5 | (x * rise) / 2 | (x * 0.5 | x / 2) * rise | x * (rise * 0.5 | rise / 2)"
    return f"step = {step}\nrise = step + 1\n{halved} | x * (step * 0.5 + 0.5)"


def hard_gate(x: str) -> str:
    """relu6(x + 3) / 6, as a pattern."""
    return f"(Clip({x} + 3, 0, 6) / 6 | Clip({x} + 3, 0, 6) * (1 / 6))"


ERF_GELU, TANH_GELU = _gelus(_ERF), _gelus(_TANH)


def _define_gelu(given: Arguments) -> str:
    if given.plain("approximate") == "tanh":
        return f"x * (Tanh((x + x * (x * x) * 0.044715) * {_ROOT}) + 1) * 0.5"
    return "x * (Erf(x / 2**0.5) + 1) * 0.5"


GELU = Idiom(
    "Gelu",
    "The Gaussian error linear unit. The tanh form is Gelu(x, approximate='tanh').",
    ("x",),
    _define_gelu,
    lambda given: "ai.onnx.Gelu(x, approximate=approximate)" if given.opset >= 20 else None,
    settings={"approximate": "none"},
    defining=("approximate",),
    choices={"approximate": ("none", "tanh")},
)
# TensorFlow now computes it with Erfc, which tf2onnx writes although ONNX has no such operator.
GELU.spelled(
    "ai.onnx.Gelu(x, approximate='none')", "com.microsoft.Gelu(x)", ERF_GELU, "(x * 0.5) * Erfc(-x * 0.5**0.5)"
)(always)


@GELU.spelled("ai.onnx.Gelu(x, approximate='tanh')", TANH_GELU, "com.microsoft.FastGelu(x)")
def _tanh_form(match: Match) -> Mapping[str, Any]:
    return {"approximate": "tanh"}


SILU = Idiom(
    "SiLU",
    "x times its sigmoid, also called Swish.",
    ("x",),
    lambda given: "x * Sigmoid(x)",
    lambda given: "Swish(x)" if given.opset >= 24 else None,
)
SILU.spelled(
    "x * Sigmoid(x)",
    "x * Sigmoid(x * 1)",
    "x / (Exp(-x) + 1)",
    "Swish(x, alpha=1)",
    "com.microsoft.QuickGelu(x, alpha=1)",
)(always)


def _define_hard_swish(given: Arguments) -> str:
    if given.element("x") == TensorProto.DOUBLE:  # an attribute holds a sixth only as a float32
        return "x * Clip(x + 3, 0, 6) / 6"
    return "x * HardSigmoid(x, alpha=1 / 6, beta=0.5)"


HARD_SWISH = Idiom(
    "HardSwish",
    "x * relu6(x + 3) / 6.",
    ("x",),
    _define_hard_swish,
    lambda given: "ai.onnx.HardSwish(x)" if given.opset >= 14 and given.element("x") != TensorProto.DOUBLE else None,
)
HARD_SWISH.spelled("ai.onnx.HardSwish(x)", "x * HardSigmoid(x, alpha=1 / 6, beta=0.5)")(always)


@HARD_SWISH.spelled(f"x * {hard_gate('x')}", "ramp = Clip(x + 3, 0, 6)\n(x * ramp) / 6 | (x * ramp) * (1 / 6)")
def _on_floats(match: Match) -> Mapping[str, Any] | None:
    """Integers would be rounded by the division."""
    return {} if match.element("x") in FLOATS else None


MISH = Idiom(
    "Mish",
    "x * tanh(softplus(x)).",
    ("x",),
    lambda given: "x * Tanh(Softplus(x))",
    lambda given: "ai.onnx.Mish(x)" if given.opset >= 18 else None,
)
# From 20 on, PyTorch takes x for its softplus. The tanh of both is 1, even as a double.
MISH.spelled(
    "ai.onnx.Mish(x)", "soft = Softplus(x) | Log(Exp(x) + 1)\nx * Tanh(soft | Where(Greater(x, 20), x, soft))"
)(always)
