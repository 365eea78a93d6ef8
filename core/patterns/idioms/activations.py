"""Activations that exporters spell in several nodes."""

from collections.abc import Mapping
from typing import Any

from onnxlens.core.patterns.idiom import Idiom, always
from onnxlens.core.patterns.match import Arguments, Match

_ERF = "Erf(x / 2**0.5 | x * 0.5**0.5)"
_TANH = "Tanh((x + (x**3 | x * (x * x)) * 0.044715) * 0.7978845608028654)"  # that is the root of 2 / pi


def _gelus(step: str) -> str:
    """x * (1 + step) / 2, in each order that exporters write it."""
    return f"rise = {step} + 1\n(x * rise) * 0.5 | (x * 0.5) * rise | x * (rise * 0.5)"


ERF_GELU, TANH_GELU = _gelus(_ERF), _gelus(_TANH)


def _define_gelu(given: Arguments) -> str:
    if given.plain("approximate") == "tanh":
        return "x * (Tanh((x + x * (x * x) * 0.044715) * 0.7978845608028654) + 1) * 0.5"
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
GELU.spelled("ai.onnx.Gelu(x, approximate=approximate)", "com.microsoft.Gelu(x)", ERF_GELU)(always)


@GELU.spelled(TANH_GELU, "com.microsoft.FastGelu(x)")
def _tanh_form(match: Match) -> Mapping[str, Any]:
    return {"approximate": "tanh"}


SILU = Idiom(
    "SiLU",
    "x times its sigmoid, also called Swish.",
    ("x",),
    lambda given: "x * Sigmoid(x)",
    lambda given: "Swish(x)" if given.opset >= 24 else None,
)
SILU.spelled("x * Sigmoid(x)", "Swish(x, alpha=1)")(always)
