"""Element-wise operators and reductions against ONNX Runtime."""

import numpy as np
from onnx import TensorProto

from support.differential import differential, i64, node


@differential("Abs Neg Sign Relu")
def test_signed(d):
    return node(d.array(d.shape(0, smallest=0), d.numeric()))


@differential(
    "Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish IsNaN Log Mish Reciprocal Round Sigmoid "
    "Sin Sinh Softplus Softsign Sqrt Tan Tanh"
)
def test_unary(d):
    return node(d.array(d.shape(0), d.pick("f4", "f4", "f8", "f2")))


@differential("Celu Elu LeakyRelu ThresholdedRelu")
def test_with_alpha(d):
    return node(d.floats(*d.shape(0)), alpha=d.maybe(d.number()))


@differential("Selu HardSigmoid Shrink")
def test_with_two_parameters(d):
    names = {"Selu": ("alpha", "gamma"), "HardSigmoid": ("alpha", "beta"), "Shrink": ("lambd", "bias")}[d.op]
    return node(d.floats(*d.shape()), **{name: d.maybe(d.number()) for name in names})


@differential("Gelu")
def test_gelu(d):
    return node(d.floats(*d.shape()), approximate=d.pick(None, "none", "tanh"))


@differential("PRelu")
def test_parametric_relu(d):
    shape = d.shape()
    return node(d.floats(*shape), d.floats(*d.narrowed(shape)))


@differential("Add Sub Mul Div Equal Greater Less GreaterOrEqual LessOrEqual")
def test_binary(d):
    shape, dtype = d.shape(0, smallest=0), d.numeric()
    a, b = d.array(d.narrowed(shape), dtype), d.array(d.narrowed(shape), dtype)
    return node(a, np.where(b == 0, 3, b).astype(dtype))


@differential("And Or Xor BitwiseAnd BitwiseOr BitwiseXor")
def test_logic(d):
    shape, dtype = d.shape(), d.pick("i1", "u1", "i4", "i8") if "Bit" in d.op else bool
    return node(d.array(shape, dtype), d.array(d.narrowed(shape), dtype))


@differential("BitShift")
def test_bit_shift(d):
    shape, dtype = d.shape(), d.pick("u1", "u4", "u8")
    return node(d.array(shape, dtype), np.asarray(d.array(shape, dtype) % 8), direction=d.pick("LEFT", "RIGHT"))


@differential("Mod")
def test_modulo(d):
    shape, dtype = d.shape(), d.numeric()
    divisor = d.array(d.narrowed(shape), dtype)
    fmod = 1 if dtype[0] == "f" else d.flag()
    return node(d.array(shape, dtype), np.where(divisor == 0, 2, divisor).astype(dtype), fmod=fmod)


@differential("Pow")
def test_power(d):
    shape, dtype = d.shape(), d.numeric()
    exponent = np.array(d.pick(2, 3, 0, 1, 0.5, -1) if dtype[0] == "f" else d.int(0, 3))
    return node(d.array(shape, dtype), exponent.astype(d.numeric() if d.opset >= 12 else dtype))


@differential("Max Min Sum Mean")
def test_variadic(d):
    shape, dtype = d.shape(), d.numeric()
    return node(*(d.array(d.narrowed(shape) if d.opset >= 8 else shape, dtype) for _ in range(d.int(1, 4))))


@differential("Where")
def test_where(d):
    shape, dtype = d.shape(), d.pick(d.numeric(), object)
    return node(*(d.array(d.narrowed(shape), each) for each in (bool, dtype, dtype)))


@differential("Clip")
def test_clip(d):
    low, high = d.maybe(d.number(-2, 0.5)), d.maybe(d.number(0, 2))
    if d.opset < 11:
        return node(d.floats(*d.shape()), min=low, max=high if low is None or high is None else max(low, high))
    dtype = d.numeric()
    return node(d.array(d.shape(0), dtype), *(None if x is None else np.array(x).astype(dtype) for x in (low, high)))


@differential("IsInf")
def test_is_inf(d):
    return node(np.float32([np.inf, -np.inf, np.nan, 0]), detect_negative=d.flag(), detect_positive=d.flag())


@differential("Cast")
def test_cast(d):
    target = d.pick("FLOAT", "DOUBLE", "FLOAT16", "INT8", "INT16", "INT32", "INT64", "BOOL")
    return node(d.array(d.shape(0), d.pick(d.numeric(), "?", "u1", "i1")), to=getattr(TensorProto, target))


@differential("Softmax LogSoftmax Hardmax")
def test_softmax(d):
    shape = d.shape(2)
    return node(d.array(shape, d.pick("f4", "f8", "f2")), axis=d.maybe(d.axis(len(shape))))


@differential(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare"
)
def test_reductions(d):
    shape, dtype = d.shape(1, 2 if d.op == "ReduceProd" else 4), "f4" if "Log" in d.op else d.numeric()
    x, axes = d.array(shape, dtype), d.maybe(d.axes(len(shape)))
    x = np.abs(x) if d.op == "ReduceLogSum" else np.clip(x, -2, 2)
    if d.opset < (13 if d.op == "ReduceSum" else 18):
        return node(x, axes=axes, keepdims=d.flag())
    return node(x, i64(axes), keepdims=d.flag(), noop_with_empty_axes=d.flag())


@differential("ArgMax ArgMin")
def test_position_of_extreme(d):
    x = np.round(d.array(d.shape(), d.numeric()))
    return node(x, axis=d.maybe(d.axis(x.ndim)), keepdims=d.flag(), select_last_index=d.flag(12))


@differential("CumSum")
def test_running_total(d):
    x = d.array(d.shape(), d.numeric())
    return node(x, i64(d.axis(x.ndim)), exclusive=d.flag(), reverse=d.flag())


@differential("Dropout")
def test_dropout(d):
    return node(d.floats(*d.shape()), ratio=d.maybe(0.3) if d.opset < 12 else None)


@differential("Affine ScaledTanh ParametricSoftplus", opsets=[7, 9])
def test_retired_activations(d):
    return node(d.floats(*d.shape()), alpha=d.number(), beta=d.number())


@differential("ThresholdedRelu Scale", opsets=[7, 9])
def test_retired_with_one_parameter(d):
    return node(d.floats(*d.shape()), **{"scale" if d.op == "Scale" else "alpha": d.number()})


@differential("ImageScaler", opsets=[7, 9])
def test_image_scaler(d):
    return node(d.floats(2, 3, 4, 5), scale=d.number(), bias=d.floats(3).tolist())


@differential("Crop", opsets=[7, 9])
def test_crop(d):
    return node(d.floats(2, 3, 8, 9), border=d.ints(0, 3, 4), scale=d.maybe(d.ints(1, 4, 2)))


@differential("MeanVarianceNormalization", opsets=[7, 8])
def test_early_mean_variance_normalization(d):
    return node(d.floats(2, 3, 4, 5), across_channels=d.int(0, 1), normalize_variance=d.int(0, 1))
