"""Computes the values of a plan as they are asked for, from the nearest ones that are at hand."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping

from onnxlens.core.operators.run_context import RunContext, current_run
from onnxlens.core.operators.values import Value, frozen
from onnxlens.core.run.operation import Operation
from onnxlens.core.run.plan import Plan, running


class Evaluator(ABC):
    """A subclass decides which results stay in `kept`. The others are freed after their last use in one request."""

    def __init__(self, plan: Plan, given: Mapping[str, Value]) -> None:
        self.plan = plan
        self.given = {name: frozen(value) for name, value in given.items()}
        self.makers = {name: each for each in plan.operations for name in each.outputs if name and name not in given}
        self.kept: dict[str, Value] = {}
        self._places = {operation: place for place, operation in enumerate(plan.operations)}

    @abstractmethod
    def _perform(self, operation: Operation, arguments: list[Value], context: RunContext) -> dict[str, Value]:
        """Run one operation, keep what is worth keeping, and give its results by name."""

    def _touch(self, name: str) -> None:  # noqa: B027
        """Called when a kept value is used."""

    def values(self, names: Iterable[str], context: RunContext) -> list[Value]:
        """Raises RunError if one has to be computed and cannot be."""
        names = list(names)
        found, operations = self._gather(names)
        if operations:
            last_reader: dict[str, Operation | None] = {name: each for each in operations for name in each.inputs}
            last_reader |= dict.fromkeys(["", *names])
            with running(context):
                for operation in operations:
                    context.progress.check()
                    results = self._perform(operation, [found[name] for name in operation.inputs], context)
                    found.update({name: value for name, value in results.items() if name in last_reader})
                    for name in operation.inputs:
                        if last_reader[name] is operation:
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
            elif name in self.kept:
                found[name] = self.kept[name]
                self._touch(name)
            elif name and (maker := self.makers[name]) not in operations:
                operations.add(maker)
                pending.extend(maker.inputs)
        return found, sorted(operations, key=self._places.__getitem__)


class SinglePass(Evaluator):
    """Computes each value once, and holds it only until its last use. Needs a current run.

    Each of `wanted` is to be taken as often as it is listed.
    """

    def __init__(self, plan: Plan, given: Mapping[str, Value], wanted: Iterable[str]) -> None:
        super().__init__(plan, given)
        self._uses = Counter([*wanted, *(name for each in plan.operations for name in each.inputs)])

    def take(self, name: str) -> Value:
        (value,) = self.values([name], current_run.get())
        self._use(name)
        return value

    def replace(self, name: str, value: Value) -> None:
        """For the operations that have yet to read it."""
        if name in self.kept:
            self.kept[name] = frozen(value)

    def _perform(self, operation: Operation, arguments: list[Value], context: RunContext) -> dict[str, Value]:
        results = zip(operation.outputs, operation.perform(arguments), strict=True)
        made = {name: value for name, value in results if name in self.makers}
        for name in operation.inputs:
            self._use(name)
        self.kept.update((name, value) for name, value in made.items() if self._uses[name] > 0)
        return made

    def _use(self, name: str) -> None:
        self._uses[name] -= 1
        if not self._uses[name]:
            self.kept.pop(name, None)
