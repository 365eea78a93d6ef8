"""How far apart two tensors are, gathered a chunk at a time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from onnxlens.core.graph.elements import Array
from onnxlens.core.operators.values import Value

_CACHED = 1 << 15  # So many elements stay in the processor's cache through all the passes over them.


@dataclass(slots=True)
class Distance:
    """A NaN or inf that both have in one place is no error. One that only one has is an infinite error."""

    max_abs: float = 0
    peak: float = 0  # the largest finite magnitude in the first
    new_nonfinite: int = 0  # how many more elements are NaN or infinite in the second
    furthest: int | None = None  # the row-major position of `max_abs`, among all the elements that were included
    _seen: int = 0
    _error: float = 0  # this and the next two are Euclidean norms
    _old: float = 0
    _new: float = 0
    _unlike: bool = False

    @property
    def relative(self) -> float:
        """The norm of the difference over the norm of the first."""
        return math.inf if self._unlike or (self._error and not self._old) else self._error / (self._old or 1)

    @property
    def reversed(self) -> "Distance":
        """For the relative error of the first, from the second."""
        return replace(self, _old=self._new, _new=self._old)

    @property
    def of_peak(self) -> float:
        """The largest difference over the first's peak."""
        return math.inf if self._unlike else self.max_abs / self.peak if self.peak else float(self.max_abs > 0)

    @property
    def cosine(self) -> float:
        """From the three norms, by the law of cosines, which stays exact for nearly equal tensors."""
        if self._unlike:
            return math.nan
        if not (self._old and self._new):
            return float(self._old == self._new)
        scale = math.sqrt(self._old) * math.sqrt(self._new)
        error, gap = self._error / scale, (self._old - self._new) / scale
        return min(1, max(-1, 1 - (error - gap) * (error + gap) / 2))

    def mark_unlike(self) -> None:
        self.max_abs, self._unlike = math.inf, True

    def include_equal(self, both: Array) -> None:
        if both.dtype != object:
            numbers = _numbers(both)
            norm = _norm(numbers[np.isfinite(numbers)])
            self._old, self._new = math.hypot(self._old, norm), math.hypot(self._new, norm)

    def include(self, old: Array, new: Array) -> int:
        """Gives the number of elements that differ."""
        if object in (old.dtype, new.dtype):
            if differing := int(np.count_nonzero(old.astype(object) != new.astype(object))):
                self.mark_unlike()
            return differing
        with np.errstate(all="ignore"):
            a, b, odd = _numbers(old), _numbers(new), 0
            if not (finite := np.isfinite(a) & np.isfinite(b)).all():
                if odd := int(np.count_nonzero(~finite & (a != b) & ~(np.isnan(a) & np.isnan(b)))):
                    self.mark_unlike()
                self.new_nonfinite += int(np.isfinite(a).sum() - np.isfinite(b).sum())
                a, b = a[finite], b[finite]
            exact = old.dtype == new.dtype and old.dtype.kind in "iu"  # float64 rounds the large ones
            gaps = (
                np.abs(a - b)
                if not exact
                else _numbers((np.maximum(old, new) - np.minimum(old, new)).view(f"u{old.itemsize}"))
            )
        if gaps.size and (largest := float(gaps.flat[at := int(gaps.argmax())])) > self.max_abs:
            is_whole = gaps.size == old.size
            self.max_abs, self.furthest = largest, self._seen + int(at if is_whole else np.flatnonzero(finite)[at])
        self._seen += old.size
        self.peak = max(self.peak, float(np.abs(a).max(initial=0)))
        self._error = math.hypot(self._error, _norm(gaps))
        self._old, self._new = math.hypot(self._old, _norm(a)), math.hypot(self._new, _norm(b))
        return odd + int(np.count_nonzero(gaps))


def _numbers(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)


def _norm(numbers: Array) -> float:
    with np.errstate(all="ignore"):
        norm = math.sqrt(np.vdot(numbers, numbers).real)
        if math.isinf(norm) and math.isfinite(peak := float(np.abs(numbers).max())):
            return peak * _norm(numbers / peak)
    return norm


def distance_between(old: Value, new: Value) -> Distance:
    """Of any two values of a run. Those of different shapes or kinds are infinitely far apart."""
    distance, pending = Distance(), [(old, new)]
    for a, b in pending:
        if isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
            pending += zip(a, b, strict=True)
        elif isinstance(a, dict) and isinstance(b, dict) and a.keys() == b.keys():
            pending.append((_array([a[key] for key in a]), _array([b[key] for key in a])))
        elif isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and a.shape == b.shape:
            a, b = np.ravel(a), np.ravel(b)
            for start in range(0, a.size, _CACHED):
                distance.include(a[start : start + _CACHED], b[start : start + _CACHED])
        elif a is not None or b is not None:
            distance.mark_unlike()
    return distance


def _array(items: list[Value]) -> Array:
    array = np.array(items)
    return array.astype(object) if array.dtype.kind in "SU" else array


def rounding_error(before: Array, after: Array) -> float:
    """`of_peak` for a weight and its rounded form, in one pass and in float32. It is 0 unless all is finite."""
    peak = float(max(before.max(), -before.min()))
    if not (peak and math.isfinite(peak)):
        return 0.0
    difference = np.subtract(after, before, dtype=np.float32)
    return float(np.abs(difference, out=difference).max()) / peak
