"""The preprocessing operators of ai.onnx.ml."""

import math
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.casting.kernels import cast
from onnxlens.core.operators.families.kernel_helpers import FLOAT32, plain, require_rank
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import ML


def listed(node: KernelNode, *names: str) -> Array:
    """The one of these attributes that the node fills, as an array. A name's last word tells its type."""
    found = []
    for name in names:
        values: Any
        if name.endswith("tensor"):
            values = node.tensor(name, ())
        elif "string" in name:
            values = np.array(node.strings(name, ()), object)
        elif "int" in name:
            values = np.array(node.integers(name, ()), np.int64)
        else:
            values = np.array(node.numbers(name, ()), FLOAT32)
        if np.size(values):
            found.append(values.ravel())
    if len(found) != 1:
        raise ValueError(f"exactly one of the attributes {', '.join(map(repr, names))} must have values")
    only: Array = found[0]
    return only


def _mapping(keys: Array, values: Array, default: Any) -> Compute:
    if len(keys) != len(values):
        raise ValueError(f"it has {len(keys)} keys and {len(values)} values")
    places = {key if key == key else None: place for place, key in enumerate(keys.tolist())}  # NaN is a key too
    choices = np.append(values, np.array([default], values.dtype))

    def compute(x: Array) -> Array:
        if (x.dtype.kind == "O") != (keys.dtype.kind == "O"):
            raise ValueError("the input and the keys differ in type")
        return choices[[places.get(key if key == key else None, -1) for key in x.ravel().tolist()]].reshape(x.shape)

    return compute


def _two_way(node: KernelNode, words: Array, numbers: Array) -> Compute:
    encode, decode = (
        _mapping(words, numbers, node.integer("default_int64")),
        _mapping(numbers, words, node.string("default_string")),
    )
    return lambda x: encode(x) if x.dtype.kind == "O" else decode(x)


@builtin("CategoryMapper", domain=ML)
def category_mapper(node: KernelNode) -> Compute:
    return _two_way(node, listed(node, "cats_strings"), listed(node, "cats_int64s"))


@builtin("LabelEncoder", domain=ML)
def label_encoder(node: KernelNode) -> Compute:
    if node.opset < 2:
        classes = listed(node, "classes_strings")
        return _two_way(node, classes, np.arange(len(classes), dtype=np.int64))
    kinds = ("strings", "int64s", "floats", "tensor")
    keys, values = (listed(node, *(f"{side}_{kind}" for kind in kinds)) for side in ("keys", "values"))
    defaults: dict[str, Any] = {
        "O": node.string("default_string"),
        "i": node.integer("default_int64"),
        "f": node.number("default_float"),
    }
    default = node.tensor("default_tensor", None)
    return _mapping(keys, values, defaults[values.dtype.kind] if default is None else default.item())


@builtin("OneHotEncoder", domain=ML)
def one_hot_encoder(node: KernelNode) -> Compute:
    categories, lenient = listed(node, "cats_strings", "cats_int64s"), node.flag("zeros")
    place_of = _mapping(categories, np.arange(len(categories)), -1)

    def compute(x: Array) -> Any:
        require_room((x.size, len(categories)), 5)
        places = place_of(x if x.dtype.kind == "O" else x.astype(np.int64))
        if not lenient and (places < 0).any():
            raise ValueError(f"{x[places < 0].tolist()[0]!r} is no known category")
        return (places[..., None] == np.arange(len(categories))).astype(FLOAT32)

    return compute


plain("ArrayFeatureExtractor", lambda x, indices: np.atleast_2d(x).take(indices.ravel(), -1), ML)


@builtin("Binarizer", domain=ML)
def binarizer(node: KernelNode) -> Compute:
    threshold = node.number("threshold", 0.0)
    return lambda x: (x > threshold).astype(x.dtype)


@builtin("Imputer", domain=ML)
def imputer(node: KernelNode) -> Compute:
    values = listed(node, "imputed_value_floats", "imputed_value_int64s")
    marks = (node.number("replaced_value_float", 0.0), node.integer("replaced_value_int64", 0))
    mark = marks[values.dtype.kind == "i"]
    return lambda x: np.where(np.isnan(x) if math.isnan(mark) else x == mark, values.astype(x.dtype), x)


@builtin("Scaler", domain=ML)
def scaler(node: KernelNode) -> Compute:
    offset, scale = np.array(node.numbers("offset", [0.0]), FLOAT32), np.array(node.numbers("scale", [1.0]), FLOAT32)
    return lambda x: ((x - offset) * scale).astype(FLOAT32)


@builtin("Normalizer", domain=ML)
def normalizer(node: KernelNode) -> Compute:
    norm = node.choice("norm", ("MAX", "L1", "L2"))

    def compute(x: Array) -> Array:
        require_rank(x, "the input", 1, 2)
        x = x.astype(FLOAT32)
        size = x.max(-1, keepdims=True) if norm == "MAX" else np.linalg.norm(x, int(norm[1]), -1, keepdims=True)
        return np.where(size == 0, x, x / size)

    return compute


@builtin("FeatureVectorizer", domain=ML)
def feature_vectorizer(node: KernelNode) -> Compute:
    widths: list[int] = node.integers("inputdimensions", minimum=0)

    def fitted(x: Array, width: int) -> Array:
        rows = np.atleast_2d(x)
        rows = rows.reshape(len(rows), math.prod(rows.shape[1:]))[:, :width].astype(FLOAT32)
        return np.pad(rows, [(0, 0), (0, width - rows.shape[1])])

    return lambda *inputs: np.concatenate([fitted(x, width) for x, width in zip(inputs, widths, strict=True)], 1)


def _values_at(entries: dict[Any, Any], keys: list[Any]) -> Array:
    if any(isinstance(value, str) for value in entries.values()):
        return np.array([[entries.get(key, "") for key in keys]], object)
    dtype = np.asarray(next(iter(entries.values()), np.float32(0))).dtype
    return np.array([[entries.get(key, 0) for key in keys]], dtype)


@builtin("DictVectorizer", domain=ML)
def dict_vectorizer(node: KernelNode) -> Compute:
    vocabulary = listed(node, "string_vocabulary", "int64_vocabulary").tolist()
    return lambda entries: _values_at(entries, vocabulary)


@builtin("CastMap", domain=ML)
def cast_map(node: KernelNode) -> Compute:
    dtypes: dict[str, Any] = {"TO_FLOAT": np.float32, "TO_STRING": object, "TO_INT64": np.int64}
    dtype = np.dtype(dtypes[node.choice("cast_to", dtypes)])
    dense, length = node.choice("map_form", ("DENSE", "SPARSE")) == "DENSE", node.integer("max_map", 1, minimum=0)

    def compute(entries: dict[int, Any]) -> Array:
        keys = sorted(key for key in entries if dense or 0 <= key < length)
        values = cast(_values_at(entries, keys), dtype)
        if dense:
            return values
        require_room((length,), 8)
        result = np.full((1, length), "0" if dtype.kind == "O" else 0, dtype)
        result[:, keys] = values
        return result

    return compute


@builtin("ZipMap", domain=ML)
def zip_map(node: KernelNode) -> Compute:
    labels = listed(node, "classlabels_strings", "classlabels_int64s").tolist()

    def compute(x: Array) -> list[dict[Any, float]]:
        if x.ndim not in (1, 2) or x.shape[-1] != len(labels):
            raise ValueError(f"each row must have a value for each of the {len(labels)} labels")
        return [dict(zip(labels, row, strict=True)) for row in np.atleast_2d(x).tolist()]

    return compute
