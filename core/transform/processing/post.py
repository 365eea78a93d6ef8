"""Postprocessing: a model gives probabilities or its best classes in place of raw scores."""

from collections.abc import Mapping
from dataclasses import dataclass, fields

import ml_dtypes
import numpy as np

from onnxlens.core.document import handles
from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import append_entry, drop_entries
from onnxlens.core.edit.guards import is_mentioned, require_integer
from onnxlens.core.edit.steps import Splice
from onnxlens.core.edit.values import apply_renaming
from onnxlens.core.graph.elements import ELEMENTS, Array
from onnxlens.core.graph.index import ModelIndex, Scope
from onnxlens.core.graph.types import ValueType
from onnxlens.core.inputs.request import value_names
from onnxlens.core.operators.record import Trait, has_trait
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.processing.stage import Stage, choose, declaration, fixed, new_block
from onnxlens.core.transform.proposal import Proposal, Recipe, Verify
from onnxlens.core.transform.report import Report, TransformError
from onnxlens.core.transform.verifying import FLOATS
from onnxlens.core.wording import listing, quoted


def add_postprocessing(
    model: Model,
    *,
    output: handles.Value | str | None = None,
    softmax: bool = False,
    sigmoid: bool = False,
    argmax: bool = False,
    top_k: int | None = None,
    axis: int = -1,
    verify: Verify = False,
    progress: Progress | None = None,
) -> Report:
    """Put a softmax or sigmoid behind an output, and pick the best along `axis`, as one undo step.

    `top_k` replaces the output with `scores` and `indices`, best first. `argmax` replaces it with `indices`, without
    that axis, and after a softmax or sigmoid with the best `scores` too. Otherwise the output keeps its name.
    """
    return Proposal(model, [postprocessing(output, softmax, sigmoid, argmax, top_k, axis)], verify, progress).commit()


@dataclass(frozen=True)
class _Options:
    output: str | None = None
    softmax: bool = False
    sigmoid: bool = False
    argmax: bool = False
    top_k: int | None = None
    axis: int = -1


def postprocessing(
    output: handles.Value | str | None = None,
    softmax: bool = False,
    sigmoid: bool = False,
    argmax: bool = False,
    top_k: int | None = None,
    axis: int = -1,
) -> Recipe:
    if softmax and sigmoid:
        raise TransformError("Choose softmax, for classes that exclude each other, or sigmoid, but not both.")
    if argmax and top_k is not None:
        raise TransformError("Choose argmax or top-k, but not both: the first of the top k is the argmax.")
    if not (softmax or sigmoid or argmax or top_k is not None):
        raise TransformError("Choose at least one of softmax, sigmoid, argmax and top-k.")
    options = _Options(
        None if output is None else value_names([output])[0],
        bool(softmax),
        bool(sigmoid),
        bool(argmax),
        None if top_k is None else require_integer(top_k, "The k of top-k", 1),
        require_integer(axis, "The axis", -64, 63),
    )
    given = {each.name: value for each in fields(options) if (value := getattr(options, each.name)) != each.default}
    steps, script = _Postprocessing(options), "onnxlens.add_postprocessing(model{:keywords})"
    return Recipe("Add postprocessing", steps.work, script, (given,), expect=steps.expect)


def is_activated(main: Scope, name: str) -> bool:
    """Whether an output holds probabilities already."""
    producer = main.producer(name)
    return producer is not None and has_trait(producer, Trait.PROBABILITIES)


class _Postprocessing:
    """The same steps twice: as nodes, and in NumPy to verify them."""

    _name: str
    _results: dict[str, str]  # the names of the new outputs, by 'scores' and 'indices'

    def __init__(self, options: _Options) -> None:
        self._options = options
        self._activation = "Softmax" if options.softmax else "Sigmoid" if options.sigmoid else ""
        self._picks = options.argmax or options.top_k is not None

    def work(self, draft: Draft) -> None:
        main = draft.index.main
        self._name = name = choose(self._options.output, main.outputs.names, "output")
        kind, producer = draft.type_of(main, name), main.producer(name)
        axis = self._axis(draft, kind)
        if self._activation and producer and is_activated(main, name):
            draft.note(f"{quoted(name)} came from a {producer.op_type} already, and now goes through another.")
        block, position = new_block(draft, "postprocessing"), main.outputs.positions(name)[0]
        source = name
        if producer and (not self._picks or name in ("scores", "indices")):
            apply_renaming(draft, main, name, source := f"{block}/input")
        if not self._picks:
            self._results = {"scores": name if producer else self._claim(draft, "scores", source)}
        else:
            roles = ("indices",) if self._options.argmax and not self._activation else ("scores", "indices")
            self._results = {role: self._claim(draft, role, source) for role in roles}
        stage, names = Stage(draft, block, source, kind), list(self._results.values())
        self._write(stage, source, axis)
        types = stage.fit_opset(names)
        stage.insert(len(main.nodes))
        if producer and source not in main.value_info:  # the output's type may say more than can be inferred
            append_entry(draft, main, "value_info", declaration(source, kind))
        drop_entries(draft, main, "output", source)
        draft.apply(Splice(main, "output", position, position, [*map(declaration, names, types)]))
        if names != [name]:
            given = listing([f"{quoted(each)} ({new})" for each, new in zip(names, types, strict=True)])
            draft.note(f"In place of {quoted(name)}, the model gives {given}.")

    def _axis(self, draft: Draft, kind: ValueType) -> int:
        """Counted from the front where the rank is known, as old opsets need."""
        name, options, element = quoted(self._name), self._options, ELEMENTS.get(kind.element)
        if kind.kind != "tensor" or element is None or not (element.code in FLOATS or element.dtype.kind in "iu"):
            raise TransformError(f"{name} is {kind}, and postprocessing needs a tensor of numbers.")
        if self._activation and element.code not in FLOATS:
            raise TransformError(f"{name} is {kind}, and a {self._activation.lower()} needs floats.")
        if kind.shape is None or not (options.softmax or self._picks):
            return options.axis
        if not -len(kind.shape) <= options.axis < len(kind.shape):
            raise TransformError(f"{name} is {kind}, which has no axis {options.axis}.")
        axis = options.axis % len(kind.shape)
        size = fixed(kind.shape[axis])
        if size == 1:
            raise TransformError(
                f"{name} is {kind}, with one item on axis {axis}, so the result would always be the same. "
                "Choose the axis of the classes, or only a sigmoid for a single score."
            )
        if options.top_k and size and options.top_k > size:
            raise TransformError(f"{name} is {kind}, so axis {axis} has no top {options.top_k:,}.")
        if options.top_k and size is None:
            draft.note(f"Axis {axis} of {name} has no fixed size. A run fails if it is below {options.top_k:,}.")
        return axis

    def _claim(self, draft: Draft, name: str, source: str) -> str:
        """An inner value gives its name up. An input or another output keeps it."""
        main = draft.index.main
        if main.defines(name) and name not in (*main.inputs, *main.outputs, source):
            apply_renaming(draft, main, name, draft.new_value_name(main, name))
        return draft.new_value_name(main, f"{self._name}_{name}") if is_mentioned(main, name) else name

    def _write(self, stage: Stage, value: str, axis: int) -> None:
        options, results = self._options, self._results
        if options.softmax:
            value = stage.add("softmax", "Softmax", value, axis=axis)
        elif options.sigmoid:
            value = stage.add("sigmoid", "Sigmoid", value)
        if options.top_k:
            stage.add(
                "top_k", "TopK", value, np.array([options.top_k], np.int64), outputs=[*results.values()], axis=axis
            )
        elif options.argmax:
            if "scores" in results:
                stage.add(
                    "max", "ReduceMax", value, np.array([axis], np.int64), outputs=[results["scores"]], keepdims=0
                )
            stage.add("argmax", "ArgMax", value, outputs=[results["indices"]], axis=axis, keepdims=0)
        else:
            stage.rename(value, results["scores"])

    def _activated(self, raw: Array) -> Array:
        if not self._activation:
            return raw
        values, axis = raw.astype(np.float64), self._options.axis
        with np.errstate(all="ignore"):
            if self._options.sigmoid:
                return np.asarray(1 / (1 + np.exp(-values))).astype(raw.dtype)
            powers = np.exp(values - values.max(axis, keepdims=True, initial=-np.inf))
            return np.asarray(powers / powers.sum(axis, keepdims=True)).astype(raw.dtype)

    def expect(
        self,
        draft: Draft,
        original: ModelIndex,
        inputs: Mapping[str, Value],
        outputs: Mapping[str, Value],
        results: Mapping[str, Value],
    ) -> Mapping[str, Value]:
        """The NumPy recipe on the original's outputs."""
        options, axis = self._options, self._options.axis
        scores = self._activated(np.asarray(outputs[self._name]))
        expected = {"scores": scores}
        if self._picks:
            order = np.argsort(-scores.astype(np.float64), axis, kind="stable")
            best = np.take(order, range(options.top_k or 1), axis)
            got = results[self._results["indices"]]
            got = np.expand_dims(got, axis) if options.argmax else got
            if not self._rank_alike(scores, best, got):
                raise TransformError("The indices are not those of the NumPy recipe, so nothing was changed.")
            expected = {"scores": np.take_along_axis(scores, best, axis), "indices": got}
            expected = {role: each.squeeze(axis) if options.argmax else each for role, each in expected.items()}
        draft.note(f"The NumPy recipe was applied to the original's {quoted(self._name)}.")
        others = {name: value for name, value in outputs.items() if name != self._name}
        return others | {name: expected[role] for role, name in self._results.items()}

    def _rank_alike(self, scores: Array, best: Array, got: Array) -> bool:
        """Scores that only rounding tells apart may come in either order."""
        axis = self._options.axis
        if got.shape != best.shape or not np.diff(np.sort(got, axis), axis=axis).all():
            return False
        wanted, found = (np.take_along_axis(scores, each, axis).astype(np.float64) for each in (best, got))
        if not self._activation:
            return np.array_equal(wanted, found, equal_nan=True)
        limits = ml_dtypes.finfo(scores.dtype)
        return np.allclose(found, wanted, 4 * float(limits.eps), float(limits.tiny), equal_nan=True)
