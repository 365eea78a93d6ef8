"""The values of one plan, computed on demand and kept within a budget."""

from collections.abc import Iterable, Mapping

from onnxlens.core.run.context import RunContext
from onnxlens.core.run.operation import Operation
from onnxlens.core.run.plan import Plan, running
from onnxlens.core.run.values import Value, frozen, size_of

VALUES_BUDGET = 500_000_000  # bytes


class Trace:
    """A value that was dropped, or that an edit made stale, is computed again from the nearest ones that are kept."""

    def __init__(self, plan: Plan, given: Mapping[str, Value], budget: int = VALUES_BUDGET) -> None:
        self.plan = plan
        self.given = {name: frozen(value) for name, value in given.items()}
        self.budget = budget
        self.size = 0
        self._kept: dict[str, Value] = {}  # the longest unused first
        self._places = {operation: place for place, operation in enumerate(plan.operations)}
        self.makers = {name: each for each in plan.operations for name in each.outputs if name and name not in given}

    def inherit(self, earlier: "Trace") -> None:
        """Take over the values that this plan computes in the same way from the same inputs."""
        same = {"", *(name for name, value in self.given.items() if earlier.given.get(name) is value)}
        for operation in self.plan.operations:
            if same.issuperset(operation.inputs):
                for name in operation.outputs:
                    before = earlier.makers.get(name)
                    if before is not None and name in self.makers and before.fingerprint == operation.fingerprint:
                        same.add(name)
        for name, value in earlier._kept.items():
            if name in same:
                self._keep(name, value)

    def values(self, names: Iterable[str], context: RunContext) -> list[Value]:
        """Raises RunError if one has to be computed and cannot be."""
        names = list(names)
        found, operations = self._gather(names)
        last_reader = {name: operation for operation in operations for name in operation.inputs if name not in names}
        with running(context):
            for operation in operations:
                context.progress.check()
                results = operation.perform([found[name] for name in operation.inputs])
                for name, value in zip(operation.outputs, results, strict=True):
                    if name in self.makers:
                        found[name] = frozen(value)
                        self._keep(name, found[name])
                for name in operation.inputs:
                    if name and last_reader.get(name) is operation:
                        found.pop(name, None)
        return [found[name] for name in names]

    def _gather(self, names: list[str]) -> tuple[dict[str, Value], list[Operation]]:
        """The nearest values that are at hand, and the operations that lead from those to the named ones."""
        found: dict[str, Value] = {"": None}
        operations: set[Operation] = set()
        pending = list(names)
        while pending:
            name = pending.pop()
            if name in self.given:
                found[name] = self.given[name]
            elif name in self._kept:
                found[name] = self._kept[name] = self._kept.pop(name)
            elif name and (maker := self.makers[name]) not in operations:
                operations.add(maker)
                pending.extend(maker.inputs)
        return found, sorted(operations, key=self._places.__getitem__)

    def _keep(self, name: str, value: Value) -> None:
        self.size += size_of(value) - size_of(self._kept.pop(name, None))
        self._kept[name] = value
        while self.size > self.budget and len(self._kept) > 1:
            self.size -= size_of(self._kept.pop(next(iter(self._kept))))
