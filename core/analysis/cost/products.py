"""The multiply-accumulates of one node: those of its matrix products and convolutions, and no others."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import ValueType
from onnxlens.core.operators.registry import schema_of
from onnxlens.core.scene.categories import category

Sizes = tuple[int, ...]


class UncountableError(Exception):
    """Its message is why, as a clause."""


@dataclass(frozen=True)
class Site:
    node: GraphNode
    type_of: Callable[[str], ValueType]

    def _sizes(self, name: str) -> Sizes:
        shape = self.type_of(name).shape if name else None
        sizes = tuple(size for size in shape or () if isinstance(size, int))
        if shape is None or len(sizes) != len(shape):
            raise UncountableError("a size is not known")
        return sizes

    def has(self, position: int) -> bool:
        return any(self.node.inputs[position : position + 1])

    def given(self, position: int) -> Sizes:
        return self._sizes(self.node.inputs[position])

    def made(self, position: int = 0) -> Sizes:
        return self._sizes(self.node.outputs[position])

    def number(self, name: str, default: int = 0) -> int:
        attribute = self.node.attribute(name)
        if attribute is not None and attribute.ref_attr_name:
            raise UncountableError(f"its {name} depends on the caller")
        return default if attribute is None else attribute.i


def _convolution(weight: int) -> Callable[[Site], int]:
    return lambda site: math.prod(site.made()) * math.prod(site.given(weight)[1:])


def _matrices(site: Site) -> int:
    left = site.given(0)
    return math.prod(site.made()) * left[-2 if site.number("transA") and len(left) > 1 else -1]


def _einsum(site: Site) -> int:
    attribute = site.node.attribute("equation")
    terms = text(attribute.s if attribute else "").replace(" ", "").partition("->")[0].split(",")
    if len(terms) > 2:
        raise UncountableError("the cost of three or more operands depends on their order")
    sizes: dict[str | int, int] = {}
    for position, term in enumerate(terms):
        shape, (head, _, tail) = site.given(position), term.partition("...")
        labels: list[str | int] = [*head, *range(len(head) + len(tail) - len(shape), 0), *tail]
        for label, size in zip(labels, shape, strict=True):
            sizes[label] = size if sizes.get(label, 1) == 1 else sizes[label]
    return math.prod(sizes.values()) if len(terms) == 2 else 0


def _recurrent(site: Site) -> int:
    return math.prod(site.given(0)[:2]) * (math.prod(site.given(1)) + math.prod(site.given(2)))


def _attention(site: Site) -> int:
    """Scores and their use, for every query and key: what a mask leaves out is counted too."""
    query, key = site.given(0), site.given(1)
    keys = key[-2] + (site.given(4)[-2] if site.has(4) else 0)
    return keys * (math.prod(query) + math.prod(site.made()))


def _fused_attention(site: Site) -> int:
    (batch, length, width), projected = site.given(0), site.given(1)[1]
    past, values = 8 if site.node.op_type == "QAttention" else 4, site.made()[-1]
    keys = length + (site.given(past)[-2] if site.has(past) else 0)
    return batch * length * (width * projected + keys * ((projected - values) // 2 + values))


def _heads(past: int) -> Callable[[Site], int]:
    def count(site: Site) -> int:
        keys = site.given(0)[1] if not site.has(1) else (key := site.given(1))[2 if len(key) == 4 else 1]
        queries = site.given(0) if site.has(1) else site.made()
        return (keys + (site.given(past)[2] if site.has(past) else 0)) * (math.prod(queries) + math.prod(site.made()))

    return count


def _linear_model(site: Site) -> int:
    attribute, shape = site.node.attribute("coefficients"), site.given(0)
    return (shape[0] if len(shape) > 1 else 1) * len(attribute.floats if attribute else ())


_MATRICES = "MatMul MatMulInteger QLinearMatMul Gemm"
_RUNTIME_MATRICES = """FusedGemm QGemm FusedMatMul TransposeMatMul MatMulNBits MatMulBnb4 DynamicQuantizeMatMul
    MatMulIntegerToFloat MatMulInteger16 GemmFastGelu"""
_RULES: dict[str, dict[str, Callable[[Site], int]]] = {
    "": {
        **dict.fromkeys(_MATRICES.split(), _matrices),
        **dict.fromkeys(("Conv", "ConvInteger", "DeformConv"), _convolution(1)),
        **dict.fromkeys(("LSTM", "GRU", "RNN"), _recurrent),
        "QLinearConv": _convolution(3),
        "ConvTranspose": lambda site: math.prod(site.given(0)) * math.prod(site.given(1)[1:]),
        "Einsum": _einsum,
        "Attention": _attention,
    },
    "ai.onnx.ml": dict.fromkeys(("LinearClassifier", "LinearRegressor"), _linear_model),
    "com.microsoft": {
        **dict.fromkeys(_RUNTIME_MATRICES.split(), _matrices),
        **dict.fromkeys(("Attention", "QAttention"), _fused_attention),
        "FusedConv": _convolution(1),
        "QLinearConv": _convolution(3),
        "DynamicQuantizeLSTM": _recurrent,
        "MultiHeadAttention": _heads(6),
        "GroupQueryAttention": _heads(3),
    },
}
_WITHOUT_PRODUCTS = re.compile(r"TreeEnsemble.*|.*RotaryEmbedding|QLinear(Add|Mul|Concat|Where|ReduceMean)|BiasAdd")
_WITH_PRODUCTS = re.compile(r"DFT|STFT|Det|Gradient|.*Gemm.*")


def products(site: Site) -> int:
    """Raises UncountableError."""
    node = site.node
    if rule := _RULES.get(node.domain, {}).get(node.op_type):
        try:
            return rule(site)
        except (IndexError, ValueError):
            raise UncountableError("its inputs do not fit the operator") from None
    schema, kind = schema_of(node), category(node.op_type, node.domain)
    plain = kind not in ("layer", "attention", "custom") or (kind == "custom" and node.domain == "ai.onnx.ml")
    described = schema is not None and schema.source != "custom" and not _WITH_PRODUCTS.fullmatch(node.op_type)
    if described and (plain or _WITHOUT_PRODUCTS.fullmatch(node.op_type)):
        return 0
    raise UncountableError("there is no rule for this operator")
