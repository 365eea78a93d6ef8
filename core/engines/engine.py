"""What every engine can do, and our own interpreter as one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from onnxlens.core.document.document import Document
from onnxlens.core.graph.index import Scope
from onnxlens.core.operators.run_context import RunContext
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.run.interpreter import execute
from onnxlens.core.run.plan import Plan
from onnxlens.core.run.planner import raise_faults
from onnxlens.core.run.registry import KernelRegistry

Start = Callable[[int, Progress], dict[str, Value]]  # takes the seed of random operators, and gives the wanted values


class Engine(ABC):
    """Its methods need the index's lock, and what they return does not. All raise RunError."""

    title: str  # for a sentence such as "run on …"

    @abstractmethod
    def prepare(self, document: Document, scope: Scope, given: Mapping[str, Value], wanted: Sequence[str]) -> Start:
        """One run of all the nodes that the wanted values need."""

    def study(self, document: Document, progress: Progress) -> None:  # noqa: B027
        """The slow part of `node_by_node`, for a caller to have done first. This one is called without the lock."""

    @abstractmethod
    def node_by_node(self, document: Document, plan: Plan) -> Plan:
        """The same plan of the main graph, with each operation computed here on its own."""


class NumpyEngine(Engine):
    title = "the NumPy interpreter"

    def __init__(self, kernels: KernelRegistry | None = None) -> None:
        self._kernels = kernels

    def prepare(self, document: Document, scope: Scope, given: Mapping[str, Value], wanted: Sequence[str]) -> Start:
        plan, kept = document.interpreter(self._kernels).prepare(scope, given, wanted)
        return lambda seed, progress: execute(plan, given, RunContext(seed, progress, kept))

    def node_by_node(self, document: Document, plan: Plan) -> Plan:
        raise_faults(plan)
        return plan
