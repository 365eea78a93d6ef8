"""Tensors made from attributes and sizes: constants, ranges and random numbers."""

from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import static_sizes
from onnxlens.core.operators.families.activations.functions import softmax
from onnxlens.core.operators.families.creation.shapes import range_length, require_ratio
from onnxlens.core.operators.families.kernel_helpers import (
    FLOAT32,
    is_float,
    output_dtype,
    require_output_type,
    require_rank,
    scalar,
    vector,
    wide,
)
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.node_view import lazy_tensor
from onnxlens.core.operators.values import frozen


@builtin("Constant")
def constant(node: KernelNode) -> Compute:
    for name in ("value", "sparse_value"):
        if node.has(name):
            return lazy_tensor(node, name).array
    forms: dict[str, tuple[Any, Any]] = {
        "value_float": (node.number, np.float32),
        "value_floats": (node.numbers, np.float32),
        "value_int": (node.integer, np.int64),
        "value_ints": (node.integers, np.int64),
        "value_string": (node.string, object),
        "value_strings": (node.strings, object),
    }
    for name, (read, dtype) in forms.items():
        if node.has(name):
            value = frozen(np.array(read(name), dtype))
            return lambda: value
    raise ValueError("attribute 'value' is missing")


@builtin("ConstantOfShape")
def constant_of_shape(node: KernelNode) -> Compute:
    value = node.tensor("value", np.zeros(1, np.float32))
    scalar(value, "attribute 'value'")
    require_output_type(node, value.dtype)
    fill = value.reshape(())

    def compute(shape: Array) -> Array:
        sizes = vector(shape, "the shape")
        require_room(sizes, fill.itemsize)
        return np.full(sizes, fill)

    return compute


@builtin("Range")
def number_range(node: KernelNode) -> Compute:
    stash: np.dtype[Any] = node.dtype("stash_type", FLOAT32)

    def compute(start: Array, limit: Array, delta: Array) -> Any:
        if max(start.ndim, limit.ndim, delta.ndim) > 1:
            raise ValueError("start, limit and delta must be scalars")
        first, last, step = scalar(wide(start), "start"), scalar(wide(limit), "limit"), scalar(wide(delta), "delta")
        (length,) = static_sizes([range_length(first, last, step)])
        require_room((length,), 8)
        working = start.dtype if wide(start) is start else stash
        if is_float(start.dtype) and not is_float(working):
            raise ValueError(f"attribute 'stash_type' is {stash.name}, and only floats are supported")
        return (np.arange(length).astype(working) * step + first).astype(start.dtype, copy=False)

    return compute


@builtin("EyeLike")
def eye_like(node: KernelNode) -> Compute:
    dtype, diagonal = output_dtype(node, "dtype"), node.integer("k", 0)

    def compute(x: Array) -> Array:
        require_rank(x, "the input", 2)
        return np.eye(x.shape[0], x.shape[1], k=diagonal, dtype=dtype or x.dtype)

    return compute


@builtin("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike")
def random_tensor(node: KernelNode) -> Compute:
    seed, chosen, normal = node.number("seed", None), output_dtype(node, "dtype"), "Normal" in node.op_type
    offset: float = node.number("mean" if normal else "low")
    spread: float = node.number("scale") if normal else node.number("high", 1.0) - offset

    def draw(shape: Any, dtype: np.dtype[Any]) -> Array:
        require_room(shape, 8)
        random = node.random(seed)
        working: Any = np.float64 if dtype == np.float64 else np.float32
        numbers = random.standard_normal(shape, working) if normal else random.random(shape, working)
        return np.asarray(numbers * spread + offset).astype(dtype, copy=False)

    if node.op_type.endswith("Like"):
        return lambda x: draw(x.shape, chosen or x.dtype)
    shape: list[int] = node.integers("shape", minimum=0)
    return lambda: draw(shape, chosen or FLOAT32)


@builtin("Bernoulli")
def bernoulli(node: KernelNode) -> Compute:
    seed, dtype = node.number("seed", None), output_dtype(node, "dtype")
    return lambda x: (node.random(seed).random(x.shape) < wide(x)).astype(dtype or x.dtype)


@builtin("Multinomial")
def multinomial(node: KernelNode) -> Compute:
    seed, samples = node.number("seed", None), node.integer("sample_size", 1, minimum=1)
    dtype = output_dtype(node, "dtype")

    def compute(logits: Array) -> Array:
        require_rank(logits, "the input", 2)
        require_room((len(logits), samples), 8)
        random = node.random(seed)
        rows = [random.choice(len(row), samples, p=row) for row in softmax(logits.astype(np.float64))]
        return np.array(rows, dtype).reshape(len(logits), samples)

    return compute


@builtin("Dropout", checked=True)
def dropout(node: KernelNode) -> Compute:
    seed = node.integer("seed", None)

    def compute(x: Array, ratio: Array | None = None, training: Array | None = None) -> tuple[Array, Array | None]:
        share = 0.5 if ratio is None else float(ratio)
        if training is None or not training or share == 0:
            return x, np.ones(x.shape, bool if node.opset >= 10 else x.dtype) if node.wants(1) else None
        require_ratio(share)
        mask = node.random(seed).random(x.shape) >= share
        return (wide(x) * mask / (1 - share)).astype(x.dtype), mask.astype(bool if node.opset >= 10 else x.dtype)

    if node.opset >= 12:
        return compute
    node.ignore("is_test")  # runtimes never trained with these opsets, and exporters left it unset
    node.number("ratio")
    return lambda x: compute(x)
