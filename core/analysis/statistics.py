"""Statistics of a tensor of any size, in bounded memory."""

import math
from dataclasses import dataclass, field

import numpy as np

from onnxlens.core.analysis.elements import Data, as_real, chunks
from onnxlens.core.progress import Progress


@dataclass(slots=True)
class Statistics:
    """Minimum, maximum, mean and deviation are over the finite elements, and NaN if there are none."""

    size: int
    finite: int = 0
    zeros: int = 0
    nans: int = 0
    infinities: int = 0
    first_nonfinite: int | None = None  # a row-major position
    minimum: float = math.nan
    maximum: float = math.nan
    mean: float = math.nan
    deviation: float = math.nan
    histogram: list[int] = field(default_factory=list)  # equal bins from minimum to maximum


def measure(data: Data, bins: int = 0, progress: Progress | None = None) -> Statistics | None:
    """None for strings."""
    progress, found, done = progress or Progress(), Statistics(data.size), 0
    work = data.size * (2 if bins else 1)
    for chunk in chunks(data):
        progress.report(done, work)
        if (values := as_real(chunk)) is None:
            return None
        is_finite = np.isfinite(values)
        if not is_finite.all():
            nans = int(np.isnan(values).sum())
            found.nans += nans
            found.infinities += values.size - int(is_finite.sum()) - nans
            if found.first_nonfinite is None:
                found.first_nonfinite = done + int(np.argmin(is_finite))
            values = values[is_finite]
        if values.size:
            _include(found, values)
        done += chunk.size
    if bins and found.finite:
        counts, low, span = np.zeros(bins, np.int64), found.minimum / 2, found.maximum / 2 - found.minimum / 2
        for chunk in chunks(data):
            progress.report(done, work)
            done += chunk.size
            if (values := as_real(chunk)) is not None:
                shares = (values[np.isfinite(values)] / 2 - low) / (span or 1)  # halved, so that no span overflows
                counts += np.bincount(np.minimum((shares * bins).astype(np.int64), bins - 1), minlength=bins)
        found.histogram = counts.tolist()
    return found


def _include(found: Statistics, values: np.ndarray[tuple[int], np.dtype[np.float64]]) -> None:
    low, high = float(values.min()), float(values.max())
    scale = max(abs(low), abs(high)) if max(abs(low), abs(high)) > 1e100 else 1.0  # squares must not overflow
    scaled = values / scale if scale != 1 else values
    mean, deviation = float(scaled.mean()) * scale, float(scaled.std()) * scale
    found.zeros += values.size - int(np.count_nonzero(values))
    if found.finite:
        old, new = found.finite / (found.finite + values.size), values.size / (found.finite + values.size)
        apart = (mean - found.mean) * math.sqrt(old * new)
        deviation = math.hypot(found.deviation * math.sqrt(old), deviation * math.sqrt(new), apart)
        mean, low, high = found.mean * old + mean * new, min(low, found.minimum), max(high, found.maximum)
    found.finite += values.size
    found.minimum, found.maximum, found.mean, found.deviation = low, high, mean, deviation
