"""What each site does to the outputs when it alone is rounded, and all else is as in the original."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.document.document import Document
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.graph.index import GraphNode
from onnxlens.core.operators.run_context import RunContext
from onnxlens.core.operators.values import Value, frozen
from onnxlens.core.progress import Progress
from onnxlens.core.run.operation import Operation
from onnxlens.core.run.plan import Plan, running
from onnxlens.core.transform.restoring.sites import Site

Values = Mapping[str, Value]
MOST_TRACED = 400  # sites, each of which costs half a run
_NEGLIGIBLE = 0.01  # of the budget: an error below this, where it arises, is not followed to the outputs


@dataclass(eq=False)
class Harm:
    site: Site
    local: float = 0  # the relative error where it arises, on the sample where that is largest
    sample: int = 0
    clipped: float = 0  # the largest share of values outside the range, in any sample
    traced: float | None = None  # the relative error of the outputs on that sample
    estimate: float = 0  # that, or a guess from the local error
    size: int = 0  # of its weights


def output_error(expected: Values, actual: Values) -> float:
    """The largest relative error of any output that both have."""
    return max((distance_between(expected[name], each).relative for name, each in actual.items()), default=0)


class Tracer:
    """It holds all the original's weights, and one run's live values."""

    def __init__(self, model: Document, original: Document, inputs: Values, progress: Progress) -> None:
        self._model, self._progress, self._context = model, progress, RunContext(0, progress)
        main = original.index.main
        plan, _ = original.interpreter().prepare(main, inputs, main.outputs.names)
        self._outputs, self._operations = plan.outputs, list[Operation]()
        self._constants: dict[str, Value] = {"": None}
        with running(self._context):
            for operation in plan.operations:
                progress.check()
                if operation.pure and all(name in self._constants for name in operation.inputs):
                    made = operation.perform([self._constants[name] for name in operation.inputs])
                    self._constants |= {k: frozen(v) for k, v in zip(operation.outputs, made, strict=True) if k}
                else:
                    self._operations.append(operation)
        self._last_use = {name: each for each in self._operations for name in each.inputs}
        self._makers: dict[str, Operation] = {}  # of the rounded model
        self.expected: list[Values] = []  # the original's outputs for each sample

    def constant(self, name: str) -> Value:
        return self._constants[name]

    def measure(self, sites: Sequence[Site], samples: Sequence[Values], budget: float) -> list[Harm]:
        """The most harmful first."""
        harms, index = [Harm(site) for site in sites], self._model.index
        rounded = [name for site in sites for name in (*site.node.outputs, *(each.result for each in site.trips))]
        with index.lock:  # some may lead to no output
            narrow = self._model.interpreter().planner.plan(index.main, (), [*filter(None, dict.fromkeys(rounded))])
        self._makers = {name: each for each in narrow.operations for name in each.outputs if name}
        for number, sample in enumerate(samples):
            self._progress.report(number, len(samples))

            def note(harm: Harm, changed: Values, values: Values, _: int, number: int = number) -> None:
                if (error := output_error(values, changed)) > harm.local:
                    harm.local, harm.sample = error, number

            self.expected.append(self._walk(sample, harms, note))
        harms.sort(key=lambda harm: -harm.local)
        traced, done = [each for each in harms[:MOST_TRACED] if each.local > _NEGLIGIBLE * budget], iter(range(2**31))

        def trace(harm: Harm, changed: Values, values: Values, position: int) -> None:
            self._progress.report(next(done), len(traced))
            given, rest = {**self._constants, **values, **changed}, self._operations[position + 1 :]
            wanted = [name for name in self._outputs if name in changed or name not in given]
            results = Plan(rest, list(given), wanted).execute(given)
            harm.traced = output_error(self.expected[harm.sample], dict(zip(wanted, results, strict=True)))

        for number, sample in enumerate(samples):
            if own := [each for each in traced if each.sample == number]:
                self._walk(sample, own, trace)
        gains = [each.traced / each.local for each in traced if each.traced is not None and each.local < math.inf]
        gain = statistics.median(gains) if gains else 1
        for harm in harms:
            harm.estimate = harm.local * gain if harm.traced is None else harm.traced
        return sorted((each for each in harms if each.local), key=lambda harm: -harm.estimate)

    def _walk(
        self, sample: Values, harms: Sequence[Harm], visit: Callable[[Harm, Values, Values, int], None]
    ) -> Values:
        """Run the original, and show `visit` what each site would give in place of the exact values."""
        values = {name: frozen(value) for name, value in sample.items()}
        at: dict[str, list[Harm]] = {}
        for harm in harms:
            at.setdefault(harm.site.value, []).append(harm)
        with running(self._context):
            for harm in (each for name in sample for each in at.get(name, ())):
                visit(harm, self._round_trip(harm, values), values, -1)
            for position, operation in enumerate(self._operations):
                self._progress.check()
                arguments = [values[name] if name in values else self._constants[name] for name in operation.inputs]
                values |= _named(operation, arguments)
                for harm in (each for name in operation.outputs for each in at.get(name, ())):
                    rounded = self._round_trip(harm, values) if harm.site.trips else None
                    visit(harm, rounded or self._rounded(harm, operation, arguments, values), values, position)
                for name in operation.inputs:
                    if self._last_use[name] is operation and name not in self._outputs:
                        values.pop(name, None)
        return {name: values[name] if name in values else self._constants[name] for name in self._outputs}

    def _narrow(self, name: str, given: Values) -> Value:
        """A value of the rounded model that follows from these and from constants."""
        if not name or name in given:
            return given.get(name)
        maker = self._makers[name]
        return _named(maker, [self._narrow(each, given) for each in maker.inputs])[name]

    def _round_trip(self, harm: Harm, values: Values) -> Values:
        site, trip = harm.site, harm.site.trips[0]
        exact = values[site.value]
        if isinstance(exact, np.ndarray) and exact.size and (limits := trip.limits):
            low, high, step = limits
            harm.clipped = max(harm.clipped, float(np.mean((exact < low - step / 2) | (exact > high + step / 2))))
        return {site.value: _like(self._narrow(trip.result, {trip.source: exact}), exact)}

    def _rounded(self, harm: Harm, operation: Operation, arguments: list[Value], values: Values) -> Values:
        site, with_weights = harm.site, list(arguments)
        for position in site.weights:
            with_weights[position] = _like(self._narrow(site.node.inputs[position], {}), arguments[position])
        harm.size = sum(np.size(arguments[position]) for position in site.weights)
        exact = {name: values[name] for name in operation.outputs if name}
        weighed = _named(operation, with_weights) if site.weights else exact
        if site.kind == "weights":
            return weighed
        narrow = self._in_half(site.node, with_weights)
        found = {}
        for (name, value), each in zip(exact.items(), narrow, strict=False):
            found[name] = each = _like(each, value)
            if isinstance(value, np.ndarray) and value.dtype.kind == "f" and value.size:
                harm.clipped = max(harm.clipped, float(np.mean(np.isinf(each) & np.isfinite(value))))
                found[name] = np.where(np.isfinite(each), each - (weighed[name] - value), each)
        return found

    def _in_half(self, node: GraphNode, arguments: list[Value]) -> list[Value]:
        given = {}
        for name, value in zip(node.inputs, arguments, strict=True):
            element = ELEMENTS.get(self._model.checker.known_type(node.scope, name).element) if name else None
            given[name] = value.astype(element.dtype) if element and isinstance(value, np.ndarray) else value
        maker = next(self._makers[name] for name in node.outputs if name in self._makers)
        return list(_named(maker, [given[name] for name in maker.inputs]).values())


def _named(operation: Operation, arguments: Sequence[Value]) -> dict[str, Value]:
    return {
        name: frozen(each) for name, each in zip(operation.outputs, operation.perform(arguments), strict=True) if name
    }


def _like(value: Value, exact: Value) -> Value:
    """In the exact value's type. One of another shape shows that the two are not the same thing."""
    if not (isinstance(value, np.ndarray) and isinstance(exact, np.ndarray)) or value.shape != exact.shape:
        return exact
    return value.astype(exact.dtype, copy=False)
