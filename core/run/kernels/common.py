"""What kernels of several families share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.run.memory import WORTH_CHECKING, require_room
from onnxlens.core.run.node import Compute, KernelNode
from onnxlens.core.run.registry import builtin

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


def axis_in(axis: int, rank: int) -> int:
    """A possibly negative axis, counted from the front."""
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_in(axes: Sequence[int], rank: int) -> list[int]:
    found = [axis_in(axis, rank) for axis in axes]
    if len(set(found)) != len(found):
        raise ValueError(f"axes {list(axes)} name an axis twice")
    return found


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The subscript that applies `index` to one axis."""
    return (*[slice(None)] * axis, index)


def scalar(array: Array, name: str) -> Any:
    if array.size != 1:
        raise ValueError(f"{name} must be a single value, and has {array.size}")
    return array.item()


def vector(array: Array, name: str) -> list[Any]:
    """A small tensor of rank 1 as a list. Exporters also give a scalar."""
    if array.ndim > 1:
        raise ValueError(f"{name} must have rank 1")
    values: list[Any] = array.tolist() if array.ndim else [array.item()]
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


def require_shape(array: Array | None, name: str, *shape: int) -> None:
    if array is not None and array.shape != shape:
        raise ValueError(f"{name} must have the shape {list(shape)}")


def require_broadcast_room(*arrays: Array) -> None:
    bound = 8
    for array in arrays:
        bound *= array.size
    if bound >= WORTH_CHECKING:
        require_room(np.broadcast(*arrays).shape, arrays[-1].itemsize)


def with_attribute_inputs(node: KernelNode, until: int, compute: Compute, **attributes: Any) -> Compute:
    """Up to opset `until`, what are now inputs were attributes. Each keyword is one's accessor, in input order."""
    if node.opset > until:
        return compute
    values = [read(name, None) for name, read in attributes.items()]
    arrays = [None if value is None else np.array(value, np.int64 if value == [] else None) for value in values]
    return lambda data: compute(data, *arrays)
