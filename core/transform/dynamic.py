"""Freeing a fixed batch size."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import declare
from onnxlens.core.edit.guards import require_integer, require_names, require_text
from onnxlens.core.graph.dims import names_in
from onnxlens.core.graph.types import Dim
from onnxlens.core.progress import Progress
from onnxlens.core.run.values import Value
from onnxlens.core.transform.batch_repairs import Batch
from onnxlens.core.transform.dimensions import declarations, fed_inputs, with_dims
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
    inputs: Iterable[str] | None = None,
    verify: Verify = None,
    progress: Progress | None = None,
) -> Report:
    """Make one axis of the inputs the dimension `name`, and repair the constants that hard-code it, as one undo step.

    `inputs` default to all that have the same size on that axis as the first. A node that cannot follow is named in a
    TransformError. Unless `verify` is False, a model that runs is also tried on a batch three times as large.
    """
    return Proposal(model, [freeing(name, axis, inputs)], verify, progress).commit()


def freeing(name: str = "batch", axis: int = 0, inputs: Iterable[str] | None = None) -> Recipe:
    name, axis = require_text(name, "A dimension's name", may_be_empty=False), require_integer(axis, "The axis")
    if name.lstrip("-").isdigit() or name == "?":
        raise TransformError(f"{quoted(name)} is no name for a dimension. Use a word, such as 'batch'.")
    chosen = None if inputs is None else require_names(inputs, "input")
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
    def __init__(self, name: str, axis: int, chosen: list[str] | None) -> None:
        self._name, self._axis, self._chosen = name, axis, chosen
        self._inputs: list[str] = []
        self._guessed = False

    def work(self, draft: Draft) -> None:
        main, name, axis = draft.index.main, self._name, self._axis
        old = self._choose_inputs(draft)
        for scope, field, value, declared in declarations(draft):
            # Inference falls back on the others where it finds no rank, so they get the likeliest shape meanwhile.
            is_input, shape = scope is main and value in main.inputs, declared.shape or ()
            if (value in self._inputs if is_input else not scope.has_initializer(value)) and shape[axis:]:
                if is_input or (old is not None and shape[axis] == old):
                    declare(
                        draft, scope, field, value, replace(declared, shape=(*shape[:axis], name, *shape[axis + 1 :]))
                    )
        draft.changes["Inputs freed"] += len(self._inputs)
        batch = Batch(draft, name, old if isinstance(old, int) else 1, self._inputs[0], axis)
        batch.repair_all()
        self._guessed = batch.guessed
        draft.infer()
        for scope, field, value, declared in declarations(draft):
            if not (scope is main and field == "input"):
                is_interface = scope is main and field == "output"
                choose = self._output_dim if is_interface else _inner_dim
                declare(draft, scope, field, value, with_dims(declared, draft.fact(scope, value).type, choose))
        if left := [quoted(each) for each in fed_inputs(main) if each not in self._inputs]:
            draft.note(f"These inputs stay as they were: {some(left)}.")

    def _choose_inputs(self, draft: Draft) -> Dim:
        """Gives the size that they have now."""
        main, axis = draft.index.main, self._axis
        shapes = {each: main.declared_type(each).shape for each in fed_inputs(main)}
        self._inputs = batched_inputs(shapes, axis) if self._chosen is None else self._chosen
        if not self._inputs:
            raise TransformError(f"No input has an axis {axis} to make dynamic.")
        if unfit := [each for each in self._inputs if len(shapes.get(each) or ()) <= axis]:
            raise TransformError(f"{quoted(unfit[0])} is not an input with an axis {axis}.")
        for each, shape in shapes.items():
            if each in self._inputs and shape and self._name in shape[:axis] + shape[axis + 1 :]:
                raise TransformError(f"{quoted(self._name)} names another axis of {quoted(each)}. Choose another name.")
        sizes = list(dict.fromkeys((shapes[each] or ())[axis] for each in self._inputs))
        if len(fixed := [size for size in sizes if isinstance(size, int)]) > 1:
            raise TransformError(
                f"These inputs differ on axis {axis}: it is {fixed[0]} in one and {fixed[1]} in another."
            )
        if 0 in fixed:
            raise TransformError(f"Axis {axis} has size 0, from which no other size can be told.")
        return (fixed or sizes)[0]

    def _output_dim(self, declared: Dim, inferred: Dim) -> Dim:
        return inferred if isinstance(inferred, int) or self._name in names_in(inferred) else declared

    def trial(self, draft: Draft, inputs: Mapping[str, Value], before: Mapping[str, Value]) -> None:
        """The samples, other samples, and the first again: the last third of each output must be as before."""
        main, tripled = draft.index.main, dict(inputs)
        for name in self._inputs:
            other = np.roll(inputs[name], 1)
            tripled[name] = np.concatenate([other, other[..., ::-1], inputs[name]], self._axis)
        size, thirds = tripled[self._inputs[0]].shape[self._axis], {}
        for name, value in outputs_of(draft.index, tripled, draft.progress).items():
            shape = main.declared_type(name).shape or ()
            if isinstance(value, np.ndarray) and shape.count(self._name) == 1 and value.ndim == len(shape):
                axis = shape.index(self._name)
                thirds[name] = value[(slice(None),) * axis + (slice(size * 2 // 3, None),)]
        if (moved := beyond_rounding(deviations(before, thirds), draft.index)) is None:
            draft.note(f"It runs with {self._name} = {size}{', and gives each item the same result' * bool(thirds)}.")
            return
        sentence = f"With {self._name} = {size}, an item's {quoted(moved.name)} depends on the other items: {moved}."
        if self._guessed:
            raise TransformError(f"{sentence} The batch's place in a Reshape cannot be told, so nothing was changed.")
        draft.note(sentence)


def _inner_dim(declared: Dim, inferred: Dim) -> Dim:
    return declared if inferred is None and isinstance(declared, str) else inferred
