"""Convolution, pooling, normalisation, recurrence and resampling, against ONNX Runtime."""

import numpy as np

from support.differential import differential, i64, node


def window(d, dilated=True):
    """Spatial sizes, and the attributes of a window that fits them."""
    rank, auto_pad = d.int(1, 3), d.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
    kernel = d.ints(1, 4, rank)
    same = auto_pad is not None and "SAME" in auto_pad
    return d.ints(7, 11, rank), {
        "kernel_shape": kernel,
        "strides": d.maybe([d.int(1, min(size, 3) if same else 3) for size in kernel]),
        "dilations": d.maybe(d.ints(1, 2, rank)) if dilated and not same else None,
        "pads": None if auto_pad else d.maybe([d.int(0, size - 1) for size in kernel * 2]),
        "auto_pad": auto_pad,
    }


@differential("Conv")
def test_convolution(d):
    (sizes, attributes), groups, inner = window(d), d.pick(1, 1, 2, 5), d.pick(1, 2, 3, 40)
    weights = d.floats(groups * d.int(1, 3), inner, *attributes["kernel_shape"])
    x = d.floats(d.int(1, 2), groups * inner, *sizes)
    return node(x, weights, d.maybe(d.floats(len(weights))), group=groups, **attributes)


@differential("Conv", opsets=[17])
def test_convolution_of_inputs_that_take_several_bands(d):
    sizes, channels = d.pick([d.int(9000, 20000)], [d.int(90, 130), 100]), d.pick(16, 32, 64)
    kernel, groups = d.ints(1, 5, len(sizes)), d.pick(1, 1, 2, channels)
    strides, dilations = (d.maybe(d.ints(1, 2, len(sizes))) for _ in "ab")
    x, weights = d.floats(d.int(1, 2), channels, *sizes), d.floats(channels, channels // groups, *kernel)
    return node(x, weights, group=groups, pads=d.ints(0, 3, 2 * len(sizes)), strides=strides, dilations=dilations)


@differential("ConvTranspose")
def test_transposed_convolution(d):
    (sizes, attributes), groups = window(d), d.int(1, 2)
    weights = d.floats(2 * groups, d.int(1, 2), *attributes["kernel_shape"])
    strides = attributes["strides"] or [1] * len(sizes)
    extra = None if attributes["auto_pad"] else d.maybe([d.int(0, stride - 1) for stride in strides])
    bias = d.maybe(d.floats(groups * weights.shape[1]))
    return node(d.floats(2, 2 * groups, *sizes), weights, bias, group=groups, output_padding=extra, **attributes)


@differential("ConvTranspose")
def test_transposed_convolution_to_a_shape(d):
    shape, auto_pad = d.ints(7, 9, 2), d.pick(None, "SAME_UPPER", "SAME_LOWER")
    return node(d.floats(1, 2, 4, 4), d.floats(2, 2, 3, 3), strides=[2, 2], output_shape=shape, auto_pad=auto_pad)


@differential("MaxPool")
def test_max_pool(d):
    sizes, attributes = window(d, d.opset >= 10)
    ceil = None if attributes["auto_pad"] else d.flag(10)
    x = d.array([2, 2, *sizes], d.pick("f4", "f4", "f2", "i1", "u1"))
    outputs = d.int(1, 2) if d.opset >= 8 and x.dtype == np.float32 else 1
    return node(x, outputs=outputs, ceil_mode=ceil, storage_order=d.flag(8), **attributes)


@differential("AveragePool")
def test_average_pool(d):
    sizes, attributes = window(d, d.opset >= 19)
    ceil = None if attributes["auto_pad"] else d.flag(10)
    return node(d.floats(2, 2, *sizes), ceil_mode=ceil, count_include_pad=d.flag(), **attributes)


@differential("LpPool")
def test_norm_pool(d):
    sizes, attributes = window(d, d.opset >= 18)
    ceil = None if attributes["auto_pad"] else d.flag(18)
    return node(d.floats(2, 2, *sizes), p=d.maybe(d.int(1, 3)), ceil_mode=ceil, **attributes)


@differential("GlobalAveragePool GlobalMaxPool")
def test_global_pool(d):
    return node(d.floats(*d.shape(3, 5)))


test_global_norm_pool = differential("GlobalLpPool", opsets=[7])(lambda d: node(d.floats(*d.shape(3)), p=d.int(1, 3)))


@differential("MaxUnpool")
def test_max_unpool(d):
    indices = d.random.permutation(96)[:24].reshape(2, 2, 2, 3)
    return node(d.floats(2, 2, 2, 3), indices, d.maybe(i64([2, 2, 4, 6])), kernel_shape=[2, 2], strides=[2, 2])


@differential("MatMul")
def test_matmul(d):
    batch, dtype, (m, k, n) = d.shape(0, 2), d.numeric(), d.ints(1, 5, 3)
    a, b = d.pick([k], [*d.narrowed(batch), m, k]), d.pick([k], [k, n], [*d.narrowed(batch), k, n])
    return node(d.array(a, dtype), d.array(b, dtype))


@differential("Gemm")
def test_gemm(d):
    (m, k, n), left, right = d.ints(1, 5, 3), d.flag(), d.flag()
    a, b = d.floats(*((k, m) if left else (m, k))), d.floats(*((n, k) if right else (k, n)))
    c = d.floats(*d.narrowed([m, n]))
    scales = {name: d.maybe(d.number()) for name in ("alpha", "beta")}
    return node(a, b, d.maybe(c) if d.opset >= 11 else c, transA=left, transB=right, **scales)


@differential("Einsum")
def test_einsum(d):
    equation = d.pick("ij,jk", "bij, bjk -> bki", "ii->i", "...ij->...ji", "i,i", "ij,jk,kl->il", "Ba,aC", "ij->")
    sizes = {letter: d.int(1, 4) for letter in dict.fromkeys(equation)}
    terms = equation.replace(" ", "").partition("->")[0].split(",")
    return node(*(d.floats(*map(sizes.get, term)) for term in terms), equation=equation)


test_determinant = differential("Det")(lambda d: node(d.floats(*d.shape(0, 2), 3, 3)))


@differential("BatchNormalization")
def test_batch_normalization(d):
    shape, spatial = d.shape(2, smallest=2), d.flag() if d.opset < 9 else None
    each, training = shape[1:] if spatial == 0 else shape[1:2], d.flag(14)
    inputs = d.floats(*shape), d.floats(*each), d.floats(*each), d.floats(*each), d.positive(*each)
    options = {"epsilon": d.maybe(0.1), "momentum": d.maybe(0.7), "outputs": 3 if training else 1}
    return node(*inputs, spatial=spatial, training_mode=training, **options)


@differential("InstanceNormalization")
def test_instance_normalization(d):
    shape = d.shape(3, smallest=2)
    return node(d.floats(*shape), d.floats(shape[1]), d.floats(shape[1]), epsilon=d.maybe(0.1))


@differential("GroupNormalization", since=21)
def test_group_normalization(d):
    return node(d.floats(2, 6, *d.shape(1, 2, 3)), d.floats(6), d.floats(6), num_groups=d.pick(1, 2, 3, 6))


@differential("LayerNormalization", opsets=[11, 17])
def test_layer_normalization(d):
    shape = d.shape(smallest=3)
    axis = d.axis(len(shape))
    scale, bias = d.floats(*shape[axis:]), d.maybe(d.floats(*shape[axis:]))
    return node(d.floats(*shape), scale, bias, axis=axis, epsilon=d.maybe(0.1), outputs=d.int(1, 3))


@differential("RMSNormalization SimplifiedLayerNormalization", opsets=[23])
def test_root_mean_square_normalization(d):
    shape = d.shape()
    axis = d.axis(len(shape))
    return node(d.floats(*shape), d.floats(*shape[axis:]), axis=axis, epsilon=d.maybe(0.1))


@differential("LpNormalization")
def test_norm_normalization(d):
    shape = d.shape()
    return node(d.floats(*shape), axis=d.maybe(d.axis(len(shape))), p=d.maybe(d.int(1, 2)))


@differential("MeanVarianceNormalization")
def test_mean_variance_normalization(d):
    return node(d.floats(*d.shape(4, 4, 3)), axes=d.pick(None, [2, 3], [1], [1, 2, 3]))


@differential("LRN")
def test_local_response_normalization(d):
    options = {name: d.maybe(d.number()) for name in ("alpha", "beta", "bias")}
    return node(d.floats(*d.shape(4, 4)), size=d.pick(1, 3, 5), **options)


@differential("RNN GRU LSTM")
def test_recurrent(d):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[d.op]
    direction, (steps, batch, features, size) = d.pick(None, "reverse", "bidirectional"), d.ints(1, 4, 4)
    ways = 2 if direction == "bidirectional" else 1
    inputs = [d.floats(steps, batch, features), *(d.floats(ways, gates * size, n) / 3 for n in (features, size))]
    inputs += [d.maybe(d.floats(ways, 2 * gates * size)), d.maybe(np.int32(d.ints(1, steps, batch)))]
    inputs += [d.maybe(d.floats(ways, batch, size))]
    names = d.maybe([d.pick("Tanh", "Sigmoid", "Relu", "Softsign") for _ in range(ways * functions)])
    options = {"hidden_size": size, "direction": direction, "activations": names, "clip": d.pick(None, None, 0.8)}
    if d.op == "LSTM":
        inputs += [d.maybe(d.floats(ways, batch, size)), d.maybe(d.floats(ways, 3 * size))]
        return node(*inputs, outputs=3, input_forget=d.flag(), **options)
    return node(*inputs, outputs=2, linear_before_reset=d.flag() if d.op == "GRU" else None, **options)


@differential("Upsample", opsets=[7, 9])
def test_upsample(d):
    x, scales = d.floats(1, 2, 4, 5), [1.0, 1.0, d.pick(1.0, 1.5, 2.0), d.pick(2.0, 2.5, 3.0)]
    mode = d.pick(None, "nearest", "linear")
    return node(x, np.float32(scales), mode=mode) if d.opset >= 9 else node(x, scales=scales, mode=mode)


@differential("Resize")
def test_resize(d):
    x, mode = d.floats(1, 2, d.int(4, 9), d.int(4, 9)), d.pick("nearest", "linear", "cubic")
    scales = np.float32([1, 1, d.pick(0.5, 0.6, 1.5, 2), d.pick(0.75, 1.3, 2, 3)])
    if d.opset < 11:
        return node(x, scales, mode=d.pick("nearest", "linear"))
    transform = d.pick(None, "pytorch_half_pixel", "align_corners", "asymmetric", "tf_crop_and_resize")
    transform = d.pick(transform, transform, "half_pixel_symmetric" if d.opset >= 19 else transform)
    nothing = np.float32([]) if d.opset < 13 else None
    cropping = transform == "tf_crop_and_resize"
    roi = np.float32([0, 0, d.number(-0.2, 0.3), 0.1, 1, 1, 0.9, d.number(0.6, 1.2)]) if cropping else nothing
    target = d.pick((scales,), (nothing, i64([1, 2, d.int(10, 14), d.int(1, 3)])))
    options = {"coordinate_transformation_mode": transform, "extrapolation_value": d.maybe(7.0)}
    if mode == "nearest":
        options["nearest_mode"] = d.pick(None, "round_prefer_ceil", "floor", "ceil")
    else:
        options["antialias"] = None if cropping else d.flag(18)
    if mode == "cubic":
        options |= {"cubic_coeff_a": d.maybe(-0.5), "exclude_outside": d.flag()}
    return node(x, roi, *target, mode=mode, **options)


@differential("Resize")
def test_resize_of_pixels(d):
    x, scales = d.array([1, 2, 5, 6], "u1"), np.float32([1, 1, d.pick(0.6, 2), d.pick(1.5, 3)])
    mode, transform = d.pick(("linear", None), ("nearest", "tf_half_pixel_for_nn" if d.opset == 11 else None))
    inputs = (x, scales) if d.opset < 11 else (x, np.float32([]), scales)
    return node(*inputs, mode=mode, coordinate_transformation_mode=transform, steps=int(mode == "linear"))


@differential("MelWeightMatrix")
def test_mel_weight_matrix(d):
    edges = np.array(d.number(0, 300), np.float32), np.array(d.number(3000, 7000), np.float32)
    return node(i64(d.int(4, 40)), i64(d.pick(64, 400, 512)), i64(16000), *edges)


@differential("Resize", since=18)
def test_resize_along_axes(d):
    policy = d.pick(None, "not_larger", "not_smaller")
    sizes, axes = i64(d.ints(3, 14, 2)), d.pick([2, 3], [3, 2])
    return node(d.floats(1, 2, 5, 7), None, None, sizes, axes=axes, mode="linear", keep_aspect_ratio_policy=policy)


@differential("GridSample")
def test_grid_sample(d):
    rank, prefix = (d.int(2, 3), "") if d.opset >= 20 else (2, "bi")
    mode, padding = d.pick(None, "nearest", f"{prefix}cubic"), d.pick(None, "border", "reflection")
    x, grid = d.floats(2, 2, *d.ints(2, 5, rank)), d.floats(2, *d.ints(1, 4, rank), rank)
    return node(x, grid, mode=mode, padding_mode=padding, align_corners=d.flag())


@differential("AffineGrid")
def test_affine_grid(d):
    rank = d.int(2, 3)
    return node(d.floats(2, rank, rank + 1), i64([2, 3, *d.ints(2, 5, rank)]), align_corners=d.flag())


def boxes(d, count):
    corners = d.positive(count, 2) * 3
    return np.hstack([corners, corners + d.positive(count, 2) * 3])


@differential("RoiAlign", opsets=[10, 16])
def test_roi_align(d):
    options = {"output_height": d.int(1, 3), "output_width": d.int(1, 3), "sampling_ratio": d.maybe(d.int(0, 3))}
    options["coordinate_transformation_mode"] = d.maybe(d.pick("half_pixel", "output_half_pixel"), 16)
    inputs = d.floats(2, 2, 8, 9), boxes(d, 3), i64(d.ints(0, 1, 3))
    return node(*inputs, mode=d.pick(None, "max"), spatial_scale=d.maybe(0.6), **options)


@differential("MaxRoiPool", opsets=[7, 21])
def test_max_roi_pool(d):
    regions = np.hstack([np.float32([[0], [1], [0]]), boxes(d, 3)])
    return node(d.floats(2, 2, 8, 9), regions, pooled_shape=d.ints(1, 3, 2), spatial_scale=d.maybe(0.6))


@differential("NonMaxSuppression")
def test_non_max_suppression(d):
    limits = i64([d.int(0, 9)]), d.maybe(np.float32([d.number(0, 0.6)])), d.maybe(d.floats(1))
    return node(boxes(d, 40).reshape(2, 20, 4), d.floats(2, 3, 20), *limits, center_point_box=d.flag())


@differential("Col2Im")
def test_columns_to_image(d):
    pad = d.int(0, 1)
    return node(d.floats(2, 12, (4 + 2 * pad) * (4 + 2 * pad)), i64([5, 6]), i64([2, 3]), pads=[pad] * 4)


@differential("DFT")
def test_fourier_transform(d):
    parts, axis, length = d.int(1, 2), d.int(1, 2), i64(d.maybe(d.int(2, 9)))
    options = d.pick({}, {"inverse": 1}, {"onesided": int(parts == 1)})
    x = d.floats(2, d.int(2, 8), d.int(2, 8), parts)
    return node(x, length, i64(axis), **options) if d.opset >= 20 else node(x, length, axis=axis, **options)


@differential("STFT")
def test_short_time_fourier_transform(d):
    size = d.int(4, 16)
    window, length = d.pick((d.floats(size), None), (None, i64(size)), (d.floats(size), i64(size)))
    return node(d.floats(2, 50, 1), i64(d.int(1, 8)), window, length, onesided=d.flag())


@differential("HannWindow HammingWindow BlackmanWindow")
def test_windows(d):
    return node(i64(d.int(3, 30)), periodic=d.flag())


@differential("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def test_losses(d):
    shape = d.shape(2, smallest=2)
    labels = d.random.integers(0, shape[1], [shape[0], *shape[2:]])
    options = {"reduction": d.pick(None, "none", "sum"), "ignore_index": d.maybe(shape[1] * d.int(0, 1))}
    labels.flat[:2] = 1, options["ignore_index"] or 0
    return node(d.floats(*shape), labels, d.maybe(d.positive(shape[1])), **options)
