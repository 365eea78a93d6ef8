"""What a kernel works with.

A kernel takes the node, reads its attributes, and returns the function that computes. That function never writes to
its inputs, and may return a view of one. It raises ValueError, IndexError or ConflictError with a clause that says
what is wrong. The kernel of an operator that runs graphs computes by yielding a Call for each, and is sent the outputs.
"""

import zlib
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from onnx import AttributeProto

from onnxlens.core.errors import RunError
from onnxlens.core.graph.index import GraphNode, Scope
from onnxlens.core.graph.types import ValueType
from onnxlens.core.operators import sources
from onnxlens.core.operators.node_inference import RunGuard
from onnxlens.core.operators.node_view import NodeView
from onnxlens.core.operators.record import Part
from onnxlens.core.operators.run_context import current_run
from onnxlens.core.operators.schemas import schemas
from onnxlens.core.operators.values import Value, size_of
from onnxlens.core.wording import count, quoted

T = TypeVar("T")
Compute = Callable[..., Any]


@dataclass(frozen=True, slots=True, eq=False)
class Body:
    """A graph that a kernel can run, with its declared types."""

    input_types: tuple[ValueType, ...]
    output_types: tuple[ValueType, ...]


AnyBody = TypeVar("AnyBody", bound=Body, covariant=True)


@dataclass(frozen=True)
class Call(Generic[AnyBody]):
    body: AnyBody
    arguments: Sequence[Value]
    iteration: int | None = None


Calls = Generator[Call[Any], list[Value], Any]


class KernelNode(NodeView):
    """Attributes, `op_type`, the model's `opset` for this domain, and the names in `inputs` and `outputs`."""

    def __init__(
        self,
        node: GraphNode,
        opset: int,
        attributes: Mapping[str, AttributeProto],
        plan_body: Callable[[Scope, int], Body],
    ) -> None:
        schema = schemas.find(node.op_type, node.domain, opset)
        super().__init__(node.op_type, opset, schema, attributes, node.scope.index.store, node.inputs, node.outputs)
        self._node, self._plan_body = node, plan_body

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

    @cached_property
    def guard(self) -> RunGuard:
        return RunGuard(self)

    def body(self, name: str, inputs: int) -> Body:
        """The graph in this attribute, which must take so many inputs."""
        scope = next((scope for scope in self._node.subgraphs if scope.label == name), None)
        if scope is None:
            raise RunError(f"attribute {quoted(name)} must be a graph")
        self.ignore(name)
        if len(scope.inputs) < inputs or not all(map(scope.has_initializer, scope.inputs.names[inputs:])):
            raise RunError(f"graph {quoted(name)} takes {count(len(scope.inputs), 'input')}, and gets {inputs}")
        return self._plan_body(scope, inputs)


Binder = Callable[[KernelNode], Compute]


class Kernel(NamedTuple):
    bind: Binder
    built_in: bool = False
    repeatable: bool = True  # equal inputs give equal outputs, unless the operator has the trait RANDOM


kernel_rule = Part[Kernel]("kernels")


def builtin(
    *names: str, domain: str = "", since: int | None = None, until: int | None = None, checked: bool = False
) -> Callable[[Binder], Binder]:
    """Decorator for one of our own kernels. It serves from the opset that brought the operator to ONNX, or `since`.

    A `checked` kernel gets only inputs that the checker would accept, and need not test their shapes again. That costs
    about 0.1 ms whenever the shapes are new, so the small operators that models have by the thousand do without.
    """

    def add(bind: Binder) -> Binder:
        kernel = Kernel(partial(checked_kernel, bind) if checked else bind, built_in=True)
        for name in " ".join(names).split():
            kernel_rule(name, domain=domain, since=since or _first_opset(domain, name), until=until)(kernel)
        return bind

    return add


def checked_kernel(bind: Binder, node: KernelNode) -> Compute:
    compute, check = bind(node), node.guard.output_shapes
    if not callable(compute):
        raise RunError("its kernel must return a function of the inputs")

    def compute_checked(*inputs: Value) -> Any:
        check(*inputs)
        return compute(*inputs)

    return compute_checked


def _first_opset(domain: str, name: str) -> int:
    first = sources.onnx_schema(name, domain, None)
    while first and (earlier := sources.onnx_schema(name, domain, first.since_version - 1)):
        first = earlier
    return first.since_version if first else 1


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
