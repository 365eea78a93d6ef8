"""Fourier transforms, their windows and the mel scale."""

from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.families.kernel_helpers import widened
from onnxlens.core.operators.kernel import Compute, KernelNode, builtin
from onnxlens.core.operators.memory import require_room


def _numbers(x: Array) -> Any:
    """The last axis holds a real part, or a real and an imaginary one."""
    return x[..., 0] if x.shape[-1] == 1 else x[..., 0] + 1j * x[..., 1]


def _pairs(spectrum: Array, dtype: np.dtype[Any]) -> Array:
    return np.stack([spectrum.real, spectrum.imag], -1).astype(dtype, copy=False)


def _forward(signal: Array, length: int | None, axis: int, onesided: bool) -> Array:
    return (np.fft.rfft if onesided else np.fft.fft)(signal, length, axis)


@builtin("DFT")
def fourier_transform(node: KernelNode) -> Compute:
    inverse, onesided, fixed_axis = node.flag("inverse"), node.flag("onesided"), node.integer("axis", -2)

    def compute(x: Array, length: Array | None = None, axis: Array | None = None) -> Array:
        (shape,) = node.guard.output_shapes(x, length, axis)
        require_room(shape, 16)
        signal, position = _numbers(x), (fixed_axis if axis is None else axis.item()) % x.ndim
        size = None if length is None else length.item()
        if inverse and onesided:
            return np.fft.irfft(signal, size, position)[..., None].astype(x.dtype, copy=False)
        spectrum = np.fft.ifft(signal, size, position) if inverse else _forward(signal, size, position, onesided)
        return _pairs(spectrum, x.dtype)

    return widened(compute)


@builtin("STFT", checked=True)
def short_time_fourier_transform(node: KernelNode) -> Compute:
    onesided = node.flag("onesided")

    def compute(x: Array, step: Array, window: Array | None = None, length: Array | None = None) -> Array:
        signal, hop = x if x.ndim == 2 else _numbers(x), step.item()
        size = length.item() if length is not None else x.shape[1] if window is None else len(window)
        frames = np.lib.stride_tricks.sliding_window_view(signal, size, 1)[:, ::hop]
        require_room(frames.shape, 32)
        return _pairs(_forward(frames if window is None else frames * window, size, -1, onesided), x.dtype)

    return widened(compute)


@builtin("HannWindow", "HammingWindow", "BlackmanWindow", checked=True)
def cosine_window(node: KernelNode) -> Compute:
    dtype: np.dtype[Any] = node.dtype("output_datatype")
    periodic = node.flag("periodic")
    hamming = (node.number("alpha", 25 / 46), node.number("beta", 21 / 46), 0)
    a, b, c = {"HannWindow": (0.5, 0.5, 0), "HammingWindow": hamming, "BlackmanWindow": (0.42, 0.5, 0.08)}[node.op_type]

    def compute(size: Array) -> Any:
        length = size.item()
        require_room((length,), 32)
        angles = 2 * np.pi * np.arange(length) / (length if periodic else length - 1)
        return (a + c * np.cos(2 * angles) - b * np.cos(angles)).astype(dtype)  # in this order, the peak is exactly 1

    return compute


@builtin("MelWeightMatrix", checked=True)
def mel_weight_matrix(node: KernelNode) -> Compute:
    dtype: np.dtype[Any] = node.dtype("output_datatype")

    def compute(*parameters: Array) -> Any:
        bands, length, rate, lowest, highest = (each.item() for each in parameters)
        require_room((length, bands), 16)
        low, high = 2595 * np.log10(1 + np.array([lowest, highest]) / 700)
        hertz = 700 * (10 ** ((low + np.arange(bands + 2) * (high - low) / (bands + 2)) / 2595) - 1)
        edges, bins = (length + 1) * hertz // rate, np.arange(length // 2 + 1)[:, None]
        left, centre, right = edges[:-2], edges[1:-1], edges[2:]
        slopes = np.where(bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre))
        return np.where(bins == centre, 1, np.maximum(slopes, 0)).astype(dtype)

    return compute
