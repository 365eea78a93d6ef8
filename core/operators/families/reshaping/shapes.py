"""The shapes of operators that lay the same elements out anew."""

from collections.abc import Sequence

import numpy as np

from onnxlens.core.graph import dims
from onnxlens.core.graph.elements import Array
from onnxlens.core.graph.types import Dim, Shape, shape_text
from onnxlens.core.operators.facts import Fact, Item, tensor
from onnxlens.core.operators.families.shape_helpers import expect_vectors, has_elements
from onnxlens.core.operators.node_view import ConflictError, NodeView, UndecidedError
from onnxlens.core.operators.record import MICROSOFT
from onnxlens.core.operators.shape_context import ShapeContext, axes_in, moved, same_shape, shape_rule
from onnxlens.core.operators.usage import Objection


def checked_sizes(node: ShapeContext, position: int) -> list[Dim]:
    sizes = node.sizes(position) or []
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise ConflictError(f"its input {node.role(position)} is {shape_text(sizes)}: no size may be negative.")
    return sizes


@shape_rule("Identity")
def identity(node: ShapeContext) -> Fact:
    return node.fact(0)


@shape_rule("Shape")
def shape_of(node: ShapeContext) -> Fact:
    part = node.shape(0)[node.attribute("start", 0) : node.attribute("end")]
    return tensor([len(part)], part)


@shape_rule("Size")
def size_of(node: ShapeContext) -> Fact:
    return tensor([], [dims.product(node.shape(0))])


@shape_rule("Reshape")
def reshape(node: ShapeContext) -> Fact:
    expect_vectors(node, 1)
    target, source, allow_zero = node.sizes(1, "shape"), node.known_shape(0), node.flag("allowzero", False)
    if target is None:
        raise UndecidedError
    if target.count(-1) > 1 or any(isinstance(size, int) and size < -1 for size in target):
        raise ConflictError(f"the target shape {shape_text(target)} may hold one -1, and no other negative size.")
    shape = list(target)
    for axis, size in enumerate(target):
        if size == 0 and not allow_zero:
            if source is not None and axis >= len(source):
                raise ConflictError(
                    f"the 0 in {shape_text(target)} copies axis {axis}, which {shape_text(source)} does not have."
                )
            shape[axis] = None if source is None else source[axis]
    copied = {axis for axis, size in enumerate(target) if size == 0 and not allow_zero}
    have = None if source is None else dims.product(size for axis, size in enumerate(source) if axis not in copied)
    want = dims.product(size for axis, size in enumerate(shape) if size != -1 and axis not in copied)
    if -1 in target:
        if 0 in shape:
            raise ConflictError(f"in the shape {shape_text(shape)}, the -1 could be any size, since another is 0.")
        if isinstance(have, int) and isinstance(want, int) and have % want:
            raise ConflictError(
                f"{shape_text(source or ())} cannot become {shape_text(target)}: {want} does not divide {have:,}."
            )
        if (left := dims.ratio(have, want)) and left.denominator != 1:
            raise ConflictError(
                f"{shape_text(source or ())} cannot become {shape_text(target)}: the -1 would have to be {left}."
            )
        shape[target.index(-1)] = dims.floor_divide(have, want)
    elif source is not None and have != want and all(shape[axis] != 0 for axis in copied):
        _compare_counts(node, source, shape, have, want)
    if not all(isinstance(size, int) for size in target):
        uncertain = _uncertain_axes(source, tuple(target), allow_zero)
        shape = [None if axis in uncertain else size for axis, size in enumerate(shape)]
    return moved(node, shape, np.ravel)


def _uncertain_axes(source: Shape | None, target: Shape, allow_zero: bool) -> set[int]:
    """Where a computed size may come out as 0, which copies the input's size, or as -1, in a Reshape that then runs.

    Cases in which several open sizes are 0 at once are left aside: nearly every Reshape of a real model has one.
    """
    computed = {axis: size for axis, size in enumerate(target) if isinstance(size, str)}
    uncertain: set[int] = set()
    if -1 not in target and (source is None or dims.product(source) != dims.product(target)):
        uncertain = {axis for axis, size in computed.items() if not (dims.at_most(0, size) or size in (source or ()))}
    if source is None:
        copying = {axis for axis, size in computed.items() if not (allow_zero or dims.at_most(1, size))}
        return uncertain | copying
    suspects = {axis for axis, size in computed.items() if axis < len(source) and size != source[axis]}
    for case in dims.zero_cases([*source, *target], most_zeros=1) if suspects and not allow_zero else ():
        given, sizes = (
            [dims.add("open", 1) if size is None else size for size in case[: len(source)]],
            case[len(source) :],
        )
        copying = {k for k in suspects if not dims.at_most(1, sizes[k]) and given[k] != sizes[k]}
        result = [given[k] if k < len(given) and (k in copying or size == 0) else size for k, size in enumerate(sizes)]
        have, want = (
            dims.product(given),
            dims.product(dims.add("open", 1) if n is None else n for n in result if n != -1),
        )
        fails = want == 0 if -1 in target else 0 in (have, want) and dims.at_most(1, dims.add(have, want))
        if copying and not fails:
            uncertain |= copying | {axis for axis, size in enumerate(target) if size == -1}
    return uncertain


def _compare_counts(node: ShapeContext, source: Shape, shape: list[Dim], have: Dim, want: Dim) -> None:
    counts = (
        f"{shape_text(source)} has {dims.product(source)} elements and {shape_text(shape)} has {dims.product(shape)}"
    )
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
        node.warnings.append(Objection("fixed-size", f"{counts}, which holds only for {condition}.", None, "warning"))


def flattened(node: NodeView, shape: Shape) -> list[Dim]:
    axis, lowest = node.attribute("axis"), -len(shape) if node.version >= 11 else 0
    if not lowest <= axis <= len(shape):
        raise node.refuse("axis", f"axis is {axis}, and must be from {lowest} to {len(shape)} for {shape_text(shape)}.")
    return [dims.product(shape[:axis]), dims.product(shape[axis:])]


shape_rule("Flatten")(lambda node: moved(node, flattened(node, node.shape(0)), np.ravel))


@shape_rule("Squeeze")
def squeeze(node: ShapeContext) -> Fact:
    expect_vectors(node, 1)
    shape, given = node.shape(0), node.known_integers(1, "axes")
    if given == []:
        node.depart("its axes are empty, for which ONNX Runtime drops every axis of size 1, and onnx infers none.")
    if not given:
        if not all(isinstance(size, int) or dims.at_most(2, size) for size in shape):
            raise UndecidedError
        given = [axis for axis, size in enumerate(shape) if size == 1]
    axes = node.axes(given, len(shape))
    for axis in axes:
        if isinstance(shape[axis], int) and shape[axis] != 1:
            raise ConflictError(
                f"axis {axis} of {shape_text(shape)} has size {shape[axis]}, and only 1 can be squeezed."
            )
    return moved(node, [size for axis, size in enumerate(shape) if axis not in axes], np.ravel)


@shape_rule("Unsqueeze")
def unsqueeze(node: ShapeContext) -> Fact:
    if node.known_shape(1):  # exporters also give a scalar
        expect_vectors(node, 1)
    shape, given = list(node.shape(0)), node.known_integers(1, "axes") or []
    axes = node.axes(given, len(shape) + len(given))
    if len(set(axes)) != len(axes):
        raise node.refuse("axes", f"axes {given} names an axis twice.")
    for axis in sorted(axes):
        shape.insert(axis, 1)
    return moved(node, shape, np.ravel)


@shape_rule("Transpose")
def transpose(node: ShapeContext) -> Fact:
    perm, known = node.attribute("perm"), node.known_shape(0)
    shape = node.shape(0) if perm is None or known is not None else (None,) * len(perm)
    perm = list(range(len(shape)))[::-1] if perm is None else perm
    if sorted(perm) != list(range(len(shape))):
        subject = "" if known is None else f" of {shape_text(shape)}"
        raise node.refuse("perm", f"perm is {perm}, and must hold each axis{subject}, 0 to {len(shape) - 1}, once.")
    return moved(node, [shape[axis] for axis in perm], lambda array: array.transpose(perm))


@shape_rule("Expand")
def expand(node: ShapeContext) -> Fact:
    if node.known_shape(1) == ():
        node.tolerate(1, 1)
    else:
        expect_vectors(node, 1)
    target = tuple(checked_sizes(node, 1))
    try:
        shape = node.broadcast(node.shape(0), target)
    except ConflictError:
        raise ConflictError(f"{node.label(0)} cannot be expanded to {shape_text(target)}.") from None
    return moved(node, shape, lambda array: array.reshape(-1)[_spread(array, shape)])


def _spread(array: Array, shape: Shape) -> Array:
    return np.broadcast_to(np.arange(array.size).reshape(array.shape), [int(size or 0) for size in shape])


@shape_rule("Tile", since=6)
def tile(node: ShapeContext) -> Fact:
    expect_vectors(node, 1)
    repeats = checked_sizes(node, 1)
    shape = node.shape(0, rank=len(repeats))
    return moved(
        node, list(map(dims.multiply, shape, repeats)), lambda array: np.tile(array, node.known_integers(1) or ())
    )


@shape_rule("Concat", since=4)
def concat(node: ShapeContext, positions: Sequence[int] = ()) -> Fact:
    shapes = {position: node.known_shape(position) for position in positions or range(len(node.inputs))}
    first = next((position for position, shape in shapes.items() if shape is not None), len(node.inputs))
    result = list(node.shape(first))
    axis = node.axis(len(result))
    for position, shape in shapes.items():
        if shape is not None and len(shape) != len(result):
            raise ConflictError(f"its inputs {node.label(first)} and {node.label(position)} differ in rank.")
        for other, size in enumerate(shape or ()):
            if other != axis:
                result[other] = node.same(result[other], size, first, position)
    result[axis] = dims.total(shape[axis] if shape else None for shape in shapes.values())
    return tensor(result) if positions else moved(node, result, lambda *parts: np.concatenate(parts, axis), len(shapes))


def part_sizes(node: NodeView, whole: Dim, given: Sequence[Dim] | None) -> Sequence[Dim]:
    """Of the outputs of a Split of an axis of this size."""
    parts, counted = len(node.outputs), node.integer("num_outputs", None)
    if node.version >= 18 and (counted is None) == (given is None):
        raise ConflictError("it needs either the input split or the attribute num_outputs, and not both.")
    if counted is not None:
        if counted != parts:
            raise node.refuse("num_outputs", f"num_outputs is {counted}, but it has {parts}.")
        each = dims.ceil_divide(whole, parts)
        given = [*[each] * (parts - 1), dims.add(whole, each, 1 - parts)]
    elif not given and node.version < 18:
        if isinstance(whole, int) and whole % parts:
            raise ConflictError(f"an axis of {whole} cannot be split into {parts} equal parts.")
        return [dims.floor_divide(whole, parts)] * parts
    if given is None or len(given) != parts:
        raise node.refuse("split", f"split has {len(given or ())} sizes for {parts} outputs.")
    require_partition(node, whole, given)
    return given


def require_partition(node: NodeView, whole: Dim, sizes: Sequence[Dim]) -> None:
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise node.refuse("split", f"its parts would have the sizes {shape_text(sizes)}, and none may be negative.")
    if isinstance(whole, int) and isinstance(summed := dims.total(sizes), int) and summed != whole:
        raise node.refuse("split", f"split {shape_text(sizes)} adds up to {summed}, but the axis has size {whole}.")


@shape_rule("Split", since=2)
def split(node: ShapeContext) -> list[Fact]:
    expect_vectors(node, 1)
    shape, given = node.shape(0), node.sizes(1, "split")
    axis = node.axis(len(shape))
    sizes = part_sizes(node, shape[axis], given)
    if given == []:
        node.depart("its split is empty, which ONNX Runtime takes for equal parts, and onnx refuses.")
    items: tuple[Item, ...] | None = node.fact(0).items if len(shape) == 1 else None
    results = []
    for size in sizes:
        part, items = (items[:size], items[size:]) if items is not None and isinstance(size, int) else (None, None)
        results.append(tensor([*shape[:axis], size, *shape[axis + 1 :]], part))
    return results


@shape_rule("Pad", since=2)
def pad(node: ShapeContext) -> Fact:
    if len(rows := node.known_shape(1) or ()) == 2 and (rows[0] == 1 or not isinstance(rows[0], int)):
        node.tolerate(1, 1)
    else:
        expect_vectors(node, 1)
    expect_vectors(node, 3)
    copies = node.string("mode") != "constant"
    if not copies and has_elements(node.known_shape(2) or ()):  # exporters also give an empty tensor for none
        node.single(2)
    shape, pads, given = list(node.shape(0)), node.sizes(1, "pads") or [], node.known_integers(3)
    axes = range(len(shape)) if given is None else axes_in(given, len(shape))
    if len(pads) != 2 * len(axes):
        raise node.refuse("pads", f"pads has {len(pads)} values, and needs {2 * len(axes)} for {shape_text(shape)}.")
    for axis, before, after in zip(axes, pads, pads[len(axes) :], strict=False):
        kept = dims.total([shape[axis], dims.minimum(before, 0), dims.minimum(after, 0)])
        shape[axis] = dims.total([shape[axis], before, after])
        if copies and isinstance(kept, int) and kept <= 0 and dims.at_most(1, shape[axis]):
            raise ConflictError(f"axis {axis} of {node.label(0)} keeps no elements to pad it with.")
    return tensor(shape)


@shape_rule("CenterCropPad")
def center_crop_pad(node: ShapeContext) -> Fact:
    shape = list(node.shape(0))
    axes = axes_in(node.attribute("axes", range(len(shape))), len(shape))
    node.expect(1, len(axes))
    for axis, size in zip(axes, checked_sizes(node, 1), strict=True):
        shape[axis] = size
    return tensor(shape)


@shape_rule("ReverseSequence")
def reverse_sequence(node: ShapeContext) -> Fact:
    shape, batch = node.shape(0), node.choice("batch_axis", (0, 1))
    time = node.choice("time_axis", (1 - batch,))
    if len(shape) < 2:
        raise ConflictError(f"its input {node.label(0)} needs a batch axis and a time axis.")
    node.expect(1, shape[batch])
    node.expect_within(1, 0, shape[time])
    return tensor(shape)


@shape_rule("Trilu")
@shape_rule("Trilu", domain=MICROSOFT)
def triangle(node: ShapeContext) -> Fact:
    node.single(1)
    if node.rank(0) < 2:
        raise ConflictError(f"its input {node.label(0)} must have a rank of at least 2.")
    return same_shape(node)


@shape_rule("DepthToSpace SpaceToDepth")
def move_blocks(node: ShapeContext) -> Fact:
    (batch, channels, height, width), block = node.shape(0, rank=4), node.attribute("blocksize")
    spreads = node.op_type == "DepthToSpace"
    for size, divisor in [(channels, block * block)] if spreads else [(height, block), (width, block)]:
        if isinstance(size, int) and size % divisor:
            raise ConflictError(
                f"blocksize {block} does not fit {node.label(0)}: {divisor} must divide {size}.", "blocksize"
            )
    depth, space = (dims.floor_divide, dims.multiply) if spreads else (dims.multiply, dims.floor_divide)
    return tensor([batch, depth(channels, block * block), space(height, block), space(width, block)])


@shape_rule("Crop")
def crop(node: ShapeContext) -> Fact:
    batch, channels, *image = node.shape(0, rank=4)
    border, given = node.integers("border", minimum=0), node.integers("scale", None, minimum=0)
    if len(border) != 4 or (given and len(given) != 2):
        raise ConflictError("attribute 'border' must have 4 values, and 'scale' 2.")
    sizes: list[Dim] = []
    for axis, (before, after) in enumerate([border[1::2], border[::2]]):
        spare = dims.subtract(image[axis], before + (given[axis] if given else after))
        if isinstance(spare, int) and spare < 0:
            raise ConflictError(f"the crop is larger than its input {node.label(0)}.")
        sizes.append(given[axis] if given else spare)
    return tensor([batch, channels, *sizes])


shape_rule("MemcpyFromHost MemcpyToHost")(same_shape)
