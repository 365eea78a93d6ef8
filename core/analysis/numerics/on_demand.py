"""A run that computes values as they are asked for, and holds each only until its last use."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from onnxlens.core.operators.run_context import current_run
from onnxlens.core.operators.values import Value, frozen
from onnxlens.core.run.operation import Operation

Perform = Callable[[Operation, Sequence[Value]], tuple[Value, ...]]


class OnDemand:
    """Needs a current run. Each of `wanted` is to be taken as often as it is listed."""

    def __init__(
        self,
        operations: Sequence[Operation],
        given: Mapping[str, Value],
        wanted: Iterable[str],
        perform: Perform = Operation.perform,
    ) -> None:
        self._makers = {name: each for each in operations for name in each.outputs if name and name not in given}
        self._uses = Counter([*wanted, *(name for each in operations for name in each.inputs)])
        self._values: dict[str, Value] = {"": None, **{name: frozen(value) for name, value in given.items()}}
        self._perform = perform

    def take(self, name: str) -> Value:
        pending = [name]
        while pending:
            if pending[-1] in self._values:
                pending.pop()
                continue
            operation = self._makers[pending[-1]]
            missing = [each for each in operation.inputs if each not in self._values]
            if missing:  # weights last, so that none waits in memory for the others
                pending.append(min(missing, key=lambda each: self._makers[each].node is None))
            else:
                self._run(operation)
        return self._use(name)

    def replace(self, name: str, value: Value) -> None:
        """For those that have yet to read it."""
        if name in self._values:
            self._values[name] = frozen(value)

    def _run(self, operation: Operation) -> None:
        current_run.get().progress.check()
        results = self._perform(operation, [self._use(name) for name in operation.inputs])
        for name, value in zip(operation.outputs, results, strict=True):
            if self._uses[name] > 0 and self._makers.get(name) is operation:
                self._values[name] = value

    def _use(self, name: str) -> Value:
        self._uses[name] -= 1
        return self._values.pop(name) if name and not self._uses[name] else self._values[name]
