"""The preprocessing operators of ai.onnx.ml."""

import math
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.casting.kernels import cast
from onnxlens.core.operators.families.classical.models import labels_of, listed, mappings, only_listed
from onnxlens.core.operators.families.classical.shapes import require_labelled
from onnxlens.core.operators.families.kernel_helpers import FLOAT32, from_the_front
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.record import ML


def _mapping(keys: Array, values: Array, default: Any) -> Compute:
    places = {key if key == key else None: place for place, key in enumerate(keys.tolist())}  # NaN is a key too
    choices = np.append(values, np.array([default], values.dtype))

    def compute(x: Array) -> Array:
        if (x.dtype.kind == "O") != (keys.dtype.kind == "O"):
            raise ValueError("the input and the keys differ in type")
        return choices[[places.get(key if key == key else None, -1) for key in x.ravel().tolist()]].reshape(x.shape)

    return compute


@builtin("LabelEncoder CategoryMapper", domain=ML)
def label_encoder(node: KernelNode) -> Compute:
    defaults: dict[str, Any] = {"O": node.string("default_string"), "i": node.integer("default_int64")}
    defaults["f"], given = node.number("default_float", 0.0), node.tensor("default_tensor", None)
    ways = [
        _mapping(keys, values, defaults[values.dtype.kind] if given is None else given.item())
        for keys, values in mappings(node)
    ]
    return lambda x: ways[0 if x.dtype.kind == "O" else -1](x)


@builtin("OneHotEncoder", domain=ML)
def one_hot_encoder(node: KernelNode) -> Compute:
    categories, lenient = only_listed(node, "cats_strings", "cats_int64s"), node.flag("zeros")
    place_of = _mapping(categories, np.arange(len(categories)), -1)

    def compute(x: Array) -> Any:
        require_room((x.size, len(categories)), 5)
        places = place_of(x if x.dtype.kind == "O" else x.astype(np.int64))
        if not lenient and (places < 0).any():
            raise ValueError(f"{x[places < 0].tolist()[0]!r} is no known category")
        return (places[..., None] == np.arange(len(categories))).astype(FLOAT32)

    return compute


@builtin("ArrayFeatureExtractor", domain=ML, checked=True)
def feature_extractor(node: KernelNode) -> Compute:
    return lambda x, indices: np.atleast_2d(x).take(from_the_front(indices.ravel()), -1)


@builtin("Binarizer", domain=ML)
def binarizer(node: KernelNode) -> Compute:
    threshold = node.number("threshold", 0.0)
    return lambda x: (x > threshold).astype(x.dtype)


@builtin("Imputer", domain=ML, checked=True)
def imputer(node: KernelNode) -> Compute:
    values = listed(node, "imputed_value_floats", "imputed_value_int64s")
    marks = (node.number("replaced_value_float", 0.0), node.integer("replaced_value_int64", 0))
    mark = marks[values.dtype.kind == "i"]
    is_missing: Compute = np.isnan if math.isnan(mark) else lambda x: x == mark
    return lambda x: np.where(is_missing(x), values.astype(x.dtype), x).reshape(x.shape)


@builtin("Scaler", domain=ML, checked=True)
def scaler(node: KernelNode) -> Compute:
    offset, scale = np.array(node.numbers("offset", [0.0]), FLOAT32), np.array(node.numbers("scale", [1.0]), FLOAT32)
    return lambda x: ((x - offset) * scale).astype(FLOAT32).reshape(x.shape)


@builtin("Normalizer", domain=ML, checked=True)
def normalizer(node: KernelNode) -> Compute:
    norm = node.choice("norm", ("MAX", "L1", "L2"))

    def compute(x: Array) -> Array:
        x = x.astype(FLOAT32)
        size = x.max(-1, initial=-np.inf) if norm == "MAX" else np.linalg.norm(x, int(norm[1]), -1)
        return np.where(size[..., None] == 0, x, x / size[..., None])

    return compute


@builtin("FeatureVectorizer", domain=ML, checked=True)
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
    labels = labels_of(node).tolist()

    def compute(x: Array) -> list[dict[Any, float]]:
        require_labelled(x.shape, len(labels))
        return [dict(zip(labels, row, strict=True)) for row in np.atleast_2d(x).tolist()]

    return compute
