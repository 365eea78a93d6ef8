"""The type of a value, as a small immutable record."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from onnx import TypeProto

from onnxlens.core.graph.elements import element_name
from onnxlens.core.graph.text import text

Dim = int | str | None
Shape = tuple[Dim, ...]
Kind = Literal["tensor", "sparse_tensor", "sequence", "optional", "map", "opaque", "unknown"]


@dataclass(frozen=True, slots=True)
class ValueType:
    kind: Kind = "tensor"
    element: int = 0  # of a tensor, or of a map's keys; 0 if unknown
    shape: Shape | None = None  # None for an unknown rank
    inner: "ValueType | None" = None  # what a sequence, optional or map holds

    def __str__(self) -> str:
        if self.kind in ("tensor", "sparse_tensor"):
            dims = "" if self.shape is None else shape_text(self.shape)
            return f"{'sparse ' if self.kind == 'sparse_tensor' else ''}{element_name(self.element)}{dims}"
        if self.kind == "map":
            return f"map<{element_name(self.element)}, {self.inner or '?'}>"
        if self.kind in ("sequence", "optional"):
            return f"{self.kind}<{self.inner or '?'}>"
        return "opaque" if self.kind == "opaque" else "?"


UNKNOWN = ValueType("unknown")


def dim_text(dim: Dim) -> str:
    return "?" if dim is None else str(dim)


def type_from_proto(proto: TypeProto) -> ValueType:
    match proto.WhichOneof("value"):
        case "tensor_type":
            return ValueType("tensor", proto.tensor_type.elem_type, _shape(proto.tensor_type))
        case "sparse_tensor_type":
            return ValueType("sparse_tensor", proto.sparse_tensor_type.elem_type, _shape(proto.sparse_tensor_type))
        case "sequence_type":
            return ValueType("sequence", inner=type_from_proto(proto.sequence_type.elem_type))
        case "optional_type":
            return ValueType("optional", inner=type_from_proto(proto.optional_type.elem_type))
        case "map_type":
            return ValueType("map", proto.map_type.key_type, inner=type_from_proto(proto.map_type.value_type))
        case "opaque_type":
            return ValueType("opaque")
    return UNKNOWN


def _shape(tensor: TypeProto.Tensor | TypeProto.SparseTensor) -> Shape | None:
    if not tensor.HasField("shape"):
        return None
    # Some exporters write -1 or "?" for a dimension that they do not know.
    dims = (dim.dim_value if dim.HasField("dim_value") else text(dim.dim_param) for dim in tensor.shape.dim)
    return tuple(None if dim in ("", "?") or (isinstance(dim, int) and dim < 0) else dim for dim in dims)


def type_to_proto(value_type: ValueType) -> TypeProto:
    proto = TypeProto()
    inner = type_to_proto(value_type.inner) if value_type.inner else TypeProto()
    match value_type.kind:
        case "tensor" | "sparse_tensor":
            tensor = proto.tensor_type if value_type.kind == "tensor" else proto.sparse_tensor_type
            tensor.elem_type = value_type.element
            if value_type.shape is not None:
                tensor.shape.SetInParent()
                for size in value_type.shape:
                    dim = tensor.shape.dim.add()
                    if isinstance(size, str):
                        dim.dim_param = size
                    elif size is not None:
                        dim.dim_value = size
        case "sequence":
            proto.sequence_type.elem_type.CopyFrom(inner)
        case "optional":
            proto.optional_type.elem_type.CopyFrom(inner)
        case "map":
            proto.map_type.key_type = value_type.element
            proto.map_type.value_type.CopyFrom(inner)
        case "opaque":
            proto.opaque_type.SetInParent()
    return proto


def shape_text(shape: Iterable[Dim]) -> str:
    return f"[{', '.join(map(dim_text, shape))}]"


def is_static(shape: Iterable[Dim] | None) -> bool:
    return shape is not None and all(isinstance(size, int) for size in shape)


def static_sizes(shape: Iterable[Dim]) -> list[int]:
    """Those that are numbers: all of them, if the shape is static."""
    return [size for size in shape if isinstance(size, int)]


def types_differ(a: ValueType, b: ValueType) -> bool:
    if "unknown" in (a.kind, b.kind) or {a.kind, b.kind} == {"tensor", "sparse_tensor"}:
        return False
    if a.kind != b.kind or (a.element and b.element and a.element != b.element):
        return True
    return bool(a.inner and b.inner and types_differ(a.inner, b.inner))
