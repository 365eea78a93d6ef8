"""Functions that NumPy lacks."""

import math

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.run.kernels.reductions import total

# erf(x) is x * P(x²) / Q(x²) to within 4e-7 of its value, by a minimax fit. Q's leading coefficient is 1.
_ERF_P = (0.0538193433, 7.47893176, 98.8592578, 1384.80629, 4998.74503, 29623.1426)
_ERF_Q = (30.5199971, 392.986584, 2995.70054, 13180.9492, 26252.8271)
_ERF_LIMIT = 4.1  # where the fit has passed 1
_BLOCK = 32768  # elements at a time, so that all passes over them stay in the cache
_exact_erf = np.frompyfunc(math.erf, 1, 1)


def erf(x: Array) -> Array:
    if x.dtype != np.float32:
        return np.asarray(_exact_erf(x.astype(np.float64)), np.float64).astype(x.dtype)
    flat, result = np.ravel(x), np.empty(x.size, np.float32)
    for start in range(0, x.size, _BLOCK):
        block = flat[start : start + _BLOCK].clip(-_ERF_LIMIT, _ERF_LIMIT, out=result[start : start + _BLOCK])
        square = np.square(block)
        block *= _horner(square * _ERF_P[0] + _ERF_P[1], square, _ERF_P[2:])
        block /= _horner(square + _ERF_Q[0], square, _ERF_Q[1:])
        block.clip(-1, 1, out=block)
    return result.reshape(x.shape)


def _horner(total: Array, x: Array, coefficients: tuple[float, ...]) -> Array:
    for coefficient in coefficients:
        total *= x
        total += coefficient
    return total


def sigmoid(x: Array) -> Array:
    result = np.negative(x, out=np.empty_like(x))
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def gelu(x: Array, approximate: bool = False) -> Array:
    if approximate:
        result = np.tanh(x * (x * x * (0.044715 * math.sqrt(2 / math.pi)) + math.sqrt(2 / math.pi)))
    else:
        result = erf(x * math.sqrt(0.5))
    result += 1
    result *= 0.5
    result *= x
    return result


def softmax(x: Array, axis: int = -1) -> Array:
    result = x - x.max(axis, keepdims=True, initial=-np.inf)
    np.exp(result, out=result)
    result /= total(result, (axis % x.ndim,))
    return result


def log_softmax(x: Array, axis: int = -1) -> Array:
    result = x - x.max(axis, keepdims=True, initial=-np.inf)
    if result.size:  # the peak's own term is left to log1p, so that the others are not lost beside it
        terms, peak = np.exp(result), result.argmax(axis, keepdims=True)
        np.put_along_axis(terms, peak, np.take_along_axis(terms, peak, axis) - 1, axis)
        result -= np.log1p(terms.sum(axis, keepdims=True))
    return result
