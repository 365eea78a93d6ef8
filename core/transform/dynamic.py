"""Freeing a fixed batch size."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import declare
from onnxlens.core.edit.guards import require_integer, require_text
from onnxlens.core.errors import RunError
from onnxlens.core.graph.dims import names_in
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.graph.types import Dim, ValueType
from onnxlens.core.inputs.request import value_names
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.transform.batch_repairs import Batch
from onnxlens.core.transform.dimensions import declarations, dims_of, with_dims
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.proposal import Proposal, Recipe, Verify
from onnxlens.core.transform.report import Report, TransformError, some
from onnxlens.core.transform.verifying import beyond_rounding, deviations, outputs_of
from onnxlens.core.wording import quoted


def make_dynamic(
    model: Model,
    name: str = "batch",
    axis: int = 0,
    *,
    inputs: Iterable[str] | Mapping[str, int] | None = None,
    verify: Verify = None,
    progress: Progress | None = None,
) -> Report:
    """Make one axis of the inputs the dimension `name`, and repair the constants that hard-code it, as one undo step.

    `inputs` default to all that have the same size on that axis as the first; a mapping gives each its own axis. A
    node that cannot follow is named in a TransformError. Unless `verify` is False, a model that runs is also tried on
    a batch three times as large.
    """
    return Proposal(model, [freeing(name, axis, inputs)], verify, progress).commit()


def freeing(name: str = "batch", axis: int = 0, inputs: Iterable[str] | Mapping[str, int] | None = None) -> Recipe:
    name, axis = require_text(name, "A dimension's name", may_be_empty=False), require_integer(axis, "The axis")
    if name.lstrip("-").isdigit() or name == "?":
        raise TransformError(f"{quoted(name)} is no name for a dimension. Use a word, such as 'batch'.")
    chosen = None if inputs is None else dict.fromkeys(value_names(inputs), axis)
    if isinstance(inputs, Mapping):
        axes = zip(value_names(inputs), inputs.values(), strict=True)
        chosen = {each: require_integer(own, f"The axis of {quoted(each)}") for each, own in axes}
    freed = _Freeing(name, axis, chosen)
    options = {"axis": axis} | ({} if chosen is None else {"inputs": chosen})
    script = "onnxlens.make_dynamic(model, {}{:keywords}, verify=False)"
    return Recipe(f"Make {name} dynamic", freed.work, script, (name, options), trial=freed.trial)


def batched_inputs(shapes: Mapping[str, tuple[Dim, ...] | None], axis: int) -> list[str]:
    """The inputs that agree on this axis with the first. A flat list of settings is not taken for the first."""
    able = {name: shape for name, shape in shapes.items() if shape and len(shape) > axis}
    first = next((shape for shape in able.values() if len(shape) > 1), next(iter(able.values()), None))
    return [name for name, shape in able.items() if first and shape[axis] == first[axis]]


class _Freeing:
    def __init__(self, name: str, axis: int, chosen: dict[str, int] | None) -> None:
        self._name, self._axis, self._chosen = name, axis, chosen
        self._guessed = False

    def work(self, draft: Draft) -> None:
        main, name = draft.index.main, self._name
        axes, old = self._choose_inputs(draft)
        for scope, field, value, declared in declarations(draft):
            shape = [name if isinstance(dim, str) and dim == old else dim for dim in declared.shape or ()]
            if scope is main and value in axes:
                if axes[value] < len(shape):  # a second declaration of an input may lack the shape
                    shape[axes[value]] = name
            elif old is not None and shape[self._axis :][:1] == [old]:
                # Inference falls back on these where it finds no rank, so they get the likeliest shape meanwhile.
                is_computed = not scope.has_initializer(value) and not (scope is main and value in main.inputs)
                shape[self._axis] = name if is_computed else old
            if shape:
                declare(draft, scope, field, value, replace(declared, shape=tuple(shape)))
        draft.changes["Inputs freed"] += len(axes)
        batch = Batch(draft, name, old if isinstance(old, int) and old else 1, *next(iter(axes.items())))
        batch.repair_all()
        self._guessed = batch.guessed
        draft.infer()
        for scope, field, value, declared in declarations(draft):
            if not (scope is main and field == "input"):
                is_interface = scope is main and field == "output"
                choose = self._output_dim if is_interface else _inner_dim
                declare(draft, scope, field, value, with_dims(declared, draft.fact(scope, value).type, choose))
        if left := [quoted(each) for each in fed_inputs(main) if name not in dims_of(main.declared_type(each))]:
            draft.note(f"These inputs stay as they were: {some(left)}.")

    def _choose_inputs(self, draft: Draft) -> tuple[dict[str, int], Dim]:
        """The inputs with their axes, and the size that they have there now."""
        main = draft.index.main
        shapes = {each: main.declared_type(each).shape or () for each in fed_inputs(main)}
        axes = dict.fromkeys(batched_inputs(shapes, self._axis), self._axis) if self._chosen is None else self._chosen
        if not axes:
            raise TransformError(f"No input has an axis {self._axis} to make dynamic.")
        for each, axis in axes.items():
            if len(shape := shapes.get(each, ())) <= axis:
                raise TransformError(f"{quoted(each)} is not an input with an axis {axis}.")
            if self._name in shape[:axis] + shape[axis + 1 :]:
                raise TransformError(f"{quoted(self._name)} names another axis of {quoted(each)}. Choose another name.")
        sizes = list(dict.fromkeys(shapes[each][axis] for each, axis in axes.items()))
        if len(fixed := [size for size in sizes if isinstance(size, int)]) > 1:
            raise TransformError(f"These inputs differ in size: it is {fixed[0]} in one and {fixed[1]} in another.")
        return axes, (fixed or sizes)[0]  # some converters write 0 for a size that is open

    def _output_dim(self, declared: Dim, inferred: Dim) -> Dim:
        return inferred if isinstance(inferred, int) or self._name in names_in(inferred) else declared

    def trial(self, draft: Draft, original: ModelIndex, inputs: Mapping[str, Value]) -> None:
        """Three different batches go in as one, and each must come out as it does from the original on its own."""
        main, progress = draft.index.main, draft.progress
        axes = {name: axis for name in inputs if (axis := self._axis_in(main.declared_type(name))) is not None}
        batches = [dict(inputs), *({**inputs, **{n: _varied(inputs[n], k) for n in axes}} for k in (1, 2))]
        joined = {**inputs, **{name: np.concatenate([each[name] for each in batches], axes[name]) for name in axes}}
        size = next((joined[name].shape[axis] for name, axis in axes.items()), 0)
        outputs, thirds = outputs_of(draft.index, joined, progress), {}
        for name, value in outputs.items():
            axis = self._axis_in(main.declared_type(name))
            if axis is not None and np.shape(value)[axis : axis + 1] == (size,):
                thirds[name] = np.split(value, 3, axis)
        try:
            alone = [outputs_of(original, batch, progress) for batch in batches]
        except RunError:
            alone, thirds = [], {}
        parts = [{name: each[k] for name, each in thirds.items()} for k in range(len(alone))]
        moved = beyond_rounding(
            [each for pair in zip(alone, parts, strict=True) for each in deviations(*pair)], draft.index
        )
        runs = f"It runs with {self._name} = {size}"
        if moved is None:
            # Outputs that are the same for every batch would hide items that are mixed up.
            telling = [name for name in thirds if distance_between(alone[0][name], alone[1][name]).max_abs]
            silent = some([quoted(name) for name in outputs if name not in telling])
            where = f" in {some([*map(quoted, telling)])}" * bool(silent)
            draft.note(f"{runs}{f', and gives each item the same result as before{where}' * bool(telling)}.")
            if silent:
                draft.note(f"Whether the items affect each other could not be told from {silent}.")
        elif beyond_rounding(deviations(alone[0], outputs_of(original, inputs, progress, seed=1)), original):
            draft.note(f"{runs}. The model draws random numbers, so its items could not be compared.")
        else:
            found = (
                f"With {self._name} = {size}, an item's {quoted(moved.name)} depends on the other items: it {moved}."
            )
            if self._guessed:
                raise TransformError(f"{found} The batch's place in a Reshape cannot be told, so nothing was changed.")
            draft.note(found)

    def _axis_in(self, declared: ValueType) -> int | None:
        shape = declared.shape or ()
        return shape.index(self._name) if shape.count(self._name) == 1 else None


def _varied(sample: Array, number: int) -> Array:
    """Other items that are as valid as the sample. Floats are scaled too, so that no sum or maximum stays the same."""
    moved = np.roll(sample, number)
    return moved * sample.dtype.type((0.5, 2)[number - 1]) if sample.dtype.kind == "f" else moved


def _inner_dim(declared: Dim, inferred: Dim) -> Dim:
    return declared if inferred is None and isinstance(declared, str) else inferred
