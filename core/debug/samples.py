"""Inputs that a model runs on without help, derived from how its graph uses them."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from onnxlens.core.debug.sizes import USUAL_SIZES, Sizes
from onnxlens.core.debug.uses import Use, uses_of
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.errors import CancelledError, RunError
from onnxlens.core.graph.constants import find_stored
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.text import text
from onnxlens.core.graph.types import UNKNOWN, ValueType
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.run_context import RunContext
from onnxlens.core.operators.values import Value, size_of
from onnxlens.core.progress import Progress
from onnxlens.core.run.interpreter import execute
from onnxlens.core.run.planner import Planner
from onnxlens.core.run.registry import KernelRegistry
from onnxlens.core.wording import quoted

_TRIAL_NODES = 2000
_TRIAL_BYTES = 8 << 20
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
    return complete_inputs(model, {}, dims or {}, seed)


def complete_inputs(
    model: Model, given: Mapping[str, Value], dims: Mapping[str, int], seed: int = 0
) -> dict[str, Value]:
    """The given values, and samples for the other inputs whose named dimensions agree with theirs."""
    document = document_of(model)
    main = document.index.main
    attempts = []
    for usual in USUAL_SIZES:
        with document.index.lock:
            uses = {name: uses_of(main, name) for name in main.inputs if not main.has_initializer(name)}
            sizes = Sizes(document, uses, _dims_of(main, given, dims), usual)
            attempts.append(_samples(main, uses, sizes, np.random.default_rng(seed % 2**64)) | dict(given))
        if not (sizes.guessed and uses.keys() - given.keys() and _fails(document.index, attempts[-1])):
            return attempts[-1]
    return attempts[0]


def sample_value(model: Model, scope: Scope, name: str, kind: ValueType, inputs: Mapping[str, Value]) -> Value | None:
    """A sample for an inner value, with the sizes that the graph's `inputs` have. None if those leave its type open."""
    document = document_of(model)
    main = document.index.main
    with document.index.lock:
        uses = {each: uses_of(main, each) for each in main.inputs if not main.has_initializer(each)}
        sizes = Sizes(document, uses, _dims_of(main, inputs, {}), USUAL_SIZES[0])
        shape = [size for dim in kind.shape or () if (size := sizes.of_dim(dim)) is not None]
        if kind.kind != "tensor" or not kind.element or kind.shape is None or len(shape) < len(kind.shape):
            return None
        try:
            require_room(shape, 16)
            random = np.random.default_rng(list(name.encode(errors="replace")))
            return _Sampler(uses_of(scope, name), shape, sizes, sizes.length, random).value(kind)
        except (MemoryError, ValueError) as error:
            raise RunError(f"No sample of shape {shape} can be made for {quoted(name)}: {error}.") from None


def _dims_of(main: Scope, given: Mapping[str, Value], chosen: Mapping[str, int]) -> dict[str, int]:
    dims = dict(chosen)
    for name, value in given.items():
        if name in main.inputs and not main.has_initializer(name) and isinstance(value, np.ndarray):
            for dim, size in zip(main.declared_type(name).shape or (), value.shape, strict=False):
                if not isinstance(dim, str):
                    continue
                if chosen.get(dim, size) != size:
                    found = f"{quoted(dim)} is {size} in the given {quoted(name)}"
                    raise RunError(f"Dimension {found}, and cannot also be {chosen[dim]}.")
                dims[dim] = size
    return dims


def _samples(main: Scope, uses: dict[str, list[Use]], sizes: Sizes, random: np.random.Generator) -> dict[str, Value]:
    shapes = {name: sizes.of_input(name) for name in uses}
    length = next((shape[1] for shape in shapes.values() if len(shape) > 1), sizes.length)
    samples = {}
    for name, shape in shapes.items():
        try:
            require_room(shape, 16)
            samples[name] = _Sampler(uses[name], shape, sizes, length, random).value(main.declared_type(name))
        except (MemoryError, ValueError) as error:
            raise RunError(f"No sample of shape {shape} can be made for {quoted(name)}: {error}.") from None
    return samples


class _Trial(Progress):
    """Gives up after a fixed amount of work, so that a loop cannot hold it up."""

    def __init__(self) -> None:
        super().__init__()
        self._checks = itertools.count()

    def check(self) -> None:
        if next(self._checks) > 4 * _TRIAL_NODES:
            raise CancelledError


def _fails(index: ModelIndex, samples: dict[str, Value]) -> bool:
    """Whether a trial run shows that a node refuses these samples. Only a small model is tried."""
    if len(index.nodes) > _TRIAL_NODES or sum(map(size_of, samples.values())) > _TRIAL_BYTES:
        return False
    try:
        plan = Planner(index, KernelRegistry()).plan(index.main, samples, index.main.outputs.names)
    except RunError:
        return False
    weights = sum(operation.weight_bytes for operation in plan.operations)
    if plan.faults or weights > _TRIAL_BYTES or not samples.keys() >= set(plan.inputs):
        return False
    try:
        execute(plan, samples, RunContext(progress=_Trial()))
    except (RunError, CancelledError) as error:
        return isinstance(error, RunError) and error.node is not None
    return False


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
            keys = self._vocabulary(dtype) or (_WORDS if dtype.kind == "O" else range(4))
            return {key: self.value(inner).flat[0] for key in keys}
        return np.asarray(self._numbers(dtype)).astype(dtype)

    def _numbers(self, dtype: np.dtype[Any]) -> Any:
        if known := self._vocabulary(dtype):
            return self._random.choice(np.array(known, dtype), self._shape)
        if dtype.kind == "O":
            parsed = any(use.at(0, "Cast") for use in self._uses)
            return self._random.choice(np.array(["1", "2"] if parsed else _WORDS, object), self._shape)
        if bounds := [bound for use in self._uses if (bound := self._index_bound(use)) is not None]:
            largest = np.iinfo(dtype).max if dtype.kind in "iu" else 2048
            return self._random.integers(0, max(1, min(*bounds, largest)), self._shape)
        if "int" in dtype.name:
            return self._integers(dtype)
        if dtype.kind == "b" or (len(self._shape) <= 1 and math.prod(self._shape) <= 4) or self._is_mask():
            return np.ones(self._shape)  # a few loose numbers are settings, such as a speed or a scale
        if any(use.at(0, "ImageScaler") for use in self._uses):
            return self._random.integers(0, 256, self._shape)  # pixels
        if any(use.at(0, *_NEED_POSITIVE) or use.at(1, "Div") or use.at(4, "BatchNormalization") for use in self._uses):
            return self._random.uniform(1, 2, self._shape)
        numbers = self._random.standard_normal(self._shape, np.float32)
        if len(self._shape) > 1 and any(use.at(1, "MatMul", "Gemm", "Conv") for use in self._uses):
            numbers /= math.sqrt(max(1, *self._shape))  # weights, which would otherwise blow up layer by layer
        return numbers

    def _vocabulary(self, dtype: np.dtype[Any]) -> list[Any]:
        for use in self._uses:
            for attribute in use.node.proto.attribute:
                if text(attribute.name).startswith(_VOCABULARIES):
                    known = (
                        list(map(text, attribute.strings))
                        if dtype.kind == "O"
                        else [*attribute.ints, *attribute.floats]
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
    tensor = find_stored(use.node.scope, use.input(position))
    return tensor.array() if tensor is not None and tensor.size == 1 and not tensor.fault() else None
