"""Operations in the order to run them, and the loop that does."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from onnxlens.core.errors import RunError
from onnxlens.core.operators.memory import MemoryWatch, keep_freed_memory
from onnxlens.core.operators.run_context import RunContext, current_run
from onnxlens.core.operators.values import Value, frozen
from onnxlens.core.run.operation import Operation

# An operation, where its results go ('' for nowhere), and the values that nothing needs after it.
_Step = tuple[Operation, tuple[str, ...], tuple[str, ...]]


@contextmanager
def running(context: RunContext) -> Iterator[None]:
    """Make `context` the current run. Overflow and NaN are results here, and no cause for a warning."""
    keep_freed_memory()
    token = current_run.set(context)
    try:
        with np.errstate(all="ignore"):
            np.setbufsize(1024)  # until the block ends; a larger buffer makes NumPy copy what it broadcasts
            yield
    finally:
        current_run.reset(token)


class Plan:
    """How to get `outputs` from `inputs`. It is a snapshot: later edits to the model do not reach it."""

    def __init__(self, operations: list[Operation], inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self.operations = operations
        self.inputs = tuple(inputs)
        self.outputs = tuple(outputs)
        self.faults: tuple[RunError, ...] = tuple(fault for each in operations for fault in each.faults)
        self._warm: tuple[object, dict[str, Value], list[_Step]] | None = None

    def execute(self, given: Mapping[str, Value], report: bool = False) -> list[Value]:
        """The outputs. Needs a current run, whose progress it advances if `report` is set."""
        context = current_run.get()
        values = {"": None, **given}
        warm = self._warm
        if warm is not None and warm[0] is context.kept:
            values.update(warm[1])
            _run_quickly(warm[2], values, context, report)
        else:
            self._run_first(values, context, report)
        return [values[name] for name in self.outputs]

    def _run_first(self, values: dict[str, Value], context: RunContext, report: bool) -> None:
        """Check every node's input types, and keep the constants that will let later runs skip their makers."""
        kept, progress = context.kept, context.progress
        known = {""}
        varying = []
        for operation in self.operations:
            if operation.pure and known.issuperset(operation.inputs):
                known.update(name for name in operation.outputs if name not in values)
            else:
                varying.append(operation)
        worth_keeping = known.intersection([*self.outputs, *(name for each in varying for name in each.inputs)])
        keeping = sum(operation.weight_bytes for operation in self.operations) <= kept.room
        constants: dict[str, Value] = {}
        for done, (operation, targets, expired) in enumerate(self._steps(self.operations)):
            progress.report(done, len(self.operations)) if report else progress.check()
            results = operation.perform([values[name] for name in operation.inputs])
            for name, value in zip(targets, results, strict=True):
                if not name:
                    continue
                if keeping and name in worth_keeping:
                    constants[name] = value = frozen(value)
                    keeping = kept.hold(value)
                values[name] = value
                _leave_room(operation, value, context.watch)
            for name in expired:
                del values[name]
        if keeping:
            self._warm = (kept, constants, self._steps(varying))

    def _steps(self, operations: list[Operation]) -> list[_Step]:
        given = set(self.inputs)
        needed = {"", *self.outputs}
        steps = []
        for operation in reversed(operations):
            targets = tuple([name if name in needed and name not in given else "" for name in operation.outputs])
            expired = tuple({name for name in operation.inputs if name not in needed})
            needed.update(expired)
            steps.append((operation, targets, expired))
        return steps[::-1]


def _run_quickly(steps: list[_Step], values: dict[str, Value], context: RunContext, report: bool) -> None:
    progress, watch, total, look_up = context.progress, context.watch, len(steps), values.__getitem__
    for done, (operation, targets, expired) in enumerate(steps):
        if report:
            progress.report(done, total)
        elif progress.cancelled:
            progress.check()
        arguments = [*map(look_up, operation.inputs)]
        for name in expired:
            del values[name]
        try:
            result = operation.compute(*arguments)
            if type(result) is np.ndarray and len(targets) == 1 and targets[0]:
                watch.add(result.nbytes)
                values[targets[0]] = result
                continue
            results = operation.results(result)
        except Exception as error:
            raise operation.failure(error, arguments) from error
        for name, result in zip(targets, results, strict=True):
            if name:
                values[name] = result
                _leave_room(operation, result, watch)
        del results


def _leave_room(operation: Operation, value: Value, watch: MemoryWatch) -> None:
    if type(value) is np.ndarray:
        try:
            watch.add(value.nbytes)
        except MemoryError as error:
            raise operation.failure(error, ()) from None
