"""What kernels of several families share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import NodeProto, defs, helper

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.operators.attributes import FIELDS
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import WORTH_CHECKING, require_room
from onnxlens.core.operators.usage import refuse_type, without_shape
from onnxlens.core.operators.values import type_of_value

FLOAT32 = np.dtype(np.float32)
NARROW_FLOATS = frozenset(each.dtype for each in ELEMENTS.values() if "float" in each.name and each.bits < 32)


def plain(name: str, compute: Compute, domain: str = "") -> None:
    """Register a kernel that has no attributes."""
    builtin(name, domain=domain)(lambda node: compute)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or dtype in NARROW_FLOATS


def wide(array: Any) -> Any:
    """An array of floats narrower than float32 as float32; anything else as it is."""
    return array.astype(FLOAT32) if array is not None and array.dtype in NARROW_FLOATS else array


def widened(compute: Compute) -> Compute:
    """Compute half precision in float32, and round the results once, as a GPU does."""

    def compute_widened(first: Array, *others: Any) -> Any:
        dtype = first.dtype
        if dtype is FLOAT32 or dtype not in NARROW_FLOATS:
            return compute(first, *others)
        result = compute(first.astype(FLOAT32), *map(wide, others))
        if type(result) is tuple:
            return tuple(each.astype(dtype) if each is not None and each.dtype.kind == "f" else each for each in result)
        return result.astype(dtype)

    return compute_widened


def total(x: Array, axes: tuple[int, ...]) -> Array:
    """The sum, with the axes kept."""
    if axes == (x.ndim - 1,) and x.size > 4096 and x.shape[-1] <= 1024 and x.dtype.kind == "f":
        return np.asarray(np.einsum("...i->...", x))[..., None]  # faster; only long rows need the care of pairwise sums
    result: Array = np.add.reduce(x, axes, x.dtype, keepdims=True)
    return result


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies `index` to one axis."""
    return (*[slice(None)] * axis, index)


def scalar(array: Array, name: str) -> Any:
    if array.size != 1:
        raise ValueError(f"{name} must be a single value, and has {array.size}")
    return array.item()


def vector(array: Array, name: str) -> list[Any]:
    """A small tensor of rank 1 as a list."""
    if array.ndim != 1:
        raise ValueError(f"{name} must have rank 1")
    values: list[Any] = array.tolist()
    return values


def optional(inputs: Sequence[Any], count: int) -> list[Any]:
    """So many trailing inputs, with None for each that the node leaves off."""
    return [*inputs, *[None] * count][:count]


def from_the_front(indices: Array) -> Array:
    """Indices of an operator that does not let them count from the end, as NumPy would."""
    if indices.min(initial=0) < 0:
        raise IndexError(f"index {indices.min()} is negative")
    return indices


def rows_at(table: Array, indices: Array) -> Array:
    return table.take(from_the_front(indices), 0)


def require_rank(array: Array, name: str, *ranks: int) -> None:
    if array.ndim not in ranks:
        raise ValueError(f"{name} must have rank {' or '.join(map(str, ranks))}")


def require_broadcast_room(*arrays: Array) -> None:
    bound = 8
    for array in arrays:
        bound *= array.size
    if bound >= WORTH_CHECKING:
        require_room(np.broadcast(*arrays).shape, arrays[-1].itemsize)


def output_dtype(node: KernelNode, name: str) -> np.dtype[Any] | None:
    """The type that an attribute chooses for the output, if it is set or has a default."""
    if node.attribute(name) is None:
        return None
    dtype: np.dtype[Any] = node.dtype(name)
    require_output_type(node, dtype)
    return dtype


def require_output_type(node: KernelNode, dtype: np.dtype[Any]) -> None:
    made = without_shape(type_of_value(np.empty(0, dtype)))
    if node.schema and (refusal := refuse_type(node.schema, node.schema.outputs[0], made)):
        raise ValueError(f"its output would be {made}, {refusal}")


def with_attribute_inputs(node: KernelNode, until: int, compute: Compute, **attributes: Any) -> Compute:
    """Up to opset `until`, what are now inputs were attributes. Each keyword is one's accessor, in input order."""
    if node.opset > until:
        return compute
    values = [read(name, None) for name, read in attributes.items()]
    arrays = [None if value is None else np.array(value, np.int64 if value == [] else None) for value in values]
    return lambda data: compute(data, *arrays)


def borrowed(node: KernelNode) -> Compute:
    """The kernel of a rare operator, from onnx's reference code. Use it only where conformance cases cover that."""
    domain = node.schema.domain if node.schema else ""
    readers: dict[str, Any] = {"f": node.number, "i": node.integer, "s": node.string, "ints": node.integers}
    names = [f"input{position}" for position in range(len(node.inputs))]
    proto = NodeProto(op_type=node.op_type, domain=domain, input=names, output=node.outputs)
    for name, spec in defs.get_schema(node.op_type, node.opset, domain).attributes.items():
        kind = spec.type.value  # type: ignore[attr-defined]
        proto.attribute.append(helper.make_attribute(name, readers[FIELDS[kind]](name), attr_type=kind))

    def compute(*inputs: Any) -> tuple[Any, ...]:
        from onnx.reference import ReferenceEvaluator

        evaluator = ReferenceEvaluator(proto, opsets={domain: node.opset})
        return tuple(evaluator.run(None, dict(zip(names, inputs, strict=True))))

    return compute
