"""The public `compare`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload

import numpy as np

from onnxlens.core.analysis.diff.diff import correspond
from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.analysis.numerics.pairing import Partner, partners
from onnxlens.core.display import Displayed
from onnxlens.core.document.document import Document
from onnxlens.core.document.handles import Node
from onnxlens.core.document.model import Model, document_of
from onnxlens.core.engines.engine import Engine, NumpyEngine
from onnxlens.core.engines.running import EngineName, engine_named
from onnxlens.core.errors import RunError
from onnxlens.core.graph.constants import is_constant
from onnxlens.core.graph.elements import ELEMENTS
from onnxlens.core.inputs.request import given_values, public_errors
from onnxlens.core.operators.run_context import RunContext
from onnxlens.core.operators.values import Value, describe_value
from onnxlens.core.progress import Progress
from onnxlens.core.run.evaluator import SinglePass
from onnxlens.core.run.interpreter import require_inputs
from onnxlens.core.run.plan import Plan, running
from onnxlens.core.wording import count, one_line, quoted

ROUNDING = 1e-5  # a relative error up to this is taken for float32's rounding
_PRINTED = 10


class InterfaceError(RunError):
    """The second model has inputs that nothing feeds."""


@dataclass(frozen=True)
class ComparedValue:
    """One value in both models. A relative error is the norm of the difference over the norm of the first's value."""

    name: str
    other_name: str
    node: Node  # which makes it in the first model
    max_abs_error: float
    relative_error: float
    own_error: float  # the relative error that is left when the second model is fed the first's values just upstream
    cosine: float
    note: str = ""  # why an error is infinite
    _partner: Partner | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class _Side:
    document: Document
    given: dict[str, Value]
    engine: Engine

    def plan(self, wanted: Sequence[str]) -> Plan:
        main = self.document.index.main
        with self.document.index.lock:
            plan = self.engine.node_by_node(
                self.document, self.document.interpreter().planner.plan(main, self.given, wanted)
            )
            require_inputs(plan, main, self.given)
        return plan

    def start(self, plan: Plan) -> SinglePass:
        return SinglePass(plan, self.given, plan.outputs)


class Comparison(Displayed, Sequence[ComparedValue]):
    """A row for each value that both models have, in the first's order of execution."""

    def __init__(self, rows: Iterable[ComparedValue], first: _Side, second: _Side, seed: int) -> None:
        self._rows = tuple(rows)
        self._first, self._second, self._seed = first, second, seed

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, position: int) -> ComparedValue: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[ComparedValue]: ...
    def __getitem__(self, position: int | slice) -> ComparedValue | Sequence[ComparedValue]:
        return self._rows[position]

    def first_divergence(self, tolerance: float = ROUNDING) -> ComparedValue | None:
        return next((row for row in self if row.relative_error > tolerance), None)

    def values(self, row: ComparedValue, progress: Progress | None = None) -> tuple[Any, Any]:
        """The two values of a row. They are computed again, since a comparison keeps none."""
        with public_errors(self._first.document), running(RunContext(self._seed, progress or Progress())):
            sides = ((self._first, row.name), (self._second, row.other_name))
            ours, theirs = (side.start(side.plan([name])).take(name) for side, name in sides)
        return ours, _real(theirs, ours, row._partner)

    @property
    def summary(self) -> str:
        first = self.first_divergence()
        verdict = f"first apart at {first.node._node.describe()}" if first else f"all within {ROUNDING:g} of each other"
        return f"{count(len(self), 'value')} compared" + f", {verdict}" * bool(self) + self._omission

    @property
    def _omission(self) -> str:
        compared = {row.name for row in self}
        left = [quoted(name) for name in self._first.document.index.main.outputs if name not in compared]
        listing = ", ".join(left[:3]) + ", …" * (len(left) > 3)
        return f"; not compared, since one model lacks or only stores it: output {listing}" if left else ""

    def _table(self) -> tuple[str, list[str], list[list[str]]]:
        rows = [
            [
                row.name,
                row.node.op_type,
                *(f"{n:.3g}" for n in (row.max_abs_error, row.relative_error, row.own_error)),
                f"{row.cosine:.6f}",
            ]
            for row in self
        ]
        return self.summary, ["Value", "Operator", "Max error", "Relative", "Its own", "Cosine"], rows

    def __repr__(self) -> str:
        worst = [row for row in sorted(self, key=lambda row: -row.own_error)[:_PRINTED] if row.own_error]
        lines = [
            f"{row.own_error:9.3g} of its own, {row.relative_error:9.3g} in all  {one_line(row.name, 120)}"
            for row in worst
        ]
        return "\n".join([self.summary, *lines])


def compare(
    a: Model,
    b: Model,
    inputs: Mapping[str, Any],
    *,
    input_names: Mapping[str, str] | None = None,
    engine: EngineName = "numpy",
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Run both models on `inputs`, and measure how far apart each of their values is.

    `input_names` gives, for an input of `b`, the name in `inputs` that feeds it. With `engine="onnxruntime"`, `b` runs
    there, node by node, and may be `a` itself. Values are dropped as soon as they are measured. Raises RunError.
    """
    other_engine = engine_named(engine)
    old, new, progress = document_of(a), document_of(b), progress or Progress()
    names = dict(input_names or {})
    with public_errors(old):
        only_theirs = {name for name in inputs if not old.index.main.defines(name)} & {
            *new.index.main.inputs,
            *names.values(),
        }
        first = _Side(
            old,
            given_values(old, old.index.main, {k: v for k, v in inputs.items() if k not in only_theirs}),
            NumpyEngine(),
        )
    second = _Side(new, _second_inputs(a, b, {**inputs, **first.given}, names), other_engine)
    if old is new:
        made = old.index.main.producers.items()
        paired = {name: Partner(name, nodes[0]) for name, nodes in made if not is_constant(nodes[0])}
    else:
        paired = partners(correspond(old, new, progress))
    try:
        with running(RunContext(seed, progress)):
            return Comparison(_rows(first, second, paired, progress), first, second, seed)
    except RunError as error:
        with public_errors(old if getattr(error.node, "scope", old.index.main).index is old.index else new):
            raise


def _second_inputs(a: Model, b: Model, inputs: Mapping[str, Value], names: Mapping[str, str]) -> dict[str, Value]:
    """A float input takes any float and an integer one any integer, so that a converted model can be compared."""
    document = document_of(b)
    main = document.index.main
    if unknown := [name for name in names if name not in main.inputs] + [
        each for each in names.values() if each not in inputs
    ]:
        raise InterfaceError(
            f"{quoted(unknown[0])} is not an input. The mapping leads from the second model's inputs to the first's."
        )
    if missing := [each.name for each in a.inputs if each.name in main.inputs and each.name not in {*inputs, *names}]:
        raise RunError(f"Input {quoted(missing[0])} must be given.")
    if unfed := [each.name for each in b.inputs if names.get(each.name, each.name) not in inputs]:
        spare = [each.name for each in a.inputs if each.name not in main.inputs and each.name not in names.values()]
        offer = f" The first has {', '.join(map(quoted, spare[:6]))} instead." if spare else ""
        wanted = ", ".join(f"{quoted(name)} ({main.declared_type(name)})" for name in unfed[:6])
        raise InterfaceError(
            f"The second model needs {wanted}.{offer} Say which input feeds which, with input_names= or --feed."
        )
    given = {}
    for name in main.inputs:
        if (source := names.get(name, name)) in inputs:
            value, element = inputs[source], ELEMENTS.get(main.declared_type(name).element)
            if isinstance(value, np.ndarray) and element and "float" in element.name and "float" in value.dtype.name:
                with np.errstate(all="ignore"):
                    value = value.astype(element.dtype, copy=False)
            elif isinstance(value, np.ndarray) and element and value.dtype.kind in "iu" and element.dtype.kind in "iu":
                value = narrowed if ((narrowed := value.astype(element.dtype)) == value).all() else value
            given[name] = value
    try:
        return given_values(document, main, given)
    except RunError as error:
        raise InterfaceError(f"The second model cannot take the same inputs. {error}") from None


def _rows(first: _Side, second: _Side, paired: dict[str, Partner], progress: Progress) -> list[ComparedValue]:
    """Three runs go in step: each model on its own, and the second again with the first's values put in."""
    live = [
        {name for each in side.plan(side.document.index.main.outputs.names).operations for name in each.outputs}
        for side in (first, second)
    ]
    paired = {name: partner for name, partner in paired.items() if partner.name in live[0] and name in live[1]}
    ours, theirs = first.plan([partner.name for partner in paired.values()]), second.plan(list(paired))
    reference, free, guided = first.start(ours), second.start(theirs), second.start(theirs)
    rows: dict[str, ComparedValue] = {}
    for name in (name for operation in theirs.operations for name in operation.outputs if name in paired):
        progress.report(len(rows), len(paired))
        partner = paired[name]
        expected, alone = reference.take(partner.name), guided.take(name)
        actual = _real(free.take(name), expected, partner)
        total, own = distance_between(expected, actual), distance_between(expected, _real(alone, expected, partner))
        if isinstance(alone, np.ndarray) and np.shape(expected) == alone.shape and own.relative:
            guided.replace(name, _in_place_of(alone, expected, partner))
        note = _why_unlike(expected, actual) if total.max_abs == np.inf else ""
        node = Node(first.document, partner.node)
        rows[partner.name] = ComparedValue(
            partner.name, name, node, total.max_abs, total.relative, own.relative, total.cosine, note, partner
        )
    return [rows[name] for operation in ours.operations for name in operation.outputs if name in rows]


def _is_coded(theirs: Value, ours: Value) -> bool:
    tensors = isinstance(theirs, np.ndarray) and isinstance(ours, np.ndarray)
    return tensors and theirs.dtype.kind in "iu" and "float" in ours.dtype.name


def _real(theirs: Value, ours: Value, partner: Partner | None) -> Value:
    return partner.grid.real(theirs) if partner and partner.grid and _is_coded(theirs, ours) else theirs


def _in_place_of(theirs: Value, ours: Value, partner: Partner) -> Value:
    if _is_coded(theirs, ours):
        return partner.grid.codes(ours, theirs) if partner.grid else theirs
    alike = isinstance(ours, np.ndarray) and (ours.dtype == object) == (theirs.dtype == object)
    return ours.astype(theirs.dtype, copy=False) if alike else theirs


def _why_unlike(ours: Value, theirs: Value) -> str:
    if isinstance(ours, np.ndarray) and isinstance(theirs, np.ndarray) and ours.shape == theirs.shape:
        return "other strings" if ours.dtype == object else "NaN or inf in other places"
    return f"{describe_value(ours)} against {describe_value(theirs)}"
