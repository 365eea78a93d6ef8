"""Operators that move and choose elements, against ONNX Runtime."""

import math

import numpy as np
from onnx import numpy_helper

from support.differential import differential, i64, node


def either(d, since, x, **operands):
    """A node whose `operands` are inputs from the opset `since`, and attributes before."""
    inputs, attributes = ([i64(each) for each in operands.values()], {}) if d.opset >= since else ([], operands)
    return lambda **others: node(x, *inputs, **attributes, **others)


@differential("Identity Size NonZero")
def test_plain(d):
    return node(d.array(d.shape(smallest=0), d.pick(d.numeric(), bool)))


@differential("Shape")
def test_shape(d):
    return node(d.anything(d.shape(0)), start=d.maybe(d.int(-5, 5), 15), end=d.maybe(d.int(-5, 5), 15))


@differential("Reshape")
def test_reshape(d):
    shape = d.shape()
    target = d.pick([-1], [0, -1], [math.prod(shape), 1], [*shape[:0:-1], -1])
    return node(d.anything(shape), i64(target), allowzero=None if 0 in target else d.flag(14))


@differential("Flatten")
def test_flatten(d):
    shape = d.shape()
    return node(d.anything(shape), axis=d.pick(None, len(shape), d.axis(len(shape))))


@differential("Squeeze")
def test_squeeze(d):
    shape = d.shape()
    axes = d.axes(len(shape))
    for axis in axes:
        shape[axis] = 1
    return either(d, 13, d.anything(shape), axes=d.maybe(axes))()


@differential("Unsqueeze")
def test_unsqueeze(d):
    axes = d.axes(4)
    return either(d, 13, d.anything(d.ints(1, 4, 4 - len(axes))), axes=axes)()


@differential("Transpose")
def test_transpose(d):
    shape = d.shape()
    return node(d.anything(shape), perm=d.maybe(d.random.permutation(len(shape)).tolist()))


@differential("Concat")
def test_concat(d):
    shape, dtype = d.shape(), d.numeric()
    axis, parts = d.axis(len(shape)), []
    for _ in range(d.int(1, 3)):
        shape[axis] = d.int(0, 3)
        parts.append(d.array(shape, dtype))
    return node(*parts, axis=axis)


@differential("Split")
def test_split(d):
    shape, sizes = d.shape(), d.ints(1, 3, d.int(1, 3))
    axis, given = d.axis(len(shape)), d.maybe(sizes)
    shape[axis] = sum(sizes) if given or d.opset >= 18 else 2 * len(sizes)
    parts = len(sizes) if d.opset >= 18 and not given else None
    return either(d, 13, d.anything(shape), split=given)(axis=axis, outputs=len(sizes), num_outputs=parts)


@differential("Slice")
def test_slice(d):
    shape = d.shape()
    axes = d.axes(len(shape))
    starts, ends = ([d.pick(d.int(-7, 7), d.int(-3, 3), -(2**63), 2**62) for _ in axes] for _ in "ab")
    steps = {"steps": d.maybe([d.pick(1, 2, -1, -2) for _ in axes])} if d.opset >= 10 else {}
    return either(d, 10, d.anything(shape), starts=starts, ends=ends, axes=d.maybe(axes), **steps)()


@differential("Pad")
def test_pad(d):
    shape, mode = d.shape(smallest=4), d.pick(None, "constant", "reflect", "edge", "wrap" if d.opset >= 19 else None)
    axes = d.maybe(d.axes(len(shape)), 18)
    pads = d.ints(-1 if mode in (None, "constant") else 0, 3, 2 * len(axes or shape))
    if d.opset < 11:
        return node(d.floats(*shape), pads=pads, mode=mode, value=d.maybe(d.number()))
    dtype = d.numeric()
    return node(d.array(shape, dtype), i64(pads), d.maybe(d.array((), dtype)), i64(axes), mode=mode)


@differential("Expand")
def test_expand(d):
    shape = d.shape()
    return node(d.anything(d.narrowed(shape)), i64(d.narrowed(shape)))


@differential("Tile")
def test_tile(d):
    shape = d.shape()
    return node(d.anything(shape), i64(d.ints(0, 3, len(shape))))


@differential("DepthToSpace SpaceToDepth")
def test_blocks(d):
    block = d.int(1, 3)
    mode = d.maybe(d.pick("DCR", "CRD"), 11) if d.op == "DepthToSpace" else None
    return node(d.floats(2, 2 * block**2, block, 2 * block), blocksize=block, mode=mode)


@differential("Gather")
def test_gather(d):
    x = d.array(d.shape(), d.numeric())  # of text, ONNX Runtime copies only the first element of each slice
    axis = d.axis(x.ndim)
    return node(x, i64(d.random.integers(-x.shape[axis], x.shape[axis], d.shape(0, 2, 0))), axis=axis)


@differential("GatherElements")
def test_gather_elements(d):
    x = d.anything(d.shape())
    axis = d.axis(x.ndim)
    return node(x, d.random.integers(-x.shape[axis], x.shape[axis], [d.int(1, n) for n in x.shape]), axis=axis)


@differential("GatherND")
def test_gather_nd(d):
    x, batch = d.anything(d.shape(2)), d.maybe(1, 12)
    first = batch or 0
    sizes = x.shape[first : d.int(first + 1, x.ndim)]
    indices = d.random.integers(-i64(sizes), sizes, [*x.shape[:first], *d.shape(0, 2), len(sizes)])
    return node(x, indices, batch_dims=batch)


def reduction(d):
    return d.maybe(d.pick("none", "add", "mul", *(("max", "min") if d.opset >= 18 else ())), 16)


@differential("ScatterElements")
def test_scatter_elements(d):
    x, combine = d.array(d.shape(), d.numeric()), reduction(d)
    axis = d.axis(x.ndim)
    indices = d.random.random(x.shape).argsort(axis) // (1 if combine in (None, "none") else 2)
    return node(x, indices, d.array(x.shape, x.dtype), axis=axis, reduction=combine)


test_scatter = differential("Scatter", opsets=[9, 10])(
    lambda d: node(d.floats(3, 4), d.random.random((3, 4)).argsort(1)[:, :2].copy(), d.floats(3, 2), axis=1)
)


@differential("ScatterND")
def test_scatter_nd(d):
    x, combine = d.array(d.shape(), d.numeric()), reduction(d)
    depth = d.int(1, x.ndim)
    places = d.random.permutation(list(np.ndindex(x.shape[:depth])))[:3] // (1 if combine in (None, "none") else 2)
    return node(x, places, d.array((len(places), *x.shape[depth:]), x.dtype), reduction=combine)


@differential("TopK")
def test_top_k(d):
    x = np.round(d.array(d.shape(), d.numeric()))
    axis = d.axis(x.ndim)
    k = d.int(1, x.shape[axis])
    return either(d, 10, x, k=[k] if d.opset >= 10 else k)(axis=axis, largest=d.flag(11), outputs=2)


@differential("Unique")
def test_unique(d):
    x = np.asarray(d.array(d.shape(1, 3), "i8") % 2, d.pick("f4", "i8"))
    return node(x, axis=d.maybe(d.axis(x.ndim)), sorted=d.flag(), outputs=4)


@differential("Compress")
def test_compress(d):
    x = d.anything(d.shape())
    axis = d.maybe(d.axis(x.ndim))
    return node(x, d.array([d.int(1, x.size if axis is None else x.shape[axis])], bool), axis=axis)


@differential("OneHot")
def test_one_hot(d):
    indices = d.random.integers(-7 if d.opset >= 11 else 0, 7, d.shape(1, 3))
    return node(indices, i64(d.int(1, 6)), d.floats(2), axis=d.maybe(d.axis(indices.ndim + 1)))


@differential("ReverseSequence")
def test_reverse_sequence(d):
    x, batch = d.floats(*d.shape(2)), d.int(0, 1)
    return node(x, i64(d.ints(1, x.shape[1 - batch], x.shape[batch])), batch_axis=batch, time_axis=1 - batch)


@differential("Trilu")
def test_triangle(d):
    return node(d.array(d.shape(2), d.numeric()), d.maybe(i64(d.int(-6, 6))), upper=d.flag())


@differential("CenterCropPad")
def test_center_crop_pad(d):
    x = d.floats(*d.shape())
    axes = d.maybe(d.axes(x.ndim))
    return node(x, i64(d.ints(1, 8, len(axes or x.shape))), axes=axes)


@differential("Range")
def test_range(d):
    dtype = d.pick("f4", "f8", "i4", "i8")
    return node(d.array((), dtype), d.array((), dtype), np.array(d.pick(1.25, -1.5, 3)).astype(dtype))


@differential("EyeLike")
def test_eye_like(d):
    return node(d.floats(*d.shape(2, 2)), k=d.maybe(d.int(-3, 3)), dtype=d.maybe(7))


@differential("ConstantOfShape")
def test_constant_of_shape(d):
    return node(i64(d.shape(0, smallest=0)), value=d.maybe(numpy_helper.from_array(d.array([1], d.numeric()))))


@differential("SplitToSequence")
def test_split_to_sequence(d):
    x = d.floats(*d.shape(2, smallest=2))
    axis = d.axis(x.ndim)
    split = d.pick(None, d.int(1, 3), [1, x.shape[axis] - 1])
    return node(x, i64(split), axis=axis, keepdims=d.flag() if split is None else None)
