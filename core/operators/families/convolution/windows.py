"""The sliding window of convolution and pooling."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.kernel import KernelNode
from onnxlens.core.operators.memory import require_room


@dataclass(frozen=True, slots=True)
class Window:
    """Each field has one entry for each spatial axis."""

    kernel: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    before: Sequence[int]
    after: Sequence[int]
    output: Sequence[int]

    def padded(self, x: Array, fill: Any = 0) -> Array:
        """`x` with all the padding that any window reaches."""
        sizes = x.shape[2:]
        axes = zip(self.output, self.strides, self.kernel, self.dilations, self.before, sizes, strict=True)
        shape = tuple(max((n - 1) * s + (k - 1) * d + 1, b + size) for n, s, k, d, b, size in axes)
        if shape == sizes:
            return x
        require_room(x.shape[:2] + shape, x.itemsize)
        result = np.empty(x.shape[:2] + shape, x.dtype)
        inner: list[slice] = [slice(None)] * 2
        for before, size in zip(self.before, sizes, strict=True):
            result[(*inner, slice(before))] = result[(*inner, slice(before + size, None))] = fill
            inner.append(slice(before, before + size))
        result[tuple(inner)] = x
        return result

    def taps(self, counts: Sequence[int] | None = None) -> Iterator[tuple[Any, ...]]:
        """For each place in the kernel, the subscript of what it meets in the padded input."""
        axes = zip(self.kernel, self.dilations, self.strides, counts or self.output, strict=True)
        slices = [[slice(i * d, i * d + n * s - (s - 1 if n else 0), s) for i in range(k)] for k, d, s, n in axes]
        return ((..., *tap) for tap in itertools.product(*slices))

    def patches(self, padded: Array) -> Array:
        """A view of shape [batch, channels, *kernel, *output]."""
        steps = padded.strides[2:]
        within = [step * dilation for step, dilation in zip(steps, self.dilations, strict=True)]
        between = [step * stride for step, stride in zip(steps, self.strides, strict=True)]
        shape, strides = (*padded.shape[:2], *self.kernel, *self.output), (*padded.strides[:2], *within, *between)
        return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=False)


class WindowAttributes:
    def __init__(self, node: KernelNode) -> None:
        self.kernel = node.integers("kernel_shape", None, minimum=1)
        self.strides = node.integers("strides", None, minimum=1)
        self.dilations = node.integers("dilations", None, minimum=1)
        self.pads = node.integers("pads", None, minimum=0)
        self.auto_pad = node.choice("auto_pad", ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""), "NOTSET")
        self.ceil = node.flag("ceil_mode", False)
        self._latest: tuple[Any, Window] | None = None

    def expanded(self, rank: int, kernel: Sequence[int] | None = None) -> tuple[Sequence[int], ...]:
        """The kernel, strides, dilations and pads, each of the length that `rank` spatial axes need."""
        if kernel is not None and self.kernel and list(kernel) != self.kernel:
            raise ValueError(f"attribute 'kernel_shape' is {self.kernel}, and the weights have {list(kernel)}")
        if rank < 1 or (kernel is not None and len(kernel) != rank):
            raise ValueError("the input needs a batch axis, a channel axis and one more for each axis of the kernel")
        found = {
            "kernel_shape": kernel or self.kernel or [],
            "strides": self.strides or [1] * rank,
            "dilations": self.dilations or [1] * rank,
            "pads": self.pads or [0] * 2 * rank,
        }
        for name, values in found.items():
            if len(values) != rank * (2 if name == "pads" else 1):
                raise ValueError(f"attribute '{name}' is {list(values)}, and the input has {rank} spatial axes")
        return tuple(found.values())

    def window(self, sizes: Sequence[int], kernel: Sequence[int] | None = None) -> Window:
        latest = self._latest
        if latest is None or latest[0] != (sizes, kernel):
            latest = self._latest = ((sizes, kernel), self._fit(sizes, kernel))
        return latest[1]

    def _fit(self, sizes: Sequence[int], kernel: Sequence[int] | None) -> Window:
        rank = len(sizes)
        kernel, strides, dilations, pads = self.expanded(rank, kernel)
        befores, afters, output = [], [], []
        for axis, (size, stride) in enumerate(zip(sizes, strides, strict=True)):
            span = (kernel[axis] - 1) * dilations[axis] + 1
            before, after = (0, 0) if self.auto_pad == "VALID" else (pads[axis], pads[axis + rank])
            if self.auto_pad.startswith("SAME"):
                needed = max(0, (-(-size // stride) - 1) * stride + span - size)
                before = needed // 2 if self.auto_pad == "SAME_UPPER" else needed - needed // 2
                after = needed - before
            room = size + before + after - span
            places = (-(-room // stride) if self.ceil else room // stride) + 1
            if self.ceil and (places - 1) * stride >= size + before:
                places -= 1  # the last window would hold only padding
            if places < 1 and size:
                raise ValueError(f"the kernel spans {span}, and spatial axis {axis} has only {size + before + after}")
            befores.append(before)
            afters.append(after)
            output.append(max(places, 0))
        return Window(kernel, strides, dilations, befores, afters, output)
