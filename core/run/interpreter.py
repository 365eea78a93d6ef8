"""Runs parts of one model, keeping the latest plan and its constants until the next edit."""

import warnings
from collections.abc import Hashable, Mapping, Sequence

from onnxlens.core.errors import RunError
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.operators.run_context import KeptConstants, RunContext
from onnxlens.core.operators.values import Value, detached, frozen, type_of_value
from onnxlens.core.progress import Progress
from onnxlens.core.run.plan import Plan, running
from onnxlens.core.run.planner import Planner, raise_faults
from onnxlens.core.run.registry import KernelRegistry, default_registry, revision_of
from onnxlens.core.wording import quoted


class Interpreter:
    """Safe from any thread. It holds the index's lock only while it plans."""

    def __init__(self, index: ModelIndex, registry: KernelRegistry | None = None) -> None:
        self.planner = Planner(index, registry or default_registry)
        self._latest: tuple[Hashable, Plan, KeptConstants] | None = None

    def uses(self, registry: KernelRegistry | None) -> bool:
        return self.planner.registry is (registry or default_registry)

    def forget(self) -> None:
        """Free the plan and its constants, which an edit has made stale."""
        self._latest = None

    def prepare(self, scope: Scope, given: Mapping[str, Value], outputs: Sequence[str]) -> tuple[Plan, KeptConstants]:
        """Raises RunError for whatever is known to stand in the way."""
        index = self.planner.index
        types = [(name, getattr(value, "dtype", None) or type_of_value(value).kind) for name, value in given.items()]
        with index.lock:
            key = (index.revision, revision_of(self.planner.registry), scope, tuple(outputs), frozenset(types))
            if self._latest is None or self._latest[0] != key:
                self._latest = None
                plan = self.planner.plan(scope, given, outputs)
                raise_faults(plan)
                require_inputs(plan, scope, given)
                for operation in plan.operations:
                    if operation.warning:
                        warnings.warn(operation.warning, stacklevel=3)
                self._latest = (key, plan, KeptConstants())
            return self._latest[1:]

    def run(
        self,
        scope: Scope,
        given: Mapping[str, Value],
        outputs: Sequence[str],
        *,
        seed: int = 0,
        progress: Progress | None = None,
    ) -> dict[str, Value]:
        """The named values, computed from the given ones. A RunError's node is a GraphNode."""
        plan, kept = self.prepare(scope, given, outputs)
        return execute(plan, given, RunContext(seed, progress or Progress(), kept))


def execute(plan: Plan, given: Mapping[str, Value], context: RunContext) -> dict[str, Value]:
    with running(context):
        results = plan.execute({name: frozen(given[name]) for name in plan.inputs}, report=True)
    context.progress.report(context.progress.total, context.progress.total)
    return {name: detached(value) for name, value in zip(plan.outputs, results, strict=True)}


def require_inputs(plan: Plan, scope: Scope, given: Mapping[str, Value]) -> None:
    """Raise RunError if the plan needs a value that is not given."""
    missing = []
    for name in plan.inputs:
        if name in given:
            continue
        home = scope.home(name)
        if home is None:
            reader = next((each.node for each in plan.operations if name in each.inputs), None)
            needed = f"which {reader.describe()} reads" if reader else "which is asked for"
            raise RunError(f"Nothing makes {quoted(name)}, {needed}.", reader)
        missing.append((home.inputs.names.index(name), f"{quoted(name)} ({home.declared_type(name)})"))
    if missing:
        listing = ", ".join(label for _, label in sorted(missing)[:8]) + (", …" if missing[8:] else "")
        raise RunError(f"{'Inputs' if missing[1:] else 'Input'} {listing} must be given.")
