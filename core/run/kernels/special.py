"""Functions that NumPy lacks."""

import math

import numpy as np

from onnxlens.core.graph.elements import Array

_ERF_LIMIT = 4.0  # from here on, erf rounds to 1 in float32
_exact_erf = np.frompyfunc(math.erf, 1, 1)


def erf(x: Array) -> Array:
    return np.asarray(_exact_erf(x.astype(np.float64)), np.float64).astype(x.dtype)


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
    result /= result.sum(axis, keepdims=True)
    return result


def log_softmax(x: Array, axis: int = -1) -> Array:
    result = x - x.max(axis, keepdims=True, initial=-np.inf)
    if result.size:  # the peak's own term is left to log1p, so that the others are not lost beside it
        terms, peak = np.exp(result), result.argmax(axis, keepdims=True)
        np.put_along_axis(terms, peak, np.take_along_axis(terms, peak, axis) - 1, axis)
        result -= np.log1p(terms.sum(axis, keepdims=True))
    return result
