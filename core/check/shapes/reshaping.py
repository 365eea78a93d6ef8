"""Operators that make shapes, or lay the same elements out anew."""

from collections.abc import Callable

import numpy as np

from onnxlens.core.check.facts import MOST_ITEMS, Fact, Item, tensor
from onnxlens.core.check.shapes.site import ConflictError, Site, UndecidedError, rule, show
from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import Dim, Shape
from onnxlens.core.operators.usage import Objection


def moved(site: Site, shape: Shape | list[Dim], move: Callable[..., Array], sources: int = 1) -> Fact:
    """A tensor of this shape, with the items that `move` makes of the first inputs' items, if they are known."""
    size = dims.product(shape)
    if not isinstance(size, int) or size > MOST_ITEMS or all(site.fact(k).items is None for k in range(sources)):
        return tensor(shape)
    try:
        arrays = [item_array(site, position) for position in range(sources)]
    except UndecidedError:
        return tensor(shape)
    return tensor(shape, np.asarray(move(*arrays), dtype=object).reshape(-1).tolist())


def item_array(site: Site, position: int) -> Array:
    items, shape = site.items(position), site.shape(position)
    if not all(isinstance(size, int) for size in shape):
        raise UndecidedError
    return np.array(items, dtype=object).reshape([int(size or 0) for size in shape])


def _sizes(site: Site, position: int) -> list[Dim]:
    sizes = site.sizes(position) or []
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise ConflictError(f"its input {site.schema.inputs[position].name} is {show(sizes)}: no size may be negative.")
    return sizes


@rule("Identity")
def identity(site: Site) -> Fact:
    return site.fact(0)


@rule("Shape")
def shape_of(site: Site) -> Fact:
    part = site.shape(0)[site.attribute("start", 0) : site.attribute("end")]
    return tensor([len(part)], part)


@rule("Size")
def size_of(site: Site) -> Fact:
    return tensor([], [dims.product(site.shape(0))])


@rule("ConstantOfShape")
def constant_of_shape(site: Site) -> Fact:
    site.shape(0, rank=1)
    shape, value = _sizes(site, 0), site.attribute("value")
    if value is not None and value.size != 1:
        raise site.refuse("value", f"value has {value.size} elements, and must have 1.")
    size = dims.product(shape)
    if value is None or value.dtype.kind not in "iub" or not isinstance(size, int) or size > MOST_ITEMS:
        return tensor(shape)
    return tensor(shape, [int(value.item())] * size)


@rule("Reshape")
def reshape(site: Site) -> Fact:
    if site.has(1):
        site.shape(1, rank=1)
    target, source = site.sizes(1, "shape"), site.fact(0).type.shape
    if target is None:
        raise UndecidedError
    if target.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in target):
        raise ConflictError(f"the target shape {show(target)} may hold one -1, and no other negative size.")
    shape = list(target)
    for axis, size in enumerate(target):
        if size == 0 and not site.attribute("allowzero"):
            if source is not None and axis >= len(source):
                raise ConflictError(f"the 0 in {show(target)} copies axis {axis}, which {show(source)} does not have.")
            shape[axis] = None if source is None else source[axis]
    copied = {axis for axis, size in enumerate(target) if size == 0 and not site.attribute("allowzero")}
    have = None if source is None else dims.product(size for axis, size in enumerate(source) if axis not in copied)
    want = dims.product(size for axis, size in enumerate(shape) if size != -1 and axis not in copied)
    if -1 in target:
        if isinstance(have, int) and isinstance(want, int) and (want == 0 or have % want):
            raise ConflictError(f"{show(source or ())} cannot become {show(target)}: {want} does not divide {have:,}.")
        if (left := dims.ratio(have, want)) and left.denominator != 1:
            raise ConflictError(f"{show(source or ())} cannot become {show(target)}: the -1 would have to be {left}.")
        shape[target.index(-1)] = dims.floor_divide(have, want)
    elif source is not None and have != want and all(shape[axis] != 0 for axis in copied):
        _compare_counts(site, source, shape, have, want)
    return moved(site, shape, np.ravel)


def _compare_counts(site: Site, source: Shape, shape: list[Dim], have: Dim, want: Dim) -> None:
    counts = f"{show(source)} has {dims.product(source)} elements and {show(shape)} has {dims.product(shape)}"
    if isinstance(have, int) and isinstance(want, int):
        raise ConflictError(f"{counts}.")
    if isinstance(have, str) and isinstance(want, int):
        condition = f"{have} = {want}"
        if linear := dims.as_linear(have):
            weight, name, constant = linear
            size, rest = divmod(want - constant, weight)
            if rest or size < 0:
                raise ConflictError(f"{counts}, and no {name} makes those equal.")
            condition = f"{name} = {size}"
        site.warnings.append(Objection("fixed-size", f"{counts}, which holds only for {condition}.", None, "warning"))


@rule("Flatten")
def flatten(site: Site) -> Fact:
    shape, axis = site.shape(0), site.attribute("axis")
    if not -len(shape) <= axis <= len(shape):
        raise site.refuse("axis", f"axis is {axis}, and must be from {-len(shape)} to {len(shape)} for {show(shape)}.")
    return moved(site, [dims.product(shape[:axis]), dims.product(shape[axis:])], np.ravel)


@rule("Squeeze")
def squeeze(site: Site) -> Fact:
    shape, given = site.shape(0), site.numbers(1, "axes")
    if given is None:
        if not all(isinstance(size, int) or dims.at_most(2, size) for size in shape):
            raise UndecidedError
        given = [axis for axis, size in enumerate(shape) if size == 1]
    elif not given:
        raise UndecidedError  # runtimes disagree on what an empty list means
    axes = site.axes(given, len(shape))
    for axis in axes:
        if isinstance(shape[axis], int) and shape[axis] != 1:
            raise ConflictError(f"axis {axis} of {show(shape)} has size {shape[axis]}, and only 1 can be squeezed.")
    return moved(site, [size for axis, size in enumerate(shape) if axis not in axes], np.ravel)


@rule("Unsqueeze")
def unsqueeze(site: Site) -> Fact:
    shape, given = list(site.shape(0)), site.numbers(1, "axes") or []
    axes = site.axes(given, len(shape) + len(given))
    if len(set(axes)) != len(axes):
        raise site.refuse("axes", f"axes {given} names an axis twice.")
    for axis in sorted(axes):
        shape.insert(axis, 1)
    return moved(site, shape, np.ravel)


@rule("Transpose")
def transpose(site: Site) -> Fact:
    perm, known = site.attribute("perm"), site.fact(0).type.shape
    shape = site.shape(0) if perm is None or known is not None else (None,) * len(perm)
    perm = list(range(len(shape)))[::-1] if perm is None else perm
    if sorted(perm) != list(range(len(shape))):
        subject = "" if known is None else f" of {show(shape)}"
        raise site.refuse("perm", f"perm is {perm}, and must hold each axis{subject}, 0 to {len(shape) - 1}, once.")
    return moved(site, [shape[axis] for axis in perm], lambda array: array.transpose(perm))


@rule("Expand")
def expand(site: Site) -> Fact:
    target = tuple(_sizes(site, 1))
    try:
        shape = site.broadcast(site.shape(0), target)
    except ConflictError:
        raise ConflictError(f"{site.label(0)} cannot be expanded to {show(target)}.") from None
    return moved(site, shape, lambda array: array.reshape(-1)[_spread(array, shape)])


def _spread(array: Array, shape: Shape) -> Array:
    return np.broadcast_to(np.arange(array.size).reshape(array.shape), [int(size or 0) for size in shape])


@rule("Tile", since=6)
def tile(site: Site) -> Fact:
    repeats = _sizes(site, 1)
    shape = site.shape(0, rank=len(repeats))
    return moved(site, list(map(dims.multiply, shape, repeats)), lambda array: np.tile(array, site.numbers(1) or ()))


@rule("Concat", since=4)
def concat(site: Site) -> Fact:
    shapes = [site.fact(position).type.shape for position in range(len(site.inputs))]
    first = next((position for position, shape in enumerate(shapes) if shape is not None), 0)
    result = list(site.shape(first))
    axis = site.axis(len(result))
    for position, shape in enumerate(shapes):
        if shape is not None and len(shape) != len(result):
            raise ConflictError(f"its inputs {site.label(first)} and {site.label(position)} differ in rank.")
        for other, size in enumerate(shape or ()):
            if other != axis:
                result[other] = site.same(result[other], size, first, position)
    result[axis] = dims.total(shape and shape[axis] for shape in shapes)  # type: ignore[misc]
    return moved(site, result, lambda *arrays: np.concatenate(arrays, axis), len(shapes))


@rule("Split", since=2)
def split(site: Site) -> list[Fact]:
    shape, parts = site.shape(0), site.output_count
    axis = site.axis(len(shape))
    whole, sizes = shape[axis], site.sizes(1, "split")
    if not sizes:
        if site.attribute("num_outputs", parts) != parts:
            raise site.refuse("num_outputs", f"num_outputs is {site.attribute('num_outputs')}, but it has {parts}.")
        if site.version < 18 and isinstance(whole, int) and whole % parts:
            raise ConflictError(f"axis {axis} of {show(shape)} cannot be split into {parts} equal parts.")
        each = dims.ceil_divide(whole, parts) if site.version >= 18 else dims.floor_divide(whole, parts)
        sizes = [each] * (parts - 1) + [dims.add(whole, each, 1 - parts) if site.version >= 18 else each]
    elif len(sizes) != parts:
        raise site.refuse("split", f"split {show(sizes)} has {len(sizes)} sizes for {parts} outputs.")
    elif isinstance(whole, int) and isinstance(summed := dims.total(sizes), int) and summed != whole:
        raise site.refuse("split", f"split {show(sizes)} adds up to {summed}, but axis {axis} has size {whole}.")
    items: tuple[Item, ...] | None = site.fact(0).items if len(shape) == 1 else None
    results = []
    for size in sizes:
        part, items = (items[:size], items[size:]) if items is not None and isinstance(size, int) else (None, None)
        results.append(tensor([*shape[:axis], size, *shape[axis + 1 :]], part))
    return results


@rule("Pad", since=2)
def pad(site: Site) -> Fact:
    shape, pads = list(site.shape(0)), site.sizes(1, "pads") or []
    given = site.numbers(3)
    axes = range(len(shape)) if given is None else site.axes(given, len(shape))
    if len(pads) != 2 * len(axes):
        raise site.refuse("pads", f"pads has {len(pads)} values, and needs {2 * len(axes)} for {show(shape)}.")
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        shape[axis] = dims.total([shape[axis], before, after])
    return tensor(shape)


@rule("DepthToSpace SpaceToDepth")
def move_blocks(site: Site) -> Fact:
    (batch, channels, height, width), block = site.shape(0, rank=4), site.attribute("blocksize")
    spreads = site.schema.name == "DepthToSpace"
    for size, divisor in [(channels, block * block)] if spreads else [(height, block), (width, block)]:
        if isinstance(size, int) and size % divisor:
            raise ConflictError(
                f"blocksize {block} does not fit {site.label(0)}: {divisor} must divide {size}.", "blocksize"
            )
    depth, space = (dims.floor_divide, dims.multiply) if spreads else (dims.multiply, dims.floor_divide)
    return tensor([batch, depth(channels, block * block), space(height, block), space(width, block)])
