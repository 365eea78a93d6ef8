"""Preprocessing: a model takes raw pictures or numbers, and prepares them itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto

from onnxlens.core.analysis.distance import distance_between
from onnxlens.core.document import handles
from onnxlens.core.document.model import Model
from onnxlens.core.edit.declarations import append_entry, drop_entries, require_element
from onnxlens.core.edit.guards import require_integer
from onnxlens.core.edit.steps import Splice
from onnxlens.core.edit.values import apply_renaming
from onnxlens.core.errors import RunError
from onnxlens.core.files.arrays.framing import resampled
from onnxlens.core.files.arrays.images import LAYOUTS, layout_of
from onnxlens.core.graph.elements import ELEMENTS, Array, Element
from onnxlens.core.graph.index import ModelIndex
from onnxlens.core.graph.names import Names
from onnxlens.core.graph.traversal import fed_inputs
from onnxlens.core.graph.types import Dim, ValueType
from onnxlens.core.inputs.request import value_names
from onnxlens.core.inputs.uses import PREPROCESSING, has_preprocessing
from onnxlens.core.operators.memory import require_room
from onnxlens.core.operators.values import Value
from onnxlens.core.progress import Progress
from onnxlens.core.transform.dimensions import declarations, declare_sizes, dims_of
from onnxlens.core.transform.draft import Draft
from onnxlens.core.transform.processing.stage import Stage, choose, declaration, fixed, new_block
from onnxlens.core.transform.proposal import Proposal, Recipe, Verify
from onnxlens.core.transform.report import Report, TransformError
from onnxlens.core.transform.verifying import FLOATS, beyond_rounding, deviations, outputs_of
from onnxlens.core.wording import count, one_line, quoted

FED_TYPES = ("uint8", "float32", "float16", "bfloat16", "float64", "int8", "uint16", "int16", "int32", "int64")
_LONGEST_SIDE = 2**16


def add_preprocessing(
    model: Model,
    *,
    input: handles.Value | str | None = None,
    layout: str | None = None,
    dtype: DTypeLike | None = None,
    size: int | Sequence[int] | None = None,
    antialias: bool = False,
    bgr: bool = False,
    scale: ArrayLike = 1,
    mean: ArrayLike = 0,
    std: ArrayLike = 1,
    model_layout: str | None = None,
    verify: Verify = False,
    progress: Progress | None = None,
) -> Report:
    """Make an input take raw data, which the model prepares as `(resize(x) * scale - mean) / std`, as one undo step.

    `layout` and `dtype` say what will be fed, and default to what the input takes now. Pictures of any height and
    width are resized to `size`, bilinearly. `bgr` swaps red and blue first, so `mean` and `std` are in the model's
    order. `model_layout` says what the input takes now, where its shape does not tell. `verify` takes raw inputs.
    """
    recipe = preprocessing(input, layout, dtype, size, antialias, bgr, scale, mean, std, model_layout)
    return Proposal(model, [recipe], verify, progress).commit()


@dataclass(frozen=True)
class _Options:
    """The arguments, checked and in the form that a script shows."""

    input: str | None = None
    layout: str | None = None
    dtype: str | None = None
    size: tuple[int, int] | None = None
    antialias: bool = False
    bgr: bool = False
    scale: float | list[float] = 1
    mean: float | list[float] = 0
    std: float | list[float] = 1
    model_layout: str | None = None


def preprocessing(
    input: handles.Value | str | None = None,
    layout: str | None = None,
    dtype: DTypeLike | None = None,
    size: int | Sequence[int] | None = None,
    antialias: bool = False,
    bgr: bool = False,
    scale: ArrayLike = 1,
    mean: ArrayLike = 0,
    std: ArrayLike = 1,
    model_layout: str | None = None,
) -> Recipe:
    options = _Options(
        None if input is None else value_names([input])[0],
        _layout(layout),
        None if dtype is None else require_element(dtype).name,
        _size(size),
        bool(antialias),
        bool(bgr),
        _numbers(scale, "scale"),
        _numbers(mean, "mean"),
        _numbers(std, "deviation"),
        _layout(model_layout),
    )
    if options.dtype not in (None, *FED_TYPES):
        raise TransformError(f"The type to feed is one of {', '.join(FED_TYPES)}, not {options.dtype}.")
    if not np.all(np.array(options.scale, np.float32)):
        raise TransformError("A scale of 0 would erase the input.")
    if np.any(np.array(options.std, np.float32) <= 0):
        raise TransformError(f"The input is divided by the deviation, which must be above 0 and is {options.std}.")
    if antialias and size is None:
        raise TransformError("Antialiasing is a part of resizing, so it needs a size.")
    given = {each.name: value for each in fields(options) if (value := getattr(options, each.name)) != each.default}
    steps = _Preprocessing(options)
    script = "onnxlens.add_preprocessing(model{:keywords})"
    return Recipe(
        "Add preprocessing", steps.work, script, (given,), trial=steps.trial, feed=steps.feed, expect=steps.expect
    )


def _layout(layout: object) -> str | None:
    if layout is not None and not (isinstance(layout, str) and layout.upper() in LAYOUTS):
        raise TransformError(f"A layout is one of {', '.join(LAYOUTS)}, not {one_line(repr(layout), 60)}.")
    return None if layout is None else layout.upper()


def _size(size: Any) -> tuple[int, int] | None:
    if size is None:
        return None
    sides = list(size) if isinstance(size, list | tuple) or np.ndim(size) else [size, size]
    if len(sides) != 2:
        raise TransformError(f"The size is a height and a width, not {one_line(repr(size), 60)}.")
    height, width = (require_integer(side, "Each side of the size", 1, _LONGEST_SIDE) for side in sides)
    return height, width


def _numbers(given: Any, what: str) -> float | list[float]:
    try:
        array = np.squeeze(given)
    except ValueError:  # lists of unequal lengths
        array = np.array([])
    if array.dtype.kind not in "iuf" or array.ndim > 1 or not array.size:
        raise TransformError(f"The {what} is a number, or one for each channel, not {one_line(repr(given), 60)}.")
    if not (np.abs(array) <= np.finfo(np.float32).max).all():
        raise TransformError(f"The {what} must be finite in float32, and {one_line(repr(given), 60)} is not.")
    numbers = [float(str(each)) for each in array.flat]  # so that a float32 reads 0.485 in the script
    return numbers if array.ndim else numbers[0]


def _rearranged(array: Array, old: str, new: str) -> Array:
    """An axis that only one of the layouts has is of size 1."""
    both = "".join(axis for axis in new if axis in old)
    return np.expand_dims(np.einsum(f"{old}->{both}", array), [k for k, axis in enumerate(new) if axis not in old])


def _require_resizable(shape: tuple[int, ...], layout: str, size: tuple[int, int]) -> None:
    sizes = dict(zip(layout, shape, strict=True))
    if not (sizes["H"] and sizes["W"]):
        raise RunError("An empty picture cannot be resized.")
    try:
        require_room((sizes | {"H": size[0], "W": size[1]}).values(), 32)
    except MemoryError as error:
        raise RunError(f"The picture cannot be resized: {error}.") from None


class _Preprocessing:
    """The same steps twice: as nodes, and in NumPy to verify them. `work` settles what the options leave open."""

    _name: str
    _prepared: str  # the value that now takes the input's place
    _taken: Element
    _fed: Element
    _inner: str  # the model's layout, or '' if its input is no picture
    _outer: str  # the layout that is fed
    _dims: dict[str, Dim]  # by the letters of the model's layout

    def __init__(self, options: _Options) -> None:
        self._options = options
        steps = (("scale", "Mul", options.scale, 1), ("mean", "Sub", options.mean, 0), ("std", "Div", options.std, 1))
        self._lists = {role: len(numbers) for role, _, numbers, _ in steps if isinstance(numbers, list)}
        self._arithmetic = [(role, op, each) for role, op, each, idle in steps if np.any(np.array(each) != idle)]

    def work(self, draft: Draft) -> None:
        main, options = draft.index.main, self._options
        self._name = name = choose(options.input, fed_inputs(main), "input")
        old = main.declared_type(name)
        is_prepared = has_preprocessing(main, name)
        self._settle_types(old, is_prepared)
        self._settle_layouts(draft, old)
        self._check_channels(old)
        if not (
            self._arithmetic or options.size or options.bgr or self._fed != self._taken or self._outer != self._inner
        ):
            return
        if name in main.outputs:
            raise TransformError(f"{quoted(name)} is an output too, which would change with it.")
        if is_prepared:
            draft.note(f"{quoted(name)} had preprocessing already, which now comes after the new one.")
        self._fix_sides(draft, old)
        block, new = new_block(draft, PREPROCESSING), self._fed_type(draft, old)
        self._prepared = f"{block}/output"
        stage = Stage(draft, block, name, new)
        self._write(stage)
        (prepared,) = stage.fit_opset([self._prepared])
        apply_renaming(draft, main, name, self._prepared)
        position = main.inputs.positions(self._prepared)[0]
        draft.apply(Splice(main, "input", position, position + 1, [declaration(name, new)]))
        stage.insert(0)
        # Runtimes choose kernels by this shape, and their own inference may lose it in the Resize.
        drop_entries(draft, main, "value_info", self._prepared)
        append_entry(draft, main, "value_info", declaration(self._prepared, prepared))
        draft.note(f"{quoted(name)} now takes {new}{f', as {self._outer}' * bool(self._outer != self._inner)}.")

    def _settle_types(self, old: ValueType, is_prepared: bool) -> None:
        name, element = quoted(self._name), ELEMENTS.get(old.element)
        if old.kind != "tensor" or element is None or not (element.code in FLOATS or element.dtype.kind in "iu"):
            raise TransformError(f"{name} is {old}, and preprocessing needs a tensor of numbers.")
        self._taken, self._fed = element, require_element(self._options.dtype or element.code)
        if element.code in FLOATS:
            return
        hint = " It has preprocessing already: undo that first." * is_prepared
        if self._arithmetic:
            raise TransformError(f"{name} takes {element.name}, which cannot hold scaled or normalised values.{hint}")
        if not np.can_cast(self._fed.dtype, element.dtype):
            raise TransformError(f"{name} takes {element.name}, which cannot hold every {self._fed.name}.{hint}")

    def _settle_layouts(self, draft: Draft, old: ValueType) -> None:
        name, options, shape = quoted(self._name), self._options, old.shape
        is_picture = options.layout or options.size or options.bgr or options.model_layout
        if not (is_picture or self._lists) or (not is_picture and shape is not None and len(shape) < 2):
            self._inner, self._outer, self._dims = "", "", {}
            return
        self._inner = inner = options.model_layout or layout_of(shape)
        self._outer = outer = options.layout or inner
        if shape is not None and len(shape) != len(inner):
            wanted = inner if options.model_layout else "a picture"
            raise TransformError(f"{name} is {old}, which does not have the axes of {wanted}.")
        self._dims = dict(zip(inner, shape or [None] * len(inner), strict=True))
        if not options.model_layout and (is_picture or "C" in inner):
            draft.note(f"The model is taken to read {name} as {inner}.")
        for axis, what in (("N", "batch"), ("C", "channel")):
            if axis not in outer and (size := fixed(self._dims.get(axis))) not in (None, 1):
                raise TransformError(f"{outer} has no {what} axis, and {name} is {old}, which needs {size} there.")
        sides = fixed(self._dims["H"]), fixed(self._dims["W"])
        if options.size and any(side not in (None, new) for side, new in zip(sides, options.size, strict=True)):
            given = "{} × {}".format(*options.size)
            hint = f" If it is not {inner}, give `model_layout`." * (not options.model_layout)
            raise TransformError(f"{name} is {old}, which a picture of {given} does not fit.{hint}")

    def _check_channels(self, old: ValueType) -> None:
        """An input without channels has a number for each item of its last axis. Lists settle an open axis."""
        name, axis = quoted(self._name), "C" if "C" in self._inner else "W"
        if self._lists and old.shape == ():
            raise TransformError(f"{name} is a scalar, and has no channels.")
        size = fixed(self._dims[axis] if self._inner else (old.shape or [None])[-1])
        for role, length in self._lists.items():
            if length != (size := size or length):
                has = count(size, "channel") if axis == "C" else f"{size:,} on its last axis"
                what = "deviation" if role == "std" else role
                raise TransformError(f"The {what} has {length:,} numbers, and {name} is {old}, with {has}.")
        if self._options.bgr and (axis != "C" or (size := size or 3) not in (3, 4)):
            raise TransformError(f"Swapping red and blue needs 3 or 4 channels, and {name} is {old}.")
        if self._inner and size:
            self._dims[axis] = size

    def _fix_sides(self, draft: Draft, old: ValueType) -> None:
        """The model's own names for the height and width stand for the new size from now on."""
        sides = zip(map(self._dims.get, "HW"), self._options.size or (), strict=False)
        shape = old.shape or ()
        declare_sizes(draft, {dim: side for dim, side in sides if isinstance(dim, str) and shape.count(dim) == 1})

    def _fed_type(self, draft: Draft, old: ValueType) -> ValueType:
        if not self._inner:
            return ValueType("tensor", self._fed.code, old.shape)
        dims = dict(self._dims)
        if self._options.size:
            names = Names(dim for *_, each in declarations(draft) for dim in dims_of(each) if isinstance(dim, str))
            dims |= {"H": names.fresh("height"), "W": names.fresh("width")}
        return ValueType("tensor", self._fed.code, tuple(dims.get(axis, 1) for axis in self._outer))

    def _along_channels(self, numbers: float | list[float], layout: str, dtype: DTypeLike) -> Array:
        behind = len(layout.partition("C")[2]) if "C" in self._inner else 0
        return np.array(numbers, dtype).reshape((-1, *[1] * behind) if isinstance(numbers, list) else ())

    def _write(self, stage: Stage) -> None:
        """Half precision would lose digits on the way, so the work is in float32. Runtimes resize NCHW best."""
        options, taken = self._options, self._taken
        is_computed = bool(self._arithmetic or options.size)
        working = ELEMENTS[TensorProto.FLOAT] if is_computed and taken.code != TensorProto.DOUBLE else taken
        middle = "NCHW" if options.size else self._inner
        value = _rearrange(stage, self._name, self._outer, middle)
        if self._fed != working:
            value = stage.add(f"to_{working.name}", "Cast", value, to=working.code)
        if options.size:
            value = self._resize(stage, value, options.size)
        if options.bgr:
            order = np.array([2, 1, 0, 3][: fixed(self._dims["C"])], np.int64)
            value = stage.add("swap_red_and_blue", "Gather", value, order, axis=middle.index("C"))
        for role, op_type, numbers in self._arithmetic:
            value = stage.add(role, op_type, value, self._along_channels(numbers, middle, working.dtype))
        value = _rearrange(stage, value, middle, self._inner)
        if working != taken:
            value = value if taken.code in FLOATS else stage.add("round", "Round", value)
            value = stage.add(f"to_{taken.name}", "Cast", value, to=taken.code)
        stage.rename(value, self._prepared)

    def _resize(self, stage: Stage, value: str, size: tuple[int, int]) -> str:
        """With sizes for all four axes: given `axes`, ONNX Runtime's optimiser breaks some quantised models."""
        kept = [fixed(self._dims.get(axis, 1)) for axis in "NC"]
        sizes: str | Array
        if all(kept):
            sizes = np.array([*kept, *size], np.int64)
        else:
            front = stage.add("batch_and_channels", "Shape", value, end=2)
            sizes = stage.add("sizes", "Concat", front, np.array(size, np.int64), axis=0)
        filtering: dict[str, Any] = {"antialias": 1, "exclude_outside": 1} if self._options.antialias else {}
        return stage.add("resize", "Resize", value, "", "", sizes, mode="linear", **filtering)

    def _recipe(self, raw: Array) -> Array:
        options, inner = self._options, self._inner
        values = _rearranged(raw, self._outer, inner) if inner else raw
        if options.bgr:
            values = np.take(values, [2, 1, 0, 3][: values.shape[inner.index("C")]], inner.index("C"))
        if options.size:
            _require_resizable(values.shape, inner, options.size)
        if options.size or self._arithmetic:
            values = values.astype(np.float64)
            for axis, side in zip("HW", options.size or (), strict=False):
                values = resampled(values, side, inner.index(axis), options.antialias)
            numbers = (options.scale, options.mean, options.std)
            scale, mean, std = (self._along_channels(each, inner, np.float64) for each in numbers)
            values = (values * scale - mean) / std
            values = values if self._taken.code in FLOATS else np.rint(values)
        return np.asarray(values).astype(self._taken.dtype)

    def feed(self, inputs: Mapping[str, Value]) -> dict[str, Value]:
        return {**inputs, self._name: self._recipe(inputs[self._name])}

    def _checked(self, draft: Draft, raw: Array) -> Array:
        """What the new nodes make of this, which must be what the recipe does."""
        got = outputs_of(draft.index, {self._name: raw}, draft.progress, names=[self._prepared])
        wanted = self._recipe(raw)
        moved = beyond_rounding(deviations({self._prepared: wanted}, got), draft.index)
        # A resized whole number that lies halfway may be rounded either way.
        slack = self._options.size is not None and self._taken.code not in FLOATS
        if moved and distance_between(wanted, got[self._prepared]).max_abs > slack:
            raise TransformError(f"The preprocessing is not the NumPy recipe, so nothing was changed. It {moved}.")
        return np.asarray(got[self._prepared])

    def trial(self, draft: Draft, original: ModelIndex, inputs: Mapping[str, Value]) -> None:
        """A model may hide a fault in what it is fed, and samples are square. So the new nodes are tried alone too."""
        shape = list(np.shape(inputs[self._name]))
        if size := self._options.size:
            shape[self._outer.index("H")], shape[self._outer.index("W")] = 2 * size[0] + 3, size[1] // 2 + 1
        self._checked(draft, np.random.default_rng(0).integers(0, 128, shape).astype(self._fed.dtype))
        draft.note(
            f"The original was fed the NumPy recipe's {quoted(self._name)}. The new nodes alone equal that recipe on "
            f"random numbers of shape {shape}."
        )

    def expect(
        self,
        draft: Draft,
        original: ModelIndex,
        inputs: Mapping[str, Value],
        outputs: Mapping[str, Value],
        results: Mapping[str, Value],
    ) -> Mapping[str, Value]:
        """A quantised model, for one, makes much of the last digit of its input, which is no fault of the new nodes."""
        if (moved := beyond_rounding(deviations(outputs, results), draft.index)) is None:
            return outputs
        prepared = self._checked(draft, inputs[self._name])
        draft.note(
            f"The model amplifies rounding: the new nodes equal the recipe but for that, and yet {quoted(moved.name)} "
            f"{moved}. So the original was run again, on what the new nodes give."
        )
        return outputs_of(original, {**inputs, self._name: prepared}, draft.progress)


def _rearrange(stage: Stage, value: str, old: str, new: str) -> str:
    """The nodes that take a value from one layout to another."""
    if gone := [k for k, axis in enumerate(old) if axis not in new]:
        value = stage.add("drop_axes", "Squeeze", value, np.array(gone, np.int64))
    before, after = [axis for axis in old if axis in new], [axis for axis in new if axis in old]
    if before != after:
        value = stage.add(f"to_{''.join(after)}", "Transpose", value, perm=[*map(before.index, after)])
    if added := [k for k, axis in enumerate(new) if axis not in old]:
        value = stage.add("add_axes", "Unsqueeze", value, np.array(added, np.int64))
    return value
