"""Numbers, shapes and types, written short enough for a picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto

from onnxlens.core.errors import Error
from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.tensors import Tensor, TensorStore
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import Dim, dim_text
from onnxlens.core.operators.attributes import FIELDS, ITEM_KINDS, attribute_kind
from onnxlens.core.wording import count, one_line

_SPELLED_OUT = 6  # elements
_ELEMENT_ATTRIBUTES = ("to", "dtype", "output_dtype")


def short_number(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, str | bytes):
        return one_line(text(value), 60)
    if isinstance(value, int):
        return {2**63 - 1: "int64 max", 1 - 2**63: "-int64 max", -(2**63): "int64 min"}.get(value, str(value))
    return f"{value:.5g}"


def amount(number: int) -> str:
    """'950', '22.6M'."""
    for unit, size in (("T", 10**12), ("B", 10**9), ("M", 10**6), ("K", 10**3)):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{unit}"
    return str(number)


def shape_text(shape: Sequence[Dim]) -> str:
    return "×".join(map(dim_text, shape)) if shape else "scalar"


def short_element(code: int) -> str:
    """'f32', 'i64'."""
    return element_name(code).replace("float", "f").replace("uint", "u").replace("int", "i")


def tensor_text(tensor: Tensor, any_rank: bool = False) -> str:
    """A small tensor's values, or a larger one's shape in angle brackets. `any_rank` is for beside its shape."""
    if (any_rank or len(tensor.shape) <= 1) and 0 <= tensor.size <= _SPELLED_OUT:
        try:
            items = [short_number(item) for item in tensor.array().reshape(-1).tolist()]
        except Error:
            return "unreadable"
        spelled = f"[{', '.join(items)}]" if tensor.shape else items[0]
        if len(spelled) <= 26 or len(items) == 1:
            return spelled
    return f"‹{shape_text(tensor.shape)}›"


def attribute_text(attribute: AttributeProto, store: TensorStore) -> str:
    """Costs the same for a list of three and a list of a million."""
    kind = attribute_kind(attribute)
    if attribute.ref_attr_name:
        return f"@{text(attribute.ref_attr_name)}"
    if kind not in FIELDS:
        return "?"
    stored = getattr(attribute, FIELDS[kind])
    if kind in (AttributeProto.INTS, AttributeProto.FLOATS, AttributeProto.STRINGS) and len(stored) <= 8:
        return f"[{', '.join(map(short_number, stored))}]"
    if kind in ITEM_KINDS:
        return f"‹{len(stored):,}›"
    if kind in (AttributeProto.TENSOR, AttributeProto.SPARSE_TENSOR):
        return tensor_text(store.tensor(stored))
    if kind == AttributeProto.GRAPH:
        return count(len(stored.node), "node")
    if kind == AttributeProto.INT and attribute.name in _ELEMENT_ATTRIBUTES:
        return element_name(stored)
    return "type" if kind == AttributeProto.TYPE_PROTO else short_number(stored)
