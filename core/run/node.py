"""The node as a kernel sees it."""

import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from onnx import AttributeProto

from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.reader import AttributeReader
from onnxlens.core.operators.schema import Schema
from onnxlens.core.run.context import current_run
from onnxlens.core.run.values import size_of

T = TypeVar("T")
Compute = Callable[..., Any]


class KernelNode(AttributeReader):
    """Attributes, `op_type`, the model's `opset` for this domain, and the names in `inputs` and `outputs`."""

    def __init__(
        self, node: GraphNode, opset: int, attributes: Mapping[str, AttributeProto], schema: Schema | None
    ) -> None:
        super().__init__(attributes, schema, node.scope.index.store)
        self.op_type = node.op_type
        self.opset = opset
        self.inputs = node.inputs
        self.outputs = node.outputs
        self._node = node

    def wants(self, position: int) -> bool:
        """Whether the node names this output."""
        return position < len(self.outputs) and bool(self.outputs[position])

    def random(self, seed: float | None = None) -> np.random.Generator:
        """Random numbers that follow from the run's seed, this node and the loop iteration. Call it while computing.

        A `seed` stands in for the first two.
        """
        run = current_run.get()
        if seed is None:
            return np.random.default_rng([run.seed % 2**64, identity(self.outputs), len(run.path), *run.path])
        word = int(seed) % 2**32 if float(seed).is_integer() else int(np.float32(seed).view(np.uint32))
        source = np.random.MT19937()  # seeded in the classic way, as onnx's reference code does
        source.state = np.random.RandomState([word, *run.path] if run.path else word).get_state(legacy=False)  # type: ignore[assignment]
        return np.random.Generator(source)


def identity(outputs: tuple[str, ...]) -> int:
    """A number for a node that stays the same when its model is saved, cut or edited elsewhere."""
    return zlib.crc32("\0".join(outputs).encode(errors="replace"))


def prepared(prepare: Callable[..., T]) -> Callable[..., T]:
    """Remember what `prepare` makes of constant arrays, such as repacked weights, while the budget lasts."""

    def remembering(*arrays: Any) -> T:
        kept, key = current_run.get().kept, (prepare, *map(id, arrays))
        result: T | None = kept.prepared.get(key)
        if result is None:
            result = prepare(*arrays)
            if all(array is None or id(array) in kept.held for array in arrays) and kept.claim(size_of(result)):
                kept.prepared[key] = result
        return result

    return remembering
