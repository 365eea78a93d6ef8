"""Functions that NumPy lacks."""

import math

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.kernel_helpers import total

# erf(x) is tanh(x * P(x²)) to within 1e-7 of its value, by a minimax fit. P only rises beyond the fitted range.
_ERF = (1.41893203e-07, -5.66901923e-06, 8.76398164e-05, -0.000619789442, -0.000191827066, 0.102769055, 1.12837927)
_ERF_IN_FLOAT32 = [np.array(coefficient, np.float32) for coefficient in _ERF]  # spares a conversion in each call
_BLOCK = 65536  # elements at a time, so that all passes over them stay in the cache
_SAFE_SUMS = (1e-6, 1e30)  # of exponentials: none has overflowed, and what has underflowed is a share below 1e-32
_exact_erf = np.frompyfunc(math.erf, 1, 1)


def erf(x: Array) -> Array:
    if x.dtype != np.float32:
        return np.asarray(_exact_erf(x.astype(np.float64)), np.float64).astype(x.dtype)
    flat, result = np.ravel(x), np.empty(x.size, np.float32)
    highest, *middle, lowest = _ERF_IN_FLOAT32
    for start in range(0, x.size, _BLOCK):
        block, terms = flat[start : start + _BLOCK], result[start : start + _BLOCK]
        square = np.square(block)
        np.multiply(square, highest, out=terms)
        for coefficient in middle:
            terms += coefficient
            terms *= square
        terms += lowest
        terms *= block
        np.tanh(terms, out=terms)
    return result.reshape(x.shape)


def sigmoid(x: Array) -> Array:
    result = np.negative(x, out=np.empty_like(x))
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)


def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def gelu(x: Array, approximate: bool = False) -> Array:
    if approximate:
        result: Array = np.tanh(x * (x * x * (0.044715 * math.sqrt(2 / math.pi)) + math.sqrt(2 / math.pi)))
    else:
        result = erf(x * math.sqrt(0.5))
    result += 1
    result *= 0.5
    result *= x
    return result


def softmax(x: Array, axis: int = -1) -> Array:
    """Finding each row's peak and subtracting it is half of the work, so it is done only when a row needs it."""
    axes, result = (axis % x.ndim,), np.exp(x)
    sums = total(result, axes)
    if not (sums.size and sums.min() > _SAFE_SUMS[0] and sums.max() < _SAFE_SUMS[1]):
        np.subtract(x, x.max(axis, keepdims=True, initial=-np.inf), out=result)
        sums = total(np.exp(result, out=result), axes)
    result /= sums
    return result


def log_softmax(x: Array, axis: int = -1) -> Array:
    result: Array = x - x.max(axis, keepdims=True, initial=-np.inf)
    if result.size:  # the peak's own term is left to log1p, so that the others are not lost beside it
        terms, peak = np.exp(result), result.argmax(axis, keepdims=True)
        np.put_along_axis(terms, peak, np.take_along_axis(terms, peak, axis) - 1, axis)
        result -= np.log1p(terms.sum(axis, keepdims=True))
    return result
