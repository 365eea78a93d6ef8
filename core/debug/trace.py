"""The values of one plan, computed on demand and kept within a budget."""

import itertools
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from time import perf_counter
from typing import Any

import numpy as np

from onnxlens.core.debug.store import Store
from onnxlens.core.errors import RunError
from onnxlens.core.graph.types import ValueType
from onnxlens.core.operators.run_context import RunContext
from onnxlens.core.operators.values import Value, frozen, size_of, type_of_value
from onnxlens.core.run.evaluator import Evaluator
from onnxlens.core.run.operation import Operation
from onnxlens.core.run.plan import Plan, running


class Trace(Evaluator):
    """A value that was dropped, or that an edit made stale, is computed again from the nearest ones that are kept.

    Weights are not kept here: the model has a cache of its own for them.
    """

    def __init__(self, plan: Plan, given: Mapping[str, Value], store: Store) -> None:
        supplied = {each.outputs[0] for each in plan.operations if each.node is None}
        super().__init__(plan, {name: value for name, value in given.items() if name not in supplied})
        self.store = store
        self.failed: Operation | None = None  # the one that raised the latest RunError
        # These outlast the values, and cover all that has been computed and is still current.
        self._forms: dict[str, Any] = {name: _form(value) for name, value in self.given.items()}
        self.sizes: dict[str, int] = {}
        self.seconds: dict[Operation, float] = {}

    def inherit(self, earlier: "Trace") -> None:
        """Take over the values that this plan computes in the same way from the same inputs."""
        same = {"", *(name for name, value in self.given.items() if _is_same(earlier.given.get(name, self), value))}
        for operation in self.plan.operations:
            made = [name for name in operation.outputs if name in self.makers]
            before = earlier.makers.get(made[0]) if made and same.issuperset(operation.inputs) else None
            if before is None or before.fingerprint != operation.fingerprint:
                continue
            same.update(made)
            if before in earlier.seconds and all(name in earlier.sizes for name in made):
                self.seconds[operation] = earlier.seconds[before]
                for name in made:
                    self._forms[name], self.sizes[name] = earlier._forms[name], earlier.sizes[name]
        inherited = {name: value for name, value in earlier.kept.items() if name in same and name in self.sizes}
        self.store.release(earlier)
        for name, value in inherited.items():
            self.store.keep(self, name, value)

    def type_of(self, name: str) -> ValueType | None:
        form = self._forms.get(name)
        return type_of_value(np.broadcast_to(np.empty((), form[0]), form[1])) if type(form) is tuple else form

    def run(self, operation: Operation, context: RunContext) -> None:
        """Unless it is known to succeed."""
        if operation in self.seconds:
            return
        kept, touch, arguments = self.kept, self.store.touch, []
        for name in operation.inputs:  # as a rule, all but the weights are at hand
            if name in kept:
                touch(self, name)
                arguments.append(kept[name])
            elif not name or name in self.given:
                arguments.append(self.given.get(name))
            elif (maker := self.makers[name]).node is None:
                arguments.append(self._perform(maker, [], context)[name])
            else:
                arguments = self.values(operation.inputs, context)
                break
        with running(context):
            self._perform(operation, arguments, context)

    def _perform(self, operation: Operation, arguments: list[Value], context: RunContext) -> dict[str, Value]:
        try:
            start = perf_counter()
            results = operation.perform(arguments)
            seconds = perf_counter() - start
            made = self.record(operation, results, seconds)
            for name in made:
                context.watch.add(self.sizes[name])
        except (RunError, MemoryError) as error:
            self.failed = operation
            self.seconds.pop(operation, None)
            raise error if isinstance(error, RunError) else operation.failure(error, ()) from error.__cause__
        return made

    def record(self, operation: Operation, results: Sequence[Value], seconds: float) -> dict[str, Value]:
        made = {}
        for name, result in zip(operation.outputs, results, strict=True):
            if name not in self.makers:
                continue
            made[name] = value = frozen(result)
            self._forms[name], self.sizes[name] = _form(value), size_of(value)
            if operation.node is not None:
                self.store.keep(self, name, value)
        self.seconds.setdefault(operation, seconds)
        return made

    def _touch(self, name: str) -> None:
        self.store.touch(self, name)

    def is_checkpoint(self, name: str) -> bool:
        return name in self._checkpoints

    @cached_property
    def _checkpoints(self) -> set[str]:
        """The values that cross a cut. Each of about √n stretches is cut where the fewest values are alive."""
        operations = self.plan.operations
        last_read = {name: place for place, each in enumerate(operations) for name in each.inputs}
        last_read |= dict.fromkeys(self.plan.outputs, len(operations))
        lives = {
            name: (self._places[maker], last_read[name])
            for name, maker in self.makers.items()
            if maker.node is not None and name in last_read
        }
        changes = [0] * (len(operations) + 1)
        for born, dead in lives.values():
            changes[born] += 1
            changes[dead] -= 1
        alive, stretch = list(itertools.accumulate(changes)), math.isqrt(len(operations)) + 1
        cuts = {
            min(range(start, min(start + stretch, len(operations))), key=alive.__getitem__)
            for start in range(0, len(operations), stretch)
        }
        cuts_before = [0, *itertools.accumulate(place in cuts for place in range(len(operations)))]
        return {name for name, (born, dead) in lives.items() if cuts_before[dead] > cuts_before[born]}


def _form(value: Value) -> Any:
    """What it takes to tell its type later. Few types are ever asked for."""
    return (value.dtype, value.shape) if type(value) is np.ndarray else type_of_value(value)


def _is_same(first: Value, second: Value) -> bool:
    """`frozen` copies a list or a dict, and hands back an array that is frozen already."""
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_is_same, first, second))
    return first is second or (isinstance(first, dict) and isinstance(second, dict) and first == second)
