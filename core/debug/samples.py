"""Inputs that a model runs on without help, derived from how its graph uses them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxlens.core.debug.sizes import SEQUENCE_LENGTH, Sizes
from onnxlens.core.debug.uses import Use, uses_of
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.errors import RunError
from onnxlens.core.graph.constants import find_constant
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.run.memory import require_room
from onnxlens.core.run.values import Value
from onnxlens.core.wording import quoted

_WORDS = ["alpha", "beta", "gamma", "delta"]
_VOCABULARIES = ("keys_", "cats_", "classes_", "pool_", "string_vocabulary", "int64_vocabulary")
_BY_AXIS = ("Gather", "GatherElements", "Scatter", "ScatterElements")
_EMBEDDING_TABLES = {0: 2, 1: 4, 8: 3}  # of EmbedLayerNormalization: where the ids are, and where their table is
_NEED_POSITIVE = ("Log", "Sqrt", "Reciprocal", "Pow", "ReduceLogSum", "Acosh")
_AXES_AT = {"Squeeze": 1, "Unsqueeze": 1, "CumSum": 1, "Slice": 3}


def sample_inputs(model: Model, dims: Mapping[str, int] | None = None, seed: int = 0) -> dict[str, Any]:
    """A value for every graph input that has no default. `dims` gives sizes to named dimensions.

    Indices are in range, masks are ones, and lengths agree with each other. The same `seed` gives the same values.
    """
    document = document_of(model)
    with document.index.lock:
        main = document.index.main
        uses = {name: uses_of(main, name) for name in main.inputs if not main.has_initializer(name)}
        sizes, random, samples = Sizes(document, uses, dims or {}), np.random.default_rng(seed % 2**64), {}
        shapes = {name: sizes.of_input(name) for name in uses}
        longest = next((shape[1] for shape in shapes.values() if len(shape) > 1), SEQUENCE_LENGTH)
        for name, shape in shapes.items():
            try:
                require_room(shape, 16)
                samples[name] = _Sampler(uses[name], shape, sizes, longest, random).value(main.declared_type(name))
            except (MemoryError, ValueError) as error:
                raise RunError(f"No sample of shape {shape} can be made for {quoted(name)}: {error}.") from None
        return samples


class _Sampler:
    def __init__(
        self, uses: list[Use], shape: list[int], sizes: Sizes, length: int, random: np.random.Generator
    ) -> None:
        self._uses = uses
        self._shape = shape
        self._sizes = sizes
        self._length = length  # of the sequences in the model's other inputs
        self._random = random

    def value(self, declared: ValueType) -> Value:
        inner = declared.inner or UNKNOWN
        if declared.kind == "optional":
            return self.value(inner)
        if declared.kind == "sequence":
            return [self.value(inner) for _ in range(3)]
        dtype = ELEMENTS[declared.element].dtype if declared.element in ELEMENTS else np.dtype(np.float32)
        if declared.kind == "map":
            keys = self._vocabulary(dtype) or (_WORDS if dtype == object else range(4))
            return {key: self.value(inner).flat[0] for key in keys}
        return np.asarray(self._numbers(dtype)).astype(dtype)

    def _numbers(self, dtype: np.dtype[Any]) -> Any:
        if known := self._vocabulary(dtype):
            return self._random.choice(np.array(known, dtype), self._shape)
        if dtype == object:
            parsed = any(use.at(0, "Cast") for use in self._uses)
            return self._random.choice(np.array(["1", "2"] if parsed else _WORDS, object), self._shape)
        if bounds := [bound for use in self._uses if (bound := self._index_bound(use)) is not None]:
            largest = np.iinfo(dtype).max if dtype.kind in "iu" else 2048
            return self._random.integers(0, max(1, min(*bounds, largest)), self._shape)
        if "int" in dtype.name:
            return self._integers(dtype)
        if dtype.kind == "b" or (len(self._shape) <= 1 and math.prod(self._shape) <= 4) or self._is_mask():
            return np.ones(self._shape)  # a few loose numbers are settings, such as a speed or a scale
        if any(use.at(0, *_NEED_POSITIVE) or use.at(1, "Div") or use.at(4, "BatchNormalization") for use in self._uses):
            return self._random.uniform(1, 2, self._shape)
        return self._random.standard_normal(self._shape, np.float32)

    def _vocabulary(self, dtype: np.dtype[Any]) -> list[Any]:
        for use in self._uses:
            for attribute in use.node.proto.attribute:
                if text(attribute.name).startswith(_VOCABULARIES):
                    known = (
                        list(map(text, attribute.strings)) if dtype == object else [*attribute.ints, *attribute.floats]
                    )
                    if known:
                        return known
        return []

    def _index_bound(self, use: Use) -> int | None:
        """How many things the node can choose from with this input. None if it does not choose with it."""
        size = self._sizes.of_operand
        if use.at(1, *_BY_AXIS):
            return size(use, 0, use.integer("axis", 0)) or 1
        if use.at(1, "GatherBlockQuantized"):
            return size(use, 0, use.integer("gather_axis", 0)) or 1
        if use.at(1, "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"):
            return size(use, 0, 1) or 1
        if use.node.op_type == "EmbedLayerNormalization" and use.position in _EMBEDDING_TABLES:
            return size(use, _EMBEDDING_TABLES[use.position], 0) or 1
        if use.at(1, "GatherND", "ScatterND", "SequenceAt", "ArrayFeatureExtractor") or use.at(
            2, "RoiAlign", "TensorScatter"
        ):
            return 1
        return None

    def _integers(self, dtype: np.dtype[Any]) -> Any:
        count = math.prod(self._shape)
        for use in self._uses:
            if use.at(4, "LSTM", "GRU", "RNN") or use.at(1, "ReverseSequence"):
                return np.full(self._shape, self._sizes.of_operand(use, 0, use.integer("time_axis", 0)) or 1)
            if len(self._shape) == 1 and (use.at(3, "Attention") or use.at(1, "Less") or use.at(0, "Greater")):
                return np.full(self._shape, self._length)  # positions below it are real, and the rest padding
            if use.at(5, "GroupQueryAttention") or use.at(6, "GroupQueryAttention"):
                return np.full(self._shape, (self._sizes.of_operand(use, 0, 1) or 1) - (use.position == 5))
            if (
                count == 1
                and use.node.op_type == "Equal"
                and (expected := _constant(use, 1 - use.position)) is not None
            ):
                return np.full(self._shape, expected.flat[0])
            if use.direct and use.at(1, "Reshape"):
                return np.array([1] * count + [-1])[1:].reshape(self._shape)
            if use.direct and use.at(1, "Slice", "Pad"):
                return np.zeros(self._shape)
            if use.direct and use.position == _AXES_AT.get(use.node.op_type, 1 if "Reduce" in use.node.op_type else -1):
                return np.arange(count).reshape(self._shape)
        if dtype in (np.uint8, np.int8) and len(self._shape) > 1 and not self._is_mask():  # pixels, or quantised data
            return self._random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, self._shape, endpoint=True)
        return np.ones(self._shape)

    def _is_mask(self) -> bool:
        """Whether the graph takes it from one, or tests it for truth."""
        for use in self._uses:
            if use.at(1, "Sub") and (minuend := _constant(use, 0)) is not None and minuend.flat[0] == 1:
                return True
            if use.at(0, "Where", "Not", "And") or use.at(1, "And"):
                return True
        return False


def _constant(use: Use, position: int) -> Array | None:
    """Another input of the node, if it is one fixed number."""
    tensor = find_constant(use.node.scope, use.input(position))
    return tensor.array() if tensor is not None and tensor.size == 1 and not tensor.fault() else None
